package app

import (
	"context"
	"errors"

	"github.com/crucible-dev/crucible/gitstate"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/render"
)

// configRepo implements controller.ConfigRepo.
type configRepo struct {
	source  *gitstate.Source
	link    *forgeLink
	profile string
}

func (r configRepo) Current(ctx context.Context) (domain.Config, error) {
	cfg, err := r.source.Current(ctx)
	if invalid, ok := errors.AsType[*gitstate.InvalidError](err); ok {
		cfg.Revision = invalid.Revision
	}
	cfg.Name = r.profile
	return cfg, err
}

func (r configRepo) Announce(ctx context.Context, revision domain.Revision, rejection error) error {
	client, settings := r.link.current()
	repo, _ := forge.RepoAt(settings.APIURL, r.source.URL())
	if repo == "" || client == nil {
		return nil
	}
	description := "in force"
	if rejection != nil {
		description = inert.Head("rejected: "+inert.Line(rejection.Error()), 140)
	}
	return client.SetStatus(ctx, repo, domain.Commit(revision), "crucible/"+r.profile, rejection == nil, description)
}

func (r configRepo) CommitBack(ctx context.Context, cfg domain.Config) (domain.Commit, error) {
	files, err := render.Controller(cfg.Name, cfg.Profile)
	if err != nil {
		return "", err
	}
	return r.source.CommitBack(ctx, cfg, files)
}
