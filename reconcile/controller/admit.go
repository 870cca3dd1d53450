package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// admit is the admission pass: it reads the ledger and reserves against it in one transaction.
func (c *Controller) admit() error {
	if c.admissionWaits() {
		return nil
	}
	return c.commit(func(ch *change) error {
		schedule, err := ch.plan()
		if err != nil {
			return err
		}
		for _, pick := range schedule.Picks {
			is, err := ch.Issue(pick.Key)
			if err == nil {
				_, err = ch.startTurn(is, pick.Action, pick.Max)
			}
			if err != nil {
				return err
			}
		}
		ch.replan = false // this pass has already counted its own picks
		for _, key := range schedule.Exhausted {
			if _, err := ch.tell(key, reconcile.Exhausted{}, nil); err != nil {
				return err
			}
		}
		ch.then(func() { c.wakeAt(admissionKey, schedule.Wake) })
		return ch.noteBudgetSpent(schedule)
	})
}

// admissionWaits reports whether a poll under way may yet change what should be started: the
// first of a repository may find that the database was lost, and a single pass should choose
// from all that it is about to learn. So may the parks that a new profile is lifting.
func (c *Controller) admissionWaits() bool {
	for name, poll := range c.repos {
		if _, known := c.profile().Repo(name); poll.decisive && known {
			return true
		}
	}
	return len(c.lifting) > 0 || c.Mode == ByHand && len(c.focus) == 0
}

func (ch *change) plan() (reconcile.Schedule, error) {
	p := ch.config.Profile
	if ch.c.Mode != ByHand {
		return ch.Plan(p, ch.now)
	}
	return ch.PlanWishes(p, ch.now, ch.c.attends)
}

// noteBudgetSpent logs, once a day, that daily_usd has brought the loop to a stand.
func (ch *change) noteBudgetSpent(s reconcile.Schedule) error {
	stopped := slices.ContainsFunc(s.Waiting, func(w reconcile.Waiting) bool { return w.Reason == reconcile.WaitDaily })
	if !stopped || len(s.Picks) > 0 || s.Budget.Reserved > 0 {
		return nil
	}
	// A turn whose calls hold all of its cap reserves nothing, and may yet give most of it back.
	if live, err := ch.LiveTurns(); err != nil || slices.ContainsFunc(live, func(t state.Turn) bool { return t.Kind.Paid() }) {
		return err
	}
	today := domain.DayOf(ch.now)
	if noted, err := state.BudgetSpentFact.Get(ch.Reader); err != nil || noted == today {
		return err
	}
	if err := state.BudgetSpentFact.Set(ch.Tx, today); err != nil {
		return err
	}
	detail := fmt.Sprintf("%s of %s is spent, and the next turn does not fit; work resumes at %s", s.Budget.Spent, s.Budget.Daily, domain.NextDay(ch.now).Format(time.RFC3339))
	if s.Budget.Daily == 0 {
		detail = "caps.daily_usd is 0; work resumes when it is raised"
	}
	return ch.record(domain.Key{}, reconcile.Event{Kind: reconcile.EventBudget, Detail: detail})
}
