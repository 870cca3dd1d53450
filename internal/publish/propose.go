package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
)

// Propose pushes a verified candidate as one commit, and opens its draft pull request.
// A review round adds the commit to the pull request that it names, and opens nothing;
// it returns domain.ErrMoved when someone else pushed there first.
func (p *Publisher) Propose(ctx context.Context, profile *domain.Profile, fix domain.Proposal) (_ domain.Pull, err error) {
	defer wrap(&err, "propose the fix for", fix.Offer.Key)
	repo, ok := profile.Repo(fix.Offer.Key.Repo)
	if !ok {
		return domain.Pull{}, errors.New("its repository is no longer in the profile")
	}
	d := draft{
		subject: fixTitle(fix.Offer), body: fix.Summary, pack: fix.Offer.Name, holdCI: repo.HoldsCI(), by: profile.Commit, at: fix.At,
		tree: func(parent domain.Commit) (mirror.Tree, error) { return p.fixTree(ctx, fix, parent) },
	}
	if fix.Onto == nil {
		return p.openFix(ctx, repo, fix, d)
	}
	// The branch stays where it was opened, so that, and not today's push_to, decides whose secrets are at stake.
	repo.PushTo = fix.Onto.From
	d.subject, d.holdCI = fmt.Sprintf("Revise after review, round %d", fix.Round), repo.HoldsCI()
	return p.addRound(ctx, fix, d)
}

// fixTree is parent with the patch and the pack's ship files.
func (p *Publisher) fixTree(ctx context.Context, fix domain.Proposal, parent domain.Commit) (mirror.Tree, error) {
	repo, pack := fix.Offer.Key.Repo, fix.Offer.Pack
	ship := slices.DeleteFunc(slices.Clone(pack.Files), func(f domain.File) bool { return !slices.Contains(pack.Ship, f.Path) })
	if fix.Onto != nil {
		// The files have shipped, and what a person has done to them since must stand.
		// Only the agent's edits are undone, as they were for the verification.
		bare, err := p.mirror.Apply(ctx, repo, parent, fix.Patch, nil)
		if err != nil {
			return "", err
		}
		ship = slices.DeleteFunc(ship, func(f domain.File) bool {
			return !slices.ContainsFunc(bare.Changes, func(c mirror.Change) bool { return c.Path == f.Path })
		})
	}
	applied, err := p.mirror.Apply(ctx, repo, parent, fix.Patch, ship)
	return applied.Tree, err
}

func (p *Publisher) openFix(ctx context.Context, repo domain.RepoProfile, fix domain.Proposal, d draft) (domain.Pull, error) {
	at, head, err := p.placeFix(ctx, repo, fix, d)
	if err == nil && head == "" {
		head, err = p.commit(ctx, repo.Name, d, fix.Base)
	}
	if err != nil {
		return domain.Pull{}, err
	}
	// An earlier try's commit may be from before a change to the profile, so ask the commit itself.
	made, err := p.mirror.Show(ctx, repo.Name, head)
	if err != nil {
		return domain.Pull{}, err
	}
	patched, err := p.mirror.Apply(ctx, repo.Name, fix.Base, fix.Patch, nil)
	if err != nil {
		return domain.Pull{}, err
	}
	body, err := fixBody(repo, fix, patched.Changes, held(made))
	if err != nil {
		return domain.Pull{}, err
	}
	remote, err := p.forge.Remote(ctx, repo.Name)
	if err != nil {
		return domain.Pull{}, err
	}
	return p.open(ctx, at, head, remote.DefaultBranch, fixTitle(fix.Offer), body)
}

// placeFix finds the first branch that is free or already this fix's, and the fix's commit if it is there.
func (p *Publisher) placeFix(ctx context.Context, repo domain.RepoProfile, fix domain.Proposal, d draft) (place, domain.Commit, error) {
	for n := 1; ; n++ {
		at, err := p.look(ctx, repo.Name, repo.PushRepo(), lineageOf(fix.Offer).fixBranch(n))
		if err != nil {
			return at, "", err
		}
		head, err := p.earlier(ctx, repo.Name, d, fix.Base, at.tip)
		switch {
		case err != nil, head != "", at.pull == nil && at.tip == "":
			return at, head, err
		case at.pull != nil && strings.Contains(at.pull.Body, fixMarker(fix.Patch)):
			return at, "", nil // it is this fix's, though someone has rewritten the branch
		case at.isOpen():
			return at, "", fmt.Errorf("%w: %s is open with another fix; close it first", domain.ErrMoved, at.pull.URL)
		}
	}
}

func (p *Publisher) addRound(ctx context.Context, fix domain.Proposal, d draft) (domain.Pull, error) {
	repo, pull := fix.Offer.Key.Repo, *fix.Onto
	head, err := p.commit(ctx, repo, d, fix.Base)
	if err != nil {
		return domain.Pull{}, err
	}
	err = p.mirror.Push(ctx, repo, mirror.Update{To: pull.From, Branch: pull.Branch, Old: fix.Base, New: head})
	if errors.Is(err, domain.ErrMoved) {
		var tip domain.Commit
		if tip, err = p.tip(ctx, pull); err == nil {
			head, err = p.earlier(ctx, repo, d, fix.Base, tip)
		}
		if err == nil && head == "" {
			err = domain.ErrMoved
		}
	}
	if err != nil {
		return domain.Pull{}, err
	}
	return p.pushed(ctx, pull, head)
}

// tip fetches a pull request's branch. To delete it is to move it.
func (p *Publisher) tip(ctx context.Context, pull domain.Pull) (domain.Commit, error) {
	tip, err := p.mirror.Fetch(ctx, pull.Key.Repo, pull.From, pull.Branch)
	if errors.Is(err, domain.ErrNotFound) {
		return "", fmt.Errorf("%w: %s has been deleted", domain.ErrMoved, pull.Branch)
	}
	return tip, err
}
