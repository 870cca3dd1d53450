package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// repoPoll is the worker's memory of a repository's polls.
type repoPoll struct {
	began    time.Time
	decisive bool // admission waits for the one that is due
}

// reconcileRepo starts a repository's poll if one is due.
func (c *Controller) reconcileRepo(name domain.Repo) error {
	w, force, now := repoKey(name), c.force.Load(), time.Now()
	if _, known := force.Profile.Repo(name); !known {
		return c.commit(func(ch *change) error { return ch.polled(name, nil) })
	}
	last := c.repos[name]
	if last == nil {
		last = &repoPoll{}
		c.repos[name] = last
	}
	if c.busy[w] {
		return nil
	}
	next := last.began.Add(force.Profile.Cadence.Discovery.Std())
	if due := c.Mode == Daemon && !next.After(now) || c.Mode == Once && last.began.IsZero(); !due && !c.triageWants(name) {
		if c.Mode == Daemon {
			c.wakeAt(w, next)
		}
		return nil
	}
	stored, err := state.Query(c.Store, func(r state.Reader) (state.Repo, error) { return r.Repo(name) })
	if err != nil {
		return err
	}
	// A repository that is held already starts nothing, and its retries must not hold the others up.
	_, held := c.hold(reconcile.HoldPoll(name))
	last.decisive = c.Mode == Once || !stored.Surveyed && !held
	if c.silenced(w) {
		h, _ := c.hold(reconcile.HoldForge)
		return c.commit(func(ch *change) error {
			return ch.polled(name, fmt.Errorf("%s until %s", h.Reason.Meaning(), h.Until.UTC().Format(time.RFC3339)))
		})
	}
	last.began = now
	p := &poll{c: c, inForce: force, repo: name, stored: stored, began: now}
	p.sweep = stored.SweptAt.IsZero() || now.Sub(stored.SweptAt).Abs() >= force.Profile.Cadence.Sweep.Std()
	c.chore(w, p.run)
	return nil
}

// poll is one look at a repository.
type poll struct {
	*inForce
	c      *Controller
	repo   domain.Repo
	stored state.Repo
	began  time.Time
	sweep  bool

	listed, claimants map[int]bool // as open, by a sweep
	info              *domain.RepoInfo
	traces            []domain.Trace
	bygone            []domain.Listing // the traces' issues that are no longer open
	head              domain.Commit
}

func (p *poll) run(ctx context.Context) task {
	defer acquire(p.c.polls)()
	group, both := errgroup.WithContext(ctx)
	group.Go(func() error { return p.list(both) })
	group.Go(func() error { return p.survey(both) })
	err := group.Wait()
	if err == nil {
		err = p.readBygone(ctx)
	}
	return func() error {
		return p.c.commit(func(ch *change) error {
			ch.then(func() { p.c.repos[p.repo].decisive = false })
			ch.replan = p.c.repos[p.repo].decisive
			return errors.Join(p.conclude(ch, err), ch.polled(p.repo, err))
		})
	}
}

