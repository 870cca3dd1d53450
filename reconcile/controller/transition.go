package controller

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// change is one transaction of the worker's, and what must follow its commit.
type change struct {
	*state.Tx
	c      *Controller
	config *domain.Config
	now    time.Time

	after  []func()
	latest map[domain.Key]*reconcile.Decision // an issue's earlier decisions are overtaken, effects and all
	events []state.Event
	replan bool
}

// commit runs write in a transaction, and only then lets anything outside the database know.
func (c *Controller) commit(write func(*change) error) error {
	ch := &change{c: c, config: &c.force.Load().Config, latest: map[domain.Key]*reconcile.Decision{}}
	err := c.Store.Update(func(tx *state.Tx) error {
		ch.Tx, ch.now = tx, time.Now()
		return write(ch)
	})
	if err != nil {
		return err
	}
	for _, e := range ch.events {
		c.logEvent(e)
	}
	for _, f := range ch.after {
		f()
	}
	if ch.replan {
		c.queue.Add(admissionKey)
	}
	return nil
}

func (ch *change) then(f func()) { ch.after = append(ch.after, f) }

func (ch *change) record(key domain.Key, e reconcile.Event) error {
	event := state.Event{At: ch.now, Key: key, Event: e, Revision: ch.config.Revision}
	ch.events = append(ch.events, event)
	return ch.Log(event)
}

// decide gives a stored issue its news, stores the decision and, once that has committed, carries
// out its effects. blobs holds whatever texts, packs and patches the news refers to.
func (ch *change) decide(old *reconcile.Issue, news reconcile.Observation, blobs state.Blobs) (reconcile.Decision, error) {
	d := reconcile.Decide(reconcile.Snapshot{Issue: old, News: news}, ch.config.Profile, ch.now)
	key := old.Key
	if old.Status == "" {
		old = nil
	}
	repo, _ := ch.config.Profile.Repo(key.Repo)
	err := ch.SaveIssue(old, d.Issue, repo.Labels, blobs)
	for _, e := range d.Events {
		err = errors.Join(err, ch.record(key, e))
	}
	if err == nil && old != nil && old.Turn != nil {
		err = ch.followTurn(old.Turn, d.Issue.Turn, news)
	}
	if err != nil {
		return d, err
	}
	// A check that clears a turn frees nothing, and a pass now would keep the turn's first call from the ledger.
	_, checked := news.(reconcile.Checked)
	cleared := checked && d.Issue.Turn != nil
	ch.replan = ch.replan || news != nil && !cleared || len(d.Events) > 0
	if !ch.c.attends(key) {
		return d, nil
	}
	if slices.Contains(d.Effects, reconcile.EffectSelftest) {
		return ch.startTurn(d.Issue, domain.TurnSelftest, 0)
	}
	if slices.Contains(d.Effects, reconcile.EffectVerify) {
		return ch.startTurn(d.Issue, domain.TurnVerify, 0)
	}
	ch.latest[key] = &d
	ch.then(func() {
		if ch.latest[key] == &d {
			ch.c.carryOut(d)
		}
	})
	return d, nil
}

// tell is decide for an issue known by its key. News of an untracked issue is dropped.
func (ch *change) tell(key domain.Key, news reconcile.Observation, blobs state.Blobs) (reconcile.Decision, error) {
	is, err := ch.Issue(key)
	if errors.Is(err, domain.ErrNotFound) {
		return reconcile.Decision{}, nil
	}
	if err != nil {
		return reconcile.Decision{}, err
	}
	return ch.decide(is, news, blobs)
}

// news is the task of telling an issue something.
func (c *Controller) news(key domain.Key, news reconcile.Observation, blobs state.Blobs) task {
	return func() error {
		return c.commit(func(ch *change) error {
			_, err := ch.tell(key, news, blobs)
			return err
		})
	}
}

func (c *Controller) reconcileIssue(key domain.Key) error {
	err := c.news(key, nil, nil)()
	if err == nil && c.lifting[key] {
		delete(c.lifting, key)
		c.queue.Add(admissionKey)
	}
	return err
}

// attends reports whether this controller works on an issue, beyond recording news of it.
func (c *Controller) attends(key domain.Key) bool { return c.Mode != ByHand || c.focus[key] }

// startTurn commits a turn's row and reservation before anything is done in its name.
func (ch *change) startTurn(is *reconcile.Issue, kind domain.TurnKind, most domain.Money) (reconcile.Decision, error) {
	name, err := ch.StartTurn(ch.c.identity, ch.config, is.Key, kind, most, ch.now)
	if err != nil {
		return reconcile.Decision{}, err
	}
	return ch.decide(is, reconcile.Admitted{Name: name, Kind: kind, Cap: most}, nil)
}

// followTurn shuts the gateway to a turn in the same transaction that stops or disowns it.
func (ch *change) followTurn(was, is *reconcile.Turn, news reconcile.Observation) error {
	current := is != nil && is.Name == was.Name
	if ended, ok := news.(reconcile.Ended); ok && ended.Turn == was.Name || current && is.Stop == was.Stop {
		return nil
	}
	if stop, running := ch.c.turns[was.Name]; running {
		ch.then(func() { stop(domain.ErrStopped) })
	} else if !current {
		return ch.abandon(was.Name)
	}
	return ch.RevokeTurn(was.Name)
}

// abandon ends a turn whose result nobody will wait for.
func (ch *change) abandon(name domain.TurnName) error {
	ch.replan = true
	ch.then(func() { ch.c.cleanUp(name) })
	_, err := ch.EndTurn(name, domain.TurnResult{Outcome: domain.OutcomeStopped, Detail: "no longer wanted"}, ch.now)
	return err
}

func (c *Controller) logEvent(e state.Event) {
	level := slog.LevelInfo
	switch {
	case e.Kind == reconcile.EventFailure || e.Kind == reconcile.EventRejected || e.Kind == reconcile.EventHold:
		level = slog.LevelWarn
	case e.Kind == reconcile.EventStatus && e.From == "", e.Turn.Kind() == domain.TurnRank && e.Kind != reconcile.EventVerdict:
		level = slog.LevelDebug // these come by the thousand
	}
	var attrs []slog.Attr
	for _, a := range [][2]string{{"issue", e.Key.String()}, {"to", string(e.To)}, {"turn", string(e.Turn)}, {"by", string(e.Actor)}, {"detail", e.Detail}} {
		if a[1] != "" {
			attrs = append(attrs, slog.String(a[0], a[1]))
		}
	}
	c.Log.LogAttrs(context.Background(), level, string(e.Kind), attrs...)
}

// eventLogPause lets a burst of events share one write to events.ndjson.
const eventLogPause = 100 * time.Millisecond

func (c *Controller) followEvents() {
	for {
		next := c.Store.NextEvent()
		if err := c.Store.SyncEventLog(); err != nil {
			c.Log.Error("the event log is behind; it catches up with the next event", "error", err)
		}
		select {
		case <-next:
		case <-c.ctx.Done():
			return
		}
		select {
		case <-time.After(eventLogPause):
		case <-c.ctx.Done():
		}
	}
}
