package app

import (
	"context"
	"path/filepath"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/engine"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/publish"
	"github.com/crucible-dev/crucible/reconcile/controller"
)

// Workshop is the engine with the mirrors that it works from.
type Workshop struct {
	*engine.Engine
	mirror *mirror.Mirror
	link   *forgeLink
}

func newWorkshop(opts Options, link *forgeLink, runners *runners) *Workshop {
	m := mirror.New(filepath.Join(opts.StateDir, "mirrors"), link, opts.Env)
	e := engine.New(engine.Options{Dir: opts.StateDir, Mirror: m, Runner: runners.pick, Env: opts.Env, Log: opts.Log})
	return &Workshop{Engine: e, mirror: m, link: link}
}

// OpenWorkshop returns a workshop for turns that call no model, and so need no database.
// opts.StateDir should be a scratch folder.
func OpenWorkshop(opts Options, p *domain.Profile) (*Workshop, *forge.Client, error) {
	link := newForgeLink(opts.Env, p)
	client, err := link.use(p.Forge)
	if err != nil {
		return nil, nil, err
	}
	runners, err := newRunners(opts)
	if err != nil {
		return nil, nil, err
	}
	return newWorkshop(opts, link, runners), client, nil
}

// Head fetches a repository's default branch.
func (w *Workshop) Head(ctx context.Context, repo domain.Repo) (domain.Commit, error) {
	return w.mirror.Head(ctx, repo)
}

func (w *Workshop) connect(p *domain.Profile) (controller.Forge, controller.Publisher, error) {
	client, err := w.link.use(p.Forge)
	if err != nil {
		return nil, nil, err
	}
	return client, publish.New(w.mirror, client), nil
}
