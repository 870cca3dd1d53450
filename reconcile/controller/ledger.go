package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Ledger is the gateway's side of the controller. It shares the worker's connection, and writes
// only ledger rows.
type Ledger struct{ c *Controller }

// Ledger returns the gateway's side.
func (c *Controller) Ledger() Ledger { return Ledger{c} }

// Grant says what a token is good for.
func (l Ledger) Grant(_ context.Context, token domain.Secret) (domain.Grant, error) {
	name, genuine := l.c.identity.Bearer(token)
	if !genuine {
		return domain.Grant{}, domain.ErrNoGrant
	}
	terms, err := state.Query(l.c.Store, func(r state.Reader) (state.TurnTerms, error) { return r.Terms(name) })
	if price, known := l.c.profile().Price(terms.Model); known {
		terms.Price = price // a corrected price applies at once
	}
	return domain.Grant{Turn: name, Model: terms.Model, Price: terms.Price}, err
}

// Hold durably books a call's worst case.
func (l Ledger) Hold(_ context.Context, turn domain.TurnName, least, most domain.Money) (hold domain.Hold, err error) {
	err = l.c.Store.Update(func(tx *state.Tx) error {
		hold, err = tx.Hold(l.c.profile(), turn, least, most, time.Now())
		return err
	})
	if _, refused := errors.AsType[*domain.OverCapError](err); err != nil && !refused && !errors.Is(err, domain.ErrNoGrant) {
		l.c.calls.note(turn, err) // a full disk is not the fault
	}
	return hold, err
}

// Settle replaces a hold by the call's cost.
func (l Ledger) Settle(_ context.Context, call domain.CallID, cost domain.Money, usage *domain.Usage) error {
	return l.c.Store.Update(func(tx *state.Tx) error { return tx.Settle(call, cost, usage) })
}

// Called hears how a call ended. The hold on a provider is posted before the turn can end, so
// the admission pass that follows the turn already sees it.
func (l Ledger) Called(grant domain.Grant, err error) {
	c, scope := l.c, reconcile.HoldProvider(grant.Model)
	c.calls.note(grant.Turn, err)
	later := func(write func(*change) error) { c.post(admissionKey, func() error { return c.commit(write) }) }
	if wait := obstacle(err); wait != nil {
		later(func(ch *change) error { return ch.strike(scope, reconcile.WaitProvider, wait) })
	} else if _, held := c.hold(scope); held && err == nil {
		later(func(ch *change) error { return ch.lift("", scope) })
	}
}

// callWatch remembers what last stood in the way of each turn's calls, since an agent that is
// refused looks from outside like any other that failed.
type callWatch struct {
	mu   sync.Mutex
	last map[domain.TurnName]error
}

func (w *callWatch) note(turn domain.TurnName, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, refused := errors.AsType[*domain.OverCapError](w.last[turn]); refused {
		return // a smaller call that went through afterwards does not undo that
	}
	if w.last == nil {
		w.last = map[domain.TurnName]error{}
	}
	w.last[turn] = err
}

func (w *callWatch) take(turn domain.TurnName) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer delete(w.last, turn)
	return w.last[turn]
}
