package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
)

func (c *cli) planCommand() *cobra.Command {
	return c.query(&cobra.Command{
		Use:   "plan",
		Short: "Show what would start next and at what price, under the working tree's profile",
		Long: `Show the daemon's next admission pass, under the profile in the working tree. It spends
nothing, writes nothing and needs no credential.

When that profile differs from the one in force, plan also shows the changed fields, the picks
that appear or vanish, and the manifests that would change.`,
		Example: `  crucible plan
  $EDITOR profiles/default.yaml && crucible plan   # review an edit before you push it
  crucible plan --server http://localhost:8080     # against a running daemon's ledger`,
	}, func(ctx context.Context, q *inquiry, _ []string) error {
		args, err := q.planArgs(ctx)
		if err != nil {
			return err
		}
		return respond(ctx, q, view.Plan, args, writePlan)
	})
}

// planArgs previews nothing when a daemon is asked from outside any config repo.
func (q *inquiry) planArgs(ctx context.Context) (args view.PlanArgs, err error) {
	if _, err := os.Stat(profile.Dir); q.daemon() != "" && q.config == "." && os.IsNotExist(err) {
		return args, nil
	}
	source, err := q.source()
	if err != nil {
		return args, err
	}
	cfg, err := source.Preview(ctx)
	if args.Preview = &cfg; err == nil && cfg.Profile.Deploy != nil {
		args.Rendered, err = source.Rendered(ctx)
	}
	return args, err
}

func writePlan(s *screen.Screen, p view.Prospect) {
	s.Say(0, screen.Bold, fmt.Sprintf("Profile %s: %s", p.Profile, budgetLine(p.Budget)))
	for _, override := range p.Overrides {
		s.Say(0, screen.Yellow, override)
	}
	for _, warning := range p.Warnings {
		s.Say(0, screen.Yellow, "Warning: "+warning)
	}
	if p.Review != nil {
		writeReview(s, p.Review)
	}
	if len(p.Picks) == 0 {
		s.Heading("Nothing would start now")
	} else {
		s.Heading("Would start now")
	}
	picks := screen.Table{Header: []string{"ISSUE", "ACTION", "AT MOST", "TITLE, AND WHY"}, Indent: 2, Right: []int{2}}
	for _, pick := range p.Picks {
		picks.Add(pick.Key, screen.Cyan.Of(pick.Action), pick.Max, pick.Title)
		picks.Add("", "", "", screen.Dim.Of(pick.Why))
	}
	s.Table(picks)
	if len(p.Waiting) > 0 {
		s.Heading("Waiting")
	}
	waiting := screen.Table{Indent: 2, Right: []int{0}}
	for _, w := range p.Waiting {
		waiting.Add(view.Number(w.Count), screen.Yellow.Of(w.Reason), w.Meaning)
	}
	s.Table(waiting)
	writeForecast(s, p.Forecast)
	if len(p.Unlisted) > 0 {
		s.Heading("Not counted: issues that `crucible triage` or the daemon has yet to list")
	}
	for _, repo := range p.Unlisted {
		s.Say(2, screen.Yellow, string(repo))
	}
}

func writeReview(s *screen.Screen, r *view.Review) {
	s.Heading("Changes from the profile in force (%s)", r.Against.Short())
	for _, change := range r.Changes {
		s.Say(2, screen.Plain, fmt.Sprintf("%s: %s → %s", change.Field, cmp.Or(change.Old, "(none)"), cmp.Or(change.New, "(none)")))
	}
	for _, side := range []struct {
		sign  string
		style screen.Style
		picks []reconcile.Pick
	}{{"+", screen.Green, r.Appear}, {"-", screen.Red, r.Vanish}} {
		for _, pick := range side.picks {
			s.Say(2, side.style, fmt.Sprintf("%s %s %s, at most %s", side.sign, pick.Action, pick.Key, pick.Max))
		}
	}
	if len(r.Appear)+len(r.Vanish) == 0 {
		s.Say(2, screen.Dim, "The same issues are picked.")
	}
	if len(r.Manifests) == 0 {
		s.Say(2, screen.Dim, "No manifest changes, so nothing restarts.")
	} else {
		s.Say(2, screen.Yellow, "Manifests that change: "+strings.Join(r.Manifests, ", "))
	}
}

func writeForecast(s *screen.Screen, f view.Forecast) {
	if len(f.Stages) == 0 {
		return
	}
	pace := ""
	if f.Days > 0 {
		pace = ", or " + view.Count(f.Days, "day") + " of budget"
	}
	s.Heading("Clearing the backlog: about %s%s", f.Total, pace)
	table := screen.Table{Indent: 2, Right: []int{0, 2}}
	for _, stage := range f.Stages {
		basis := "each at its cap, as none has run yet"
		if stage.Sample > 0 {
			basis = "each, the average of " + view.Count(stage.Sample, "turn")
		}
		table.Add(view.Number(stage.Turns), stage.Stage, stage.Total, screen.Dim.Of(stage.Each.String()+" "+basis))
	}
	s.Table(table)
}
