package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) groundCommand() *cobra.Command {
	var all bool
	var maxUSD string
	cmd := &cobra.Command{
		Use:   "rank-grounded (KEY | --all --max-usd N)",
		Short: "Have an agent judge issues against the code; post nothing",
		Example: `  crucible rank-grounded 12
  crucible rank-grounded --all --max-usd 20 && crucible inbox --markdown   # which are already implemented?`,
		Args: func(_ *cobra.Command, args []string) error {
			if all && len(args) == 0 || !all && len(args) == 1 {
				return nil
			}
			return errors.New("name one KEY, or give --all and --max-usd")
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if all {
				budget, err := domain.ParseMoney(strings.TrimPrefix(maxUSD, "$"))
				if err != nil {
					return fmt.Errorf("--max-usd: %w", err)
				}
				return c.atDesk(ctx, false, func(d *desk) error { return (&sweep{cli: c, desk: d, budget: budget}).run(ctx) })
			}
			return c.byHand(ctx, args[0], func(d *desk, key domain.Key) error {
				order, reached := wishFor(reconcile.WishGround)
				is, err := c.pursue(ctx, d, key, order, reached)
				if err == nil {
					c.printVerdict(is)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "sweep every waiting issue that the label rules take and that has no grounded verdict")
	cmd.Flags().StringVar(&maxUSD, "max-usd", "", "the most that the sweep may spend, within the profile's own caps")
	cmd.MarkFlagsRequiredTogether("all", "max-usd")
	return cmd
}

func (c *cli) printVerdict(is *reconcile.Issue) {
	if is.Grounded == nil {
		fmt.Fprintf(c.out, "%s is past grounding: it is %s\n", is.Key, is.Status)
		return
	}
	line := fmt.Sprintf("%s %s: %s", is.Key, is.Grounded.Tier, is.Grounded.Rationale)
	if len(is.Grounded.Evidence) > 0 {
		line += " (" + strings.Join(is.Grounded.Evidence, ", ") + ")"
	}
	fmt.Fprintln(c.out, inert.Line(line))
}

// sweep grounds a backlog within a budget of its own. Each issue under way counts at its cap,
// as a reservation does.
type sweep struct {
	cli    *cli
	desk   *desk
	budget domain.Money

	began    time.Time
	spent    domain.Money
	underWay []domain.Key
	grounded int
	stale    int
}

func (s *sweep) run(ctx context.Context) error {
	s.began = time.Now().Truncate(time.Millisecond)
	if _, err := s.cli.triage(ctx, s.desk); err != nil {
		return err
	}
	p, profileErr := s.desk.inForce()
	todo, todoErr := state.Query(s.desk.Store, state.Reader.Ungrounded)
	if err := errors.Join(profileErr, todoErr); err != nil {
		return err
	}
	order, _ := wishFor(reconcile.WishGround)
	if order.Most = p.Caps.Ground; order.Most > s.budget {
		return fmt.Errorf("one ground turn may cost %s: give --max-usd at least that, or lower caps.ground_usd", order.Most)
	}
	total := len(todo)
	err := s.desk.await(ctx, func() (bool, error) {
		if err := s.collect(ctx); err != nil {
			return false, err
		}
		for len(todo) > 0 && len(s.underWay) < max(1, p.Caps.ConcurrentTurns) && s.spent+order.Most*domain.Money(len(s.underWay)+1) <= s.budget {
			s.underWay = append(s.underWay, todo[0])
			if _, err := s.desk.ask(ctx, order, todo[0]); err != nil {
				return false, err
			}
			todo = todo[1:]
		}
		return len(s.underWay) == 0, nil
	})
	if len(s.underWay) > 0 {
		err = errors.Join(err, s.desk.unwish(ctx, s.underWay...))
	}
	for _, key := range s.underWay {
		err = errors.Join(err, s.book(key))
	}
	fmt.Fprintf(s.cli.errOut, "Grounded %d of %d issues for %s; %d are already implemented (`crucible inbox --markdown` lists them).\n", s.grounded, total, s.spent, s.stale)
	if len(s.underWay) > 0 && s.desk.own == nil {
		fmt.Fprintln(s.cli.errOut, "That counts at their caps the turns that the running controller goes on with: `crucible ps` lists them.")
	}
	if err == nil && len(todo) > 0 {
		fmt.Fprintf(s.cli.errOut, "The next ground turn may cost %s, which does not fit in what is left of --max-usd. Run this again to go on.\n", order.Most)
	}
	return err
}

// collect books the issues that are finished with. What stops one issue alone is passed over;
// what would stop the next too ends the sweep.
func (s *sweep) collect(ctx context.Context) error {
	for _, key := range slices.Clone(s.underWay) {
		var is *reconcile.Issue
		err := s.desk.View(func(r state.Reader) (err error) {
			if is, err = r.Issue(key); err != nil || is.Reached(reconcile.WishGround) {
				return err
			}
			return s.desk.stuck(r, is, s.underWay...)
		})
		stuck, _ := errors.AsType[*stuckError](err)
		switch {
		case err == nil && !is.Reached(reconcile.WishGround):
			continue
		case err == nil:
			s.cli.printVerdict(is)
			if s.grounded++; is.Grounded != nil && is.Grounded.Tier == domain.Stale {
				s.stale++
			}
		case stuck != nil && (is.Park != nil || slices.Contains([]reconcile.Reason{reconcile.WaitBackoff, reconcile.WaitQueued, reconcile.WaitRival}, stuck.reason)):
			fmt.Fprintln(s.cli.errOut, key, inert.Line(stuck.text))
			err = s.desk.unwish(ctx, key)
		}
		if err = errors.Join(err, s.book(key)); err != nil {
			return err
		}
		s.underWay = slices.DeleteFunc(s.underWay, func(k domain.Key) bool { return k == key })
	}
	return nil
}

func (s *sweep) book(key domain.Key) error {
	turns, err := state.Query(s.desk.Store, func(r state.Reader) ([]state.Turn, error) { return r.Turns(key) })
	for _, turn := range turns {
		if (turn.Kind == domain.TurnGround || turn.Kind == domain.TurnRank) && !turn.StartedAt.Before(s.began) {
			if s.spent += turn.Spent; turn.EndedAt.IsZero() {
				s.spent += turn.Cap - turn.Spent // it may yet spend that
			}
		}
	}
	return err
}
