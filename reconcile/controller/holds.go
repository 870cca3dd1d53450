package controller

import (
	"errors"
	"fmt"
	"maps"
	"syscall"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *Controller) loadHolds() error {
	holds, err := state.Query(c.Store, state.Reader.Holds)
	c.holds.Store(&holds)
	return err
}

// expireProbes ends the last controller's backoffs, and keeps their strikes. A credential or a PATH
// changes only with a restart, so what it found missing may be here now. GitHub's rate limit stands.
func (ch *change) expireProbes() error {
	for _, h := range *ch.c.holds.Load() {
		if h.Reason != reconcile.WaitRateLimit && h.Until.After(ch.now) {
			h.Until = ch.now
			if err := ch.place(h, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// hold returns the stored hold on a scope, whether or not it has expired.
func (c *Controller) hold(scope reconcile.HoldScope) (reconcile.Hold, bool) {
	h, found := (*c.holds.Load())[scope]
	return h, found
}

// silenced reports whether GitHub has asked us to send nothing, and wakes w when that ends.
func (c *Controller) silenced(w work) bool {
	h, active := c.holds.Load().Active(reconcile.HoldForge, time.Now())
	if active {
		c.wakeAt(w, h.Until)
	}
	return active
}

func (c *Controller) archived(repo domain.Repo) bool {
	h, _ := c.hold(reconcile.HoldPoll(repo))
	return h.Reason == reconcile.WaitArchived
}

func (ch *change) editHolds(edit func(reconcile.Holds)) {
	ch.replan = true
	ch.then(func() {
		holds := maps.Clone(*ch.c.holds.Load())
		edit(holds)
		ch.c.holds.Store(&holds)
	})
}

// place stores a hold, and logs it if it is news.
func (ch *change) place(h reconcile.Hold, actor domain.Login) error {
	old, found := ch.c.hold(h.Scope)
	same := found && old.Reason == h.Reason && old.Commit == h.Commit
	if same {
		h.Since = old.Since
	}
	if h == old {
		return nil
	}
	ch.editHolds(func(hs reconcile.Holds) { hs[h.Scope] = h })
	if err := ch.PutHold(h); err != nil || same {
		return err
	}
	detail := fmt.Sprintf("holding %s: %s: %s", h.Scope, h.Reason.Meaning(), h.Detail)
	return ch.record(domain.Key{}, reconcile.Event{Kind: reconcile.EventHold, Actor: actor, Detail: detail})
}

// lift removes the holds on some scopes, where there are any.
func (ch *change) lift(actor domain.Login, scopes ...reconcile.HoldScope) error {
	for _, scope := range scopes {
		if _, found := ch.c.hold(scope); !found {
			continue
		}
		ch.editHolds(func(hs reconcile.Holds) { delete(hs, scope) })
		event := reconcile.Event{Kind: reconcile.EventHold, Actor: actor, Detail: fmt.Sprintf("no longer holding %s", scope)}
		if err := errors.Join(ch.LiftHold(scope), ch.record(domain.Key{}, event)); err != nil {
			return err
		}
	}
	return nil
}

func (ch *change) strike(scope reconcile.HoldScope, reason reconcile.Reason, err *domain.WaitError) error {
	return ch.place(ch.c.holds.Load().Strike(scope, reason, err, ch.now), "")
}

// obstruct holds whatever would run into the same obstacle as a repository's turn or chore did.
func (ch *change) obstruct(repo domain.Repo, err *domain.WaitError) error {
	switch err.Obstacle {
	case domain.RateLimited:
		return ch.strike(reconcile.HoldForge, reconcile.WaitRateLimit, err)
	case domain.RunnerDown:
		return ch.strike(reconcile.HoldRunner, reconcile.WaitRunner, err)
	default:
		return ch.strike(reconcile.HoldCheckout(repo), reconcile.WaitForge, err)
	}
}

// obstacle returns the wait that err calls for, or nil if it is a failure.
func obstacle(err error) *domain.WaitError {
	wait, _ := errors.AsType[*domain.WaitError](err)
	if wait == nil && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		return &domain.WaitError{Obstacle: domain.RunnerDown, Err: err} // a full disk is no issue's fault
	}
	return wait
}
