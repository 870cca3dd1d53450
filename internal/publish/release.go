package publish

import (
	"context"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
)

const releaseSubject = "Run the checks"

// Release lets CI run on a fix that grew from root.
//
// When every commit is ours it rewords them without the skip marker, and clean is true. When a
// person's is among them it rewrites nothing and adds an empty commit: the marker is then still
// in the history, for whoever merges to keep out of a squash message.
// It returns domain.ErrMoved when a push gets in its way.
func (p *Publisher) Release(ctx context.Context, profile *domain.Profile, pull domain.Pull, root domain.Commit) (released domain.Pull, clean bool, err error) {
	defer wrap(&err, "release CI on", pull.Key)
	repo := pull.Key.Repo
	tip, err := p.tip(ctx, pull)
	if err != nil {
		return domain.Pull{}, false, err
	}
	log, err := p.mirror.Log(ctx, repo, root, tip)
	if err != nil {
		return domain.Pull{}, false, err
	}
	if !slices.ContainsFunc(log, held) {
		// Nothing holds CI: it never did, or an earlier try got this far.
		released, err = p.pushed(ctx, pull, lastOfOurs(log, pull.Head))
		return released, err == nil, err
	}
	if unread(log, pull.Head) {
		return domain.Pull{}, false, domain.ErrMoved
	}

	head := tip
	clean = !slices.ContainsFunc(log, func(r mirror.Revision) bool { return !ours(r) })
	switch last := log[len(log)-1]; {
	case clean:
		head, err = p.reword(ctx, repo, log)
	case !ours(last) || held(last):
		head, err = p.commit(ctx, repo, draft{
			subject: releaseSubject, by: profile.Commit, at: last.Committer.When,
			tree: func(domain.Commit) (mirror.Tree, error) { return last.Tree, nil },
		}, tip)
	}
	if err == nil && head != tip {
		err = p.mirror.Push(ctx, repo, mirror.Update{To: pull.From, Branch: pull.Branch, Old: tip, New: head})
	}
	if err == nil {
		released, err = p.pushed(ctx, pull, head)
	}
	return released, clean && err == nil, err
}

func held(r mirror.Revision) bool { return strings.Contains(r.Message, skipMarker) }

// unread reports whether an agent's commit follows the one that the person asked to release.
func unread(log []mirror.Revision, asked domain.Commit) bool {
	i := slices.IndexFunc(log, func(r mirror.Revision) bool { return r.ID == asked })
	return i >= 0 && slices.ContainsFunc(log[i+1:], func(r mirror.Revision) bool { return ours(r) && held(r) })
}

func lastOfOurs(log []mirror.Revision, otherwise domain.Commit) domain.Commit {
	for _, r := range slices.Backward(log) {
		if ours(r) {
			return r.ID
		}
	}
	return otherwise
}

// reword remakes a line of our commits without the marker. One that needs no change keeps its name.
func (p *Publisher) reword(ctx context.Context, repo domain.Repo, log []mirror.Revision) (head domain.Commit, err error) {
	head = log[0].Parents[0]
	for _, r := range log {
		r.Parents, r.Message = []domain.Commit{head}, strings.Replace(r.Message, "\n\n"+skipMarker, "", 1)
		if head, err = p.mirror.Commit(ctx, repo, r); err != nil {
			return "", err
		}
	}
	return head, nil
}
