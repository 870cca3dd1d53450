package publish

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
)

// Traces finds what the forge holds of our work on a repository's issues, ordered by key.
// For each issue it gives the work that is still open, or else the latest.
func (p *Publisher) Traces(ctx context.Context, profile *domain.Profile, repo domain.Repo) (_ []domain.Trace, err error) {
	defer wrap(&err, "look for earlier work on", repo)
	sources := []domain.Repo{repo} // push_to may have been set since
	if settings, ok := profile.Repo(repo); ok && settings.PushRepo() != repo {
		sources = append(sources, settings.PushRepo())
	}
	approval := profile.ApprovalRepo(repo)
	lineages, err := p.lineages(ctx, repo, approval, sources)
	if err != nil {
		return nil, err
	}

	best := map[domain.Key]work{}
	for _, l := range slices.SortedFunc(maps.Keys(lineages), func(a, b lineage) int { return cmp.Compare(a.name, b.name) }) {
		w := work{lineage: l}
		if w.pack, err = p.findPull(ctx, approval, approval, l.packBranch()); err != nil {
			return nil, err
		}
		if w.fix, err = p.findFix(ctx, l, sources, lineages[l]); err != nil {
			return nil, err
		}
		if other, ok := best[l.key]; !ok || outranks(w.latest(), other.latest()) {
			best[l.key] = w
		}
	}

	var traces []domain.Trace
	for _, key := range slices.SortedFunc(maps.Keys(best), domain.Key.Compare) {
		trace := domain.Trace{Key: key}
		if err := errors.Join(p.tracePack(ctx, best[key], &trace), p.traceFix(ctx, best[key].fix, &trace)); err != nil {
			return nil, err
		}
		traces = append(traces, trace)
	}
	return traces, nil
}

// work is a lineage's pack and its latest fix.
type work struct {
	lineage
	pack, fix place
}

func (w work) latest() place {
	if w.fix.pull != nil {
		return w.fix
	}
	return w.pack
}

// outranks prefers a pull request to none, an open one to the rest, and then the newer.
func outranks(a, b place) bool {
	switch {
	case a.pull == nil || b.pull == nil:
		return b.pull == nil
	case a.isOpen() != b.isOpen():
		return a.isOpen()
	}
	return !a.pull.CreatedAt.Before(b.pull.CreatedAt)
}

// lineages lists those that a branch or a merged pack names, each with its fixes' branches.
func (p *Publisher) lineages(ctx context.Context, repo, approval domain.Repo, sources []domain.Repo) (map[lineage][]domain.Branch, error) {
	found := map[lineage][]domain.Branch{}
	packs, err := p.forge.Branches(ctx, approval, packStem)
	if err != nil {
		return nil, err
	}
	for branch := range packs {
		if l, ok := parseBranch(repo, packPrefix(repo), branch); ok {
			found[l] = nil
		}
	}
	// A repository that deletes merged branches leaves only this to say that we were here.
	if head, ok := packs[packsBranch]; ok {
		merged, err := p.mergedPacks(ctx, repo, approval, head)
		if err != nil {
			return nil, err
		}
		for _, l := range merged {
			found[l] = nil
		}
	}
	for _, source := range sources {
		fixes, err := p.forge.Branches(ctx, source, fixPrefix)
		if err != nil {
			return nil, err
		}
		for branch := range fixes {
			if l, ok := parseBranch(repo, fixPrefix, branch); ok {
				found[l] = append(found[l], branch)
			}
		}
	}
	return found, nil
}

func (p *Publisher) mergedPacks(ctx context.Context, repo, approval domain.Repo, head domain.Commit) (merged []lineage, err error) {
	names, err := p.mirror.Names(ctx, approval, head, packsDir(repo))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if number, err := strconv.Atoi(name); err != nil || number < 1 {
			continue
		} else if r, err := p.readRecord(ctx, approval, head, domain.Key{Repo: repo, Number: number}); err == nil {
			merged = append(merged, lineage{r.Key, r.Name})
		} else if !errors.Is(err, errUnreadable) {
			return nil, err
		}
	}
	return merged, nil
}

// findFix returns the best of a lineage's fixes. A pull request outlives its branch,
// so it tries the names in their order until one has neither.
func (p *Publisher) findFix(ctx context.Context, l lineage, sources []domain.Repo, branches []domain.Branch) (best place, err error) {
	for _, source := range sources {
		for n := 1; ; n++ {
			at, err := p.findPull(ctx, l.key.Repo, source, l.fixBranch(n))
			if err != nil {
				return best, err
			}
			if at.pull == nil && !slices.Contains(branches, at.branch) {
				break
			}
			if outranks(at, best) {
				best = at
			}
		}
	}
	return best, nil
}

// tracePack reads the offer from the first commit made for it: what was pushed after that was never offered.
func (p *Publisher) tracePack(ctx context.Context, w work, trace *domain.Trace) error {
	at := w.pack
	log, err := p.history(ctx, &at, "")
	if err != nil {
		return err
	}
	var head domain.Commit
	if i := slices.IndexFunc(log, func(r mirror.Revision) bool { return underPack(r, w.name) }); i >= 0 {
		head = log[i].ID
		if trace.Offer, err = p.readOffer(ctx, at.repo, head, w.lineage); err != nil && !errors.Is(err, errUnreadable) {
			return err
		}
	}
	if at.pull == nil {
		return nil
	}
	if trace.Offer != nil && !strings.Contains(at.pull.Body, packMarker(trace.Offer.Pack.Digest())) {
		trace.Offer = nil // it is not the pack that people were shown
	}
	trace.PackPull, trace.Phase = new(at.record(head)), at.pull.Phase
	return nil
}

func (p *Publisher) traceFix(ctx context.Context, at place, trace *domain.Trace) error {
	if at.pull == nil {
		return nil
	}
	upstream, err := p.mirror.Head(ctx, at.repo)
	if err != nil {
		return err
	}
	log, err := p.history(ctx, &at, upstream)
	if err != nil {
		return err
	}
	pull := at.record(lastOfOurs(log, at.pull.Head))
	if len(log) > 0 && len(log[0].Parents) > 0 {
		trace.Root = log[0].Parents[0]
		if pull.Head != log[0].ID {
			pull.PushedAt = at.pull.UpdatedAt // so that feedback which a round has answered is not paid for again
		}
	}
	trace.FixPull, trace.Phase = &pull, at.pull.Phase
	return nil
}

// history fetches a place, and lists its commits above since.
func (p *Publisher) history(ctx context.Context, at *place, since domain.Commit) ([]mirror.Revision, error) {
	if err := p.fetchTip(ctx, at); err != nil || at.tip == "" {
		return nil, err
	}
	return p.mirror.Log(ctx, at.repo, since, at.tip)
}
