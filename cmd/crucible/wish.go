package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// byHand brings the backlog up to date, then runs do on the issue that arg names.
func (c *cli) byHand(ctx context.Context, arg string, do func(*desk, domain.Key) error) error {
	return c.atDesk(ctx, false, func(d *desk) error {
		key, err := parseKey(d.Store, arg)
		if err != nil {
			return err
		}
		// Trouble with another repository is not this issue's, and its own shows as a hold.
		_, pollErr := c.triage(ctx, d)
		if _, err := d.issue(key); errors.Is(err, domain.ErrNotFound) {
			if pollErr != nil {
				return fmt.Errorf("%s is not among the issues that could be listed: %w", key, pollErr)
			}
			return fmt.Errorf("%s is not an open issue of a repository in the profile", key)
		}
		return do(d, key)
	})
}

// pursue asks for an issue to be taken as far as a wish, and narrates until it is there, until
// enough says so, or until it is stuck, which is an error.
func (c *cli) pursue(ctx context.Context, d *desk, key domain.Key, o reconcile.Override, enough func(*reconcile.Issue) bool) (is *reconcile.Issue, err error) {
	seq, err := state.Query(d.Store, state.Reader.LastSeq)
	if err != nil {
		return nil, err
	}
	if _, err := d.insist(ctx, o, key); err != nil {
		return nil, err
	}
	err = d.await(ctx, func() (done bool, err error) {
		err = d.View(func(r state.Reader) error {
			events, eventsErr := r.Events(state.EventFilter{After: seq, Key: key})
			for _, e := range events {
				seq = e.Seq
				c.narrate(e)
			}
			if is, err = r.Issue(key); err != nil || eventsErr != nil {
				return errors.Join(err, eventsErr)
			}
			if done = enough(is); done {
				return nil
			}
			return d.stuck(r, is, key)
		})
		return done, err
	})
	if err != nil {
		err = errors.Join(err, d.unwish(ctx, key))
	}
	if err != nil && ctx.Err() != nil && d.own == nil {
		err = fmt.Errorf("%w, but the running controller goes on with any turn under way: `crucible stop %s` ends it", err, key)
	}
	return is, err
}

// unwish takes wishes back even after an interrupt, so that no daemon acts on them later. Turns
// that are about to die with our own controller are ended first, which releases their reservations.
func (d *desk) unwish(ctx context.Context, keys ...domain.Key) error {
	halt := ctx.Err() != nil && d.own != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	if _, err := d.ask(ctx, reconcile.Override{Verb: reconcile.VerbWish, Halt: halt}, keys...); err != nil || !halt {
		return err
	}
	return d.await(ctx, func() (bool, error) {
		live, err := state.Query(d.Store, state.Reader.LiveTurns)
		return !slices.ContainsFunc(live, func(t state.Turn) bool { return t.Kind.Paid() && slices.Contains(keys, t.Key) }), err
	})
}

func (c *cli) narrate(e state.Event) {
	if e.Kind != reconcile.EventOverride && e.Detail != "" {
		fmt.Fprintf(c.errOut, "%s  %-10s %s\n", e.At.Local().Format(time.TimeOnly), e.Kind, inert.Head(inert.Line(e.Detail), 300))
	}
}

// stuckError says why an issue will not move without a person, or not soon.
type stuckError struct {
	key    domain.Key
	reason reconcile.Reason
	text   string
}

func (e *stuckError) Error() string {
	return fmt.Sprintf("%s %s\n%s", e.key, e.text, strings.ReplaceAll(e.reason.WayOut(), "KEY", e.key.String()))
}

func parked(is *reconcile.Issue) error {
	return &stuckError{is.Key, is.Park.Reason, "is parked: " + is.Park.String()}
}

// stuck returns a *stuckError unless the issue is moving, or about to. ours are all the issues
// that this command has wished for.
func (d *desk) stuck(r state.Reader, is *reconcile.Issue, ours ...domain.Key) error {
	switch {
	case is.Park != nil:
		return parked(is)
	case is.Turn != nil, len(is.Outbox) > 0 && is.Retry.Deferrals == 0:
		return nil
	case is.Retry.NotBefore.After(time.Now()):
		return &stuckError{is.Key, reconcile.WaitBackoff, "did not get through: " + is.Retry.Cause}
	case is.Wish == "" && is.Stage() != reconcile.StageWorking:
		return &stuckError{is.Key, reconcile.WaitQueued, "is back in the queue"}
	}
	now := time.Now()
	cfg, cfgErr := state.ConfigFact.Get(r)
	ledger, ledgerErr := r.Ledger(now)
	live, liveErr := r.LiveTurns()
	if err := errors.Join(cfgErr, ledgerErr, liveErr); err != nil {
		return err
	}
	p, mine := cfg.Profile, func(k domain.Key) bool { return slices.Contains(ours, k) }
	schedule, err := r.PlanWishes(p, now, mine)
	reason := schedule.Reasons[is.Key]
	// A turn that nobody is running, because its daemon is down, will not give its slot back.
	ending := slices.ContainsFunc(live, func(t state.Turn) bool { return d.own == nil || mine(t.Key) })
	switch reason {
	case "", reconcile.WaitWorking, reconcile.ParkIssueCap:
		return err
	case reconcile.WaitConcurrentRanks, reconcile.WaitConcurrentTurns, reconcile.WaitConcurrentRuns, reconcile.WaitDaily:
		if ending || len(schedule.Picks) > 0 {
			return err
		}
	default:
	}
	text := "is waiting: " + reason.Meaning()
	repo, _ := p.Repo(is.Key.Repo)
	for _, kind := range []domain.TurnKind{domain.TurnRank, domain.TurnRun} {
		if h, held := ledger.Holds.Blocking(p, repo, kind, now); held && h.Reason == reason {
			return &stuckError{is.Key, reason, text + ": " + h.Detail}
		}
	}
	return &stuckError{is.Key, reason, text}
}

// wishFor returns an order, and the test that it is fulfilled.
func wishFor(w reconcile.Wish) (reconcile.Override, func(*reconcile.Issue) bool) {
	return reconcile.Override{Verb: reconcile.VerbWish, Wish: w}, func(is *reconcile.Issue) bool { return is.Reached(w) }
}