// list hands the worker one page at a time, so that memory stays flat.
func (p *poll) list(ctx context.Context) error {
	p.listed, p.claimants = map[int]bool{}, map[int]bool{}
	return p.forge.Poll(ctx, p.repo, p.stored.Cursor, p.sweep, func(page domain.Page) error {
		blobs := state.Blobs{}
		for _, listing := range page.Issues {
			p.listed[listing.Key.Number] = listing.State == domain.IssueOpen
			blobs.AddText(reconcile.Listed{Listing: listing}.Text())
		}
		for _, claim := range page.Claims {
			p.claimants[claim.Pull] = true
		}
		stored := make(chan error, 1)
		p.c.post(repoKey(p.repo), func() error {
			stored <- p.c.commit(func(ch *change) error { return p.store(ch, page, blobs) })
			return nil
		})
		select {
		case err := <-stored:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// survey asks what the list of issues cannot tell, and only when that could matter.
func (p *poll) survey(ctx context.Context) (err error) {
	if _, held := p.c.hold(reconcile.HoldPoll(p.repo)); held || p.sweep {
		info, err := p.forge.Repo(ctx, p.repo)
		if err != nil {
			return err
		}
		p.info = &info
	}
	if _, red := p.c.hold(reconcile.HoldBase(p.repo)); red {
		if p.head, err = p.c.Engine.Head(ctx, p.repo); err != nil {
			p.c.Log.Warn("cannot see whether the default branch has moved", "repo", p.repo, "error", err)
		}
	}
	if p.stored.Surveyed {
		return nil
	}
	p.traces, err = p.publisher.Traces(ctx, p.Profile, p.repo)
	return err
}

// readBygone keeps an issue that has closed from leaving its pull request unwatched, and from
// being paid for again if it reopens.
func (p *poll) readBygone(ctx context.Context) error {
	for _, trace := range p.traces {
		if p.listed[trace.Key.Number] {
			continue
		}
		switch listing, err := p.forge.Issue(ctx, trace.Key); {
		case err == nil:
			p.bygone = append(p.bygone, listing)
		case !errors.Is(err, domain.ErrNotFound):
			return err
		}
	}
	return nil
}

// store commits a page's rows, and with the last page the cursor.
func (p *poll) store(ch *change, page domain.Page, blobs state.Blobs) error {
	for _, claim := range page.Claims {
		if err := ch.claim(p.repo, claim); err != nil {
			return err
		}
	}
	for _, listing := range page.Issues {
		if err := ch.list(listing, listing.State == domain.IssueOpen, blobs); err != nil {
			return err
		}
	}
	if page.Cursor == nil {
		return nil
	}
	return ch.EditRepo(p.repo, func(r *state.Repo) { r.Cursor = *page.Cursor })
}

// list records a listing. An issue that is not tracked yet comes to be only if it is wanted.
func (ch *change) list(listing domain.Listing, wanted bool, blobs state.Blobs) error {
	is, err := ch.Issue(listing.Key)
	if errors.Is(err, domain.ErrNotFound) {
		if !wanted {
			return nil
		}
		is = &reconcile.Issue{Key: listing.Key}
		is.Rival, err = ch.Rival(listing.Key)
	}
	if err == nil {
		_, err = ch.decide(is, reconcile.Listed{Listing: listing}, blobs)
	}
	return err
}

func (ch *change) claim(repo domain.Repo, claim domain.Claim) error {
	numbers, err := ch.SetClaim(repo, claim)
	for _, number := range numbers {
		key := domain.Key{Repo: repo, Number: number}
		rival, err := ch.Rival(key)
		if err == nil {
			_, err = ch.tell(key, reconcile.Claimed{Rival: rival}, nil)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func archivedHold(repo domain.Repo, now time.Time) reconcile.Hold {
	return reconcile.Hold{Scope: reconcile.HoldPoll(repo), Reason: reconcile.WaitArchived, Detail: string(repo), Since: now}
}

func (p *poll) conclude(ch *change, failure error) error {
	if wait := obstacle(failure); wait != nil && wait.Obstacle == domain.RateLimited {
		if err := ch.obstruct(p.repo, wait); err != nil || p.stored.Surveyed {
			return err
		}
	}
	if failure != nil {
		return ch.place(reconcile.Hold{Scope: reconcile.HoldPoll(p.repo), Reason: reconcile.WaitForge, Detail: failure.Error(), Since: ch.now}, "")
	}
	ch.then(func() { p.c.meter.polled(p.repo) })
	var over []reconcile.HoldScope
	if h, held := p.c.hold(reconcile.HoldForge); held && h.Until.Before(p.began) {
		over = append(over, h.Scope)
	}
	if h, red := p.c.hold(reconcile.HoldBase(p.repo)); red && p.head != "" && p.head != h.Commit {
		over = append(over, h.Scope)
	}
	if p.info != nil && !p.info.Archived {
		over = append(over, reconcile.HoldPoll(p.repo))
	} else if p.info != nil {
		if err := ch.place(archivedHold(p.repo, ch.now), ""); err != nil {
			return err
		}
	}
	return errors.Join(ch.lift("", over...), p.adopt(ch), p.doubtUnlisted(ch))
}

// adopt takes over work that this database did not know of. The ledger that paid for it is
// gone, so the loop pauses until a person has looked.
func (p *poll) adopt(ch *change) error {
	for _, listing := range p.bygone {
		blobs := state.Blobs{}
		blobs.AddText(reconcile.Listed{Listing: listing}.Text())
		if err := ch.list(listing, true, blobs); err != nil {
			return err
		}
	}
	unknown := 0
	for _, trace := range p.traces {
		blobs := state.Blobs{}
		if trace.Offer != nil {
			blobs.AddText(trace.Offer.Text)
			if err := blobs.AddPack(trace.Offer.Pack); err != nil {
				return err
			}
		}
		d, err := ch.tell(trace.Key, reconcile.Adopted{Trace: trace}, blobs)
		if err != nil {
			return err
		}
		if d.Issue == nil || len(d.Events) > 0 {
			unknown++
		}
	}
	if _, paused := p.c.hold(reconcile.HoldAll); unknown > 0 && !paused {
		detail := fmt.Sprintf("%s has %d branches or pull requests of ours that this database did not know, so an earlier ledger is lost and today's spending with it", p.repo, unknown)
		if err := ch.place(reconcile.Hold{Scope: reconcile.HoldAll, Reason: reconcile.WaitPaused, Detail: detail, Since: ch.now}, ""); err != nil {
			return err
		}
	}
	return ch.EditRepo(p.repo, func(r *state.Repo) { r.Surveyed = true })
}

// doubtUnlisted follows a sweep: a transferred or deleted issue just drops out of the lists.
func (p *poll) doubtUnlisted(ch *change) error {
	if !p.sweep {
		return nil
	}
	numbers, numbersErr := ch.OpenNumbers(p.repo)
	pulls, pullsErr := ch.Claimants(p.repo)
	err := errors.Join(numbersErr, pullsErr)
	for _, number := range numbers {
		if err == nil && !p.listed[number] {
			_, err = ch.tell(domain.Key{Repo: p.repo, Number: number}, reconcile.Unlisted{}, nil)
		}
	}
	for _, pull := range pulls {
		if err == nil && !p.claimants[pull] {
			err = ch.claim(p.repo, domain.Claim{Pull: pull})
		}
	}
	return errors.Join(err, ch.EditRepo(p.repo, func(r *state.Repo) { r.SweptAt = p.began.UTC() }))
}
