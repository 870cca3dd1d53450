package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// carryOut starts a committed decision's effects. An issue has one chore at a time, so that
// what we see of a pull request never crosses with what we are doing to it.
func (c *Controller) carryOut(d reconcile.Decision) {
	w := issueKey(d.Issue.Key)
	c.wakeAt(w, d.Wake)
	for _, effect := range d.Effects {
		switch {
		case effect == reconcile.EffectTurn:
			c.runTurn(d.Issue)
		case c.busy[w] || c.silenced(w):
		case effect.Writes() && c.archived(w.key.Repo):
			c.wakeAt(w, time.Now().Add(c.profile().Cadence.Discovery.Std()))
		case effect != reconcile.EffectWatch || c.watchDue(w, d.Issue.Watched().Key):
			e := &errand{c: c, inForce: c.force.Load(), is: d.Issue, blobs: state.Blobs{}}
			c.chore(w, func(ctx context.Context) task { return e.run(ctx, effect) })
		}
	}
	if d.Issue.Watched() == nil {
		delete(c.watched, w.key)
	}
}

// lastWatch is when which of an issue's pull requests was last looked at.
type lastWatch struct {
	pull domain.Key
	at   time.Time
}

func (c *Controller) watchDue(w work, pull domain.Key) bool {
	last, now := c.watched[w.key], time.Now()
	if next := last.at.Add(c.profile().Cadence.Reviews.Std()); last.pull == pull && (c.Mode == Once || next.After(now)) {
		c.wakeAt(w, next)
		return false
	}
	c.watched[w.key] = lastWatch{pull, now}
	return true
}

// errand is one chore on the forge, for an issue as it was when the chore was decided on.
type errand struct {
	*inForce
	c     *Controller
	is    *reconcile.Issue
	blobs state.Blobs
}

func (e *errand) run(ctx context.Context, effect reconcile.Effect) task {
	news, err := e.do(ctx, effect)
	if err != nil && obstacle(err) == nil && effect != reconcile.EffectWatch && effect != reconcile.EffectCheck {
		err = cmp.Or(e.repoFault(ctx), err)
	}
	if err != nil {
		return func() error { return e.c.commit(func(ch *change) error { return e.failed(ch, effect, err) }) }
	}
	if news == nil {
		return nothing
	}
	return e.c.news(e.is.Key, news, e.blobs)
}

func (e *errand) do(ctx context.Context, effect reconcile.Effect) (reconcile.Observation, error) {
	switch effect {
	case reconcile.EffectRead:
		defer acquire(e.c.reads)()
		return e.read(ctx)
	case reconcile.EffectCheck:
		return e.check(ctx)
	case reconcile.EffectOffer:
		return e.offer(ctx)
	case reconcile.EffectFlag:
		return e.flag(ctx)
	case reconcile.EffectPublish:
		return e.publish(ctx)
	case reconcile.EffectRelease:
		pull, clean, err := e.publisher.Release(ctx, e.Profile, e.is.Fix.Pull.Pull, e.is.Fix.Root)
		return reconcile.Released{Pull: pull, Clean: clean}, err
	case reconcile.EffectTrace:
		return e.trace(ctx)
	case reconcile.EffectNotify:
		return reconcile.Notified{Notice: e.is.Outbox[0]}, e.publisher.Notify(ctx, e.is.Outbox[0])
	default:
		pull := e.is.Watched()
		seen, changed, err := e.forge.Watch(ctx, pull.Key, pull.Cursor)
		if !changed {
			return nil, err
		}
		return reconcile.Watched{Pull: pull.Key, State: seen}, err
	}
}

var errArchived = errors.New("the repository is archived")

func (e *errand) failed(ch *change, effect reconcile.Effect, err error) error {
	failure := reconcile.Failed{Effect: effect, Cause: inert.Head(err.Error(), 4<<10)}
	var holdErr error
	wait := obstacle(err)
	switch {
	case errors.Is(err, errArchived):
		failure.Obstacle, holdErr = domain.Outage, ch.place(archivedHold(e.is.Key.Repo, ch.now), "")
	case wait == nil:
	case wait.Obstacle == domain.RateLimited || effect == reconcile.EffectCheck:
		holdErr = ch.obstruct(e.is.Key.Repo, wait)
		fallthrough
	default:
		failure.Obstacle, failure.After = wait.Obstacle, wait.After
	}
	if effect == reconcile.EffectWatch {
		// Nothing rests on one look: the next is due a cadence later.
		ch.then(func() { e.c.Log.Warn("cannot read a pull request", "pull", e.is.Watched().Key, "error", err) })
		return holdErr
	}
	_, tellErr := ch.tell(e.is.Key, failure, nil)
	return errors.Join(holdErr, tellErr)
}

func (e *errand) read(ctx context.Context) (reconcile.Read, error) {
	listing, err := e.forge.Issue(ctx, e.is.Key)
	if err != nil {
		return reconcile.Read{}, err
	}
	read, err := e.readComments(ctx, listing)
	if err != nil && obstacle(err) == nil {
		// It may have gone between the two requests, and then has no comments to refuse.
		if listing, err = e.forge.Issue(ctx, e.is.Key); err == nil {
			return e.readComments(ctx, listing)
		}
	}
	return read, err
}

func (e *errand) readComments(ctx context.Context, listing domain.Listing) (read reconcile.Read, err error) {
	read = reconcile.Read{Version: e.is.Upstream.Version, Listing: listing}
	if listing.Comments > 0 {
		read.Comments, err = e.forge.Comments(ctx, e.is.Key)
	}
	e.blobs.AddText(reconcile.Listed{Listing: listing}.Text())
	e.blobs.AddText(read.Text())
	return read, err
}

