package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
)

// Offer puts a pack up for approval, as a draft pull request against an orphan branch.
//
// It starts no CI: the pack's files lie below packs/, where no CI looks for its configuration,
// and every commit carries the skip marker.
func (p *Publisher) Offer(ctx context.Context, profile *domain.Profile, o domain.Offer) (_ domain.Pull, err error) {
	defer wrap(&err, "offer the pack for", o.Key)
	repo := profile.ApprovalRepo(o.Key.Repo)
	files, err := offerFiles(o)
	if err != nil {
		return domain.Pull{}, err
	}
	body, err := packBody(profile, o)
	if err != nil {
		return domain.Pull{}, err
	}
	d := draft{
		subject: fmt.Sprintf("Offer a pack for issue %d of %s", o.Key.Number, o.Key.Repo), body: o.Pack.Goal,
		pack: o.Name, holdCI: true, by: profile.Commit, at: o.At,
		tree: func(parent domain.Commit) (mirror.Tree, error) {
			return p.mirror.Replace(ctx, repo, parent, packDir(o.Key), files)
		},
	}

	at, err := p.look(ctx, repo, repo, lineageOf(o).packBranch())
	if err != nil {
		return domain.Pull{}, err
	}
	// On the branch's present head, a later revision shows as a change to the one that was merged.
	parent, err := p.packsHead(ctx, repo, d)
	if err != nil {
		return domain.Pull{}, err
	}
	head, err := p.earlier(ctx, repo, d, "", at.tip)
	if err == nil && head == "" {
		if at.tip != "" && at.pull == nil {
			return domain.Pull{}, fmt.Errorf("%w: delete %s in %s", domain.ErrMoved, at.branch, repo)
		}
		head, err = p.commit(ctx, repo, d, parent)
	}
	if err != nil {
		return domain.Pull{}, err
	}
	return p.open(ctx, at, head, packsBranch, packTitle(o), body)
}

// packsHead returns the head of the orphan branch, which it starts if there is none.
func (p *Publisher) packsHead(ctx context.Context, repo domain.Repo, first draft) (domain.Commit, error) {
	head, err := p.mirror.Fetch(ctx, repo, repo, packsBranch)
	if !errors.Is(err, domain.ErrNotFound) {
		return head, err
	}
	root, err := p.commit(ctx, repo, draft{
		subject: "Start the branch of packs", holdCI: true, by: first.by, at: first.at,
		tree: func(domain.Commit) (mirror.Tree, error) {
			return p.mirror.Replace(ctx, repo, "", "", []domain.File{{Path: "README.md", Data: packsReadme}})
		},
	}, "")
	if err != nil {
		return "", err
	}
	if err := p.mirror.Push(ctx, repo, mirror.Update{To: repo, Branch: packsBranch, New: root}); !errors.Is(err, domain.ErrMoved) {
		return root, err
	}
	return p.mirror.Fetch(ctx, repo, repo, packsBranch) // another offer started it first
}
