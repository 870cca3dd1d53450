package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/publish"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

// gitModel is what our commits hold. The hub knows only the branches' heads.
type gitModel struct {
	lineages []*lineage
	branches map[domain.Branch]*lineage
	pushed   map[domain.Commit]bool
}

func newGitModel() *gitModel {
	return &gitModel{branches: map[domain.Branch]*lineage{}, pushed: map[domain.Commit]bool{}}
}

// lineage is one pack, and the fix made under it.
type lineage struct {
	offer           domain.Offer
	pack, fix       domain.Branch
	packHead        domain.Commit
	root, fixedHead domain.Commit
}

func commitOf(parts ...string) domain.Commit {
	return domain.Commit(domain.DigestOf(fmt.Append(nil, parts))[:40])
}

// publisher keeps internal/publish's contract with no git. Its pull requests and comments go through the real client.
type publisher struct {
	*publish.Publisher // for Notify, which needs no git
	p                  *process
	forge              *forge.Client
}

func newPublisher(p *process, client *forge.Client) publisher {
	return publisher{publish.New(nil, client), p, client}
}

// push moves a branch from old to head, unless head has been pushed before.
func (b publisher) push(ctx context.Context, repo domain.Repo, branch domain.Branch, old, head domain.Commit, record func()) error {
	w := b.p.w
	info, err := b.forge.Repo(ctx, repo) // git asks the forge for the way first
	if err != nil {
		return err
	}
	_, err = outside(ctx, b.p, "push "+string(branch), func(luck *rand.Rand) (_ bool, err error) {
		w.lock(func() {
			switch err = w.gitFault(); {
			case err != nil, w.git.pushed[head]:
			case info.Archived:
				err = errors.New("the repository is read-only")
			case w.hub.Repo(repo).Branches()[branch] != old:
				err = domain.ErrMoved
			default:
				w.git.pushed[head] = true
				record()
				w.note("push %s", branch)
				if err = w.hub.Repo(repo).SetBranch(branch, head, false); chance(luck, 8*w.weather.lostReplies) {
					err = &domain.WaitError{Obstacle: domain.Outage, Err: errReset}
				}
			}
		})
		return true, err
	})
	return err
}

func (b publisher) open(ctx context.Context, repo domain.Repo, branch domain.Branch, head domain.Commit) (domain.Pull, error) {
	info, err := b.forge.OpenPull(ctx, forge.NewPull{Repo: repo, Branch: branch, Base: fakehub.DefaultBranch, Title: string(branch), Body: domain.Marker + "pull -->"})
	return pullOf(info, head), err
}

func pullOf(info forge.PullInfo, head domain.Commit) domain.Pull {
	return domain.Pull{Key: info.Key, URL: info.URL, From: info.From, Branch: info.Branch, Head: head, PushedAt: info.CreatedAt}
}

func branchOf(kind string, o domain.Offer) domain.Branch {
	return domain.Branch(fmt.Sprintf("crucible/%s/%d-%s", kind, o.Key.Number, o.Name))
}

func (b publisher) Offer(ctx context.Context, _ *domain.Profile, o domain.Offer) (domain.Pull, error) {
	w := b.p.w
	l := &lineage{offer: o, pack: branchOf("pack", o), fix: branchOf("fix", o), packHead: commitOf(string(o.Name))}
	w.lock(func() { w.auditOffer(o, w.git.branches[l.pack]) })
	err := b.push(ctx, o.Key.Repo, l.pack, "", l.packHead, func() {
		w.git.lineages, w.git.branches[l.pack], w.git.branches[l.fix] = append(w.git.lineages, l), l, l
	})
	if err != nil {
		return domain.Pull{}, err
	}
	return b.open(ctx, o.Key.Repo, l.pack, l.packHead)
}

func (b publisher) Propose(ctx context.Context, _ *domain.Profile, fix domain.Proposal) (domain.Pull, error) {
	w, repo, head := b.p.w, fix.Offer.Key.Repo, commitOf(string(fix.Patch))
	var l *lineage
	w.lock(func() {
		l = w.git.branches[branchOf("pack", fix.Offer)]
		w.auditProposal(fix, l)
		if fix.Onto == nil && l.fixedHead != "" && !w.git.pushed[head] {
			// Another candidate has the name: a lost database's, say.
			l.fix, l.fixedHead = l.fix+".2", ""
			w.git.branches[l.fix] = l
		}
	})
	if fix.Onto != nil {
		if err := b.push(ctx, repo, l.fix, fix.Base, head, func() { l.fixedHead = head }); err != nil {
			return domain.Pull{}, err
		}
		return b.pushed(ctx, *fix.Onto, head)
	}
	if err := b.push(ctx, repo, l.fix, "", head, func() { l.root, l.fixedHead = fix.Base, head }); err != nil {
		return domain.Pull{}, err
	}
	return b.open(ctx, repo, l.fix, head)
}

func (b publisher) pushed(ctx context.Context, pull domain.Pull, head domain.Commit) (domain.Pull, error) {
	info, err := b.forge.Pull(ctx, pull.Key)
	pull.Head, pull.PushedAt = head, info.UpdatedAt
	return pull, err
}

func (b publisher) Release(ctx context.Context, _ *domain.Profile, pull domain.Pull, _ domain.Commit) (domain.Pull, bool, error) {
	w, head := b.p.w, commitOf("released", string(pull.Head))
	tip := w.hub.Repo(pull.From).Branches()[pull.Branch]
	if err := b.push(ctx, pull.From, pull.Branch, tip, head, func() { w.git.branches[pull.Branch].fixedHead = head }); err != nil {
		return domain.Pull{}, false, err
	}
	released, err := b.pushed(ctx, pull, head)
	return released, tip == pull.Head, err
}

// Traces gives each issue's open work, or else its latest.
func (b publisher) Traces(ctx context.Context, _ *domain.Profile, repo domain.Repo) ([]domain.Trace, error) {
	branches, err := b.forge.Branches(ctx, repo, "crucible/")
	if err != nil {
		return nil, err
	}
	best := map[domain.Key]domain.Trace{}
	for _, l := range slices.Clone(b.p.w.git.lineages) {
		if branches[l.pack] == "" || l.offer.Key.Repo != repo {
			continue
		}
		trace := domain.Trace{Key: l.offer.Key, Offer: &l.offer}
		for _, branch := range []domain.Branch{l.pack, l.fix} {
			switch info, err := b.forge.FindPull(ctx, repo, repo, branch); {
			case errors.Is(err, domain.ErrNotFound):
			case err != nil:
				return nil, err
			case branch == l.pack:
				trace.PackPull, trace.Phase = new(pullOf(info, l.packHead)), info.Phase
			default:
				trace.FixPull, trace.Phase, trace.Root = new(pullOf(info, l.fixedHead)), info.Phase, l.root
				trace.FixPull.PushedAt = info.UpdatedAt
			}
		}
		if old := best[trace.Key].Phase; old == "" || trace.Phase == domain.PullOpen || trace.Phase != "" && old != domain.PullOpen {
			best[trace.Key] = trace
		}
	}
	return slices.SortedFunc(maps.Values(best), func(a, b domain.Trace) int { return a.Key.Compare(b.Key) }), nil
}