// check asks the forge again just before money is spent, since lists lag and polls are seldom.
func (e *errand) check(ctx context.Context) (checked reconcile.Checked, err error) {
	is := e.is
	checked.Turn = is.Turn.Name
	if is.Turn.Kind == domain.TurnRank {
		if checked.Read, err = e.readForRank(ctx); err != nil && obstacle(err) == nil {
			if err = e.repoFault(ctx); err == nil {
				checked.Read, err = e.read(ctx)
			}
		}
		return checked, err
	}
	if err := e.repoFault(ctx); err != nil {
		return checked, err
	}
	if checked.Read, err = e.read(ctx); err != nil || is.Turn.Kind != domain.TurnRun {
		return checked, err
	}
	pull := is.Pack.Offer
	if is.Fix != nil {
		pull = &is.Fix.Pull
	}
	checked.Pull = &reconcile.Watched{Pull: pull.Key}
	checked.Pull.State, _, err = e.forge.Watch(ctx, pull.Key, "")
	return checked, err
}

// repoFault says that the repository is archived or out of sight, which is no fault of one issue's.
func (e *errand) repoFault(ctx context.Context) error {
	switch info, err := e.forge.Repo(ctx, e.is.Key.Repo); {
	case err != nil:
		return cmp.Or(obstacle(err), &domain.WaitError{Obstacle: domain.Outage, Err: err})
	case info.Archived:
		return errArchived
	default:
		return nil
	}
}

// readForRank spends one request where read spends two: the poll has already brought the body.
func (e *errand) readForRank(ctx context.Context) (reconcile.Read, error) {
	up := e.is.Upstream
	text, err := e.text(up.Text)
	if err != nil {
		return reconcile.Read{}, err
	}
	return e.readComments(ctx, domain.Listing{
		Key: e.is.Key, State: up.State, Title: text.Title, Body: text.Body, Author: up.Author,
		URL: up.URL, Labels: up.Labels, Comments: up.Comments, UpdatedAt: up.UpdatedAt,
	})
}

func (e *errand) text(digest domain.Digest) (domain.IssueText, error) {
	return state.Query(e.c.Store, func(r state.Reader) (domain.IssueText, error) { return r.Text(e.is.Key, digest) })
}

func offerOf(r state.Reader, is *reconcile.Issue) (domain.Offer, error) {
	pack, packErr := r.Pack(is.Key, is.Pack.Digest)
	text, textErr := r.Text(is.Key, is.Pack.Content)
	offer := domain.Offer{Key: is.Key, Name: is.Pack.Name, At: is.Pack.Frozen, Pack: pack, Text: text, Terms: is.Pack.Terms}
	if is.Pack.Proof != nil {
		offer.Proof = *is.Pack.Proof
	}
	return offer, errors.Join(packErr, textErr)
}

func (e *errand) offer(ctx context.Context) (offered reconcile.Offered, err error) {
	offer, err := state.Query(e.c.Store, func(r state.Reader) (domain.Offer, error) { return offerOf(r, e.is) })
	if err == nil {
		offered.Pack = offer.Name
		offered.Pull, err = e.publisher.Offer(ctx, e.Profile, offer)
	}
	return offered, err
}

func (e *errand) trace(ctx context.Context) (traced reconcile.Traced, err error) {
	traces, err := e.publisher.Traces(ctx, e.Profile, e.is.Key.Repo)
	if i := slices.IndexFunc(traces, func(t domain.Trace) bool { return t.Key == e.is.Key }); i >= 0 {
		traced.Trace = traces[i]
	}
	return traced, err
}

func (e *errand) flag(ctx context.Context) (reconcile.Flagged, error) {
	frozen, frozenErr := e.text(e.is.Pack.Content)
	now, nowErr := e.text(e.is.Content)
	if err := errors.Join(frozenErr, nowErr); err != nil {
		return reconcile.Flagged{}, err
	}
	notice := domain.Notice{ID: "outdated", Pull: e.is.Pack.Offer.Key, Text: "The issue reads again as it did when this pack was written."}
	if e.is.PackOutdated() {
		notice.Text = "The issue has changed since this pack was written. A run would still see the old text: approve anyway, or comment `/crucible rescope`."
		notice.Quote = udiff.Unified("as scoped", "now", frozen.String(), now.String())
	}
	return reconcile.Flagged{Content: e.is.Content}, e.publisher.Notify(ctx, notice)
}

func (e *errand) publish(ctx context.Context) (reconcile.Observation, error) {
	is, candidate := e.is, *e.is.Candidate
	proposal := domain.Proposal{
		PackPull: is.Pack.Offer.Pull, Approver: is.Pack.Approval.By, At: candidate.At, Base: candidate.Base,
		Summary: candidate.Summary, Proof: *candidate.Proof, Spent: is.Spent,
	}
	if is.Fix != nil {
		proposal.Onto, proposal.Round = &is.Fix.Pull.Pull, is.Fix.Rounds+1
	}
	err := e.c.Store.View(func(r state.Reader) (err error) {
		if proposal.Offer, err = offerOf(r, is); err == nil {
			proposal.Patch, err = r.Blob(is.Key, candidate.Patch)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	e.blobs.AddBytes(proposal.Patch)
	pull, err := e.publisher.Propose(ctx, e.Profile, proposal)
	if errors.Is(err, domain.ErrMoved) && is.Fix != nil {
		return reconcile.Moved{}, nil
	}
	repo, _ := e.Profile.Repo(is.Key.Repo)
	return reconcile.Published{Candidate: candidate, Pull: pull, Held: repo.HoldsCI()}, err
}
