package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
)

func (c *cli) statusCommand() *cobra.Command {
	return c.query(&cobra.Command{
		Use:   "status",
		Short: "Show the profile in force, today's budget, and whatever holds the loop up",
		Example: `  crucible status
  crucible status --json | jq .budget
  crucible status --server http://localhost:8080`,
	}, func(ctx context.Context, q *inquiry, _ []string) error {
		const override = "CONTROLLER_PRESCOPE_GROUNDED"
		q.warnUncommitted(ctx)
		return respond(ctx, q, view.Status, struct{}{}, func(s *screen.Screen, sum view.Summary) {
			if q.env(override) != "" && sum.Config.InForce && len(sum.Config.Overrides) == 0 {
				sum.Config.Overrides = []string{override + " is set here, but was not when this profile took force"}
			}
			writeStatus(s, sum)
		})
	})
}

func writeStatus(s *screen.Screen, sum view.Summary) {
	config := sum.Config
	profile := fmt.Sprintf("%s at %s", config.Profile, config.Revision.Short())
	if !config.InForce {
		profile = "none in force: `crucible triage` or `crucible autopilot` reads it"
	}
	var turns []string
	for _, kind := range slices.Sorted(maps.Keys(sum.Turns)) {
		turns = append(turns, fmt.Sprintf("%d %s", sum.Turns[kind], kind))
	}
	s.Say(0, screen.Plain, "Profile  "+profile)
	for _, override := range config.Overrides {
		s.Say(9, screen.Yellow, override)
	}
	s.Say(0, screen.Plain, "Budget   "+budgetLine(sum.Budget))
	s.Say(0, screen.Plain, "Turns    "+cmp.Or(strings.Join(turns, ", "), "none")+" under way")

	s.Gap()
	counts := screen.Table{Right: []int{0}, Indent: 2}
	for _, status := range reconcile.Statuses {
		counts.Add(view.Number(sum.Counts[status]), statusText(status))
	}
	s.Table(counts)

	if config.Error != "" {
		s.Heading("Config: %s", config.Trouble())
		s.Say(2, screen.Red, config.Error)
	}
	if config.RenderError != "" {
		s.Heading("Config: the manifests cannot be committed")
		s.Say(2, screen.Red, config.RenderError)
	}
	for _, hold := range sum.Holds {
		lasting := ""
		if !hold.Since.IsZero() {
			lasting = " for " + age(hold.Since)
		}
		s.Heading("Holding %s%s: %s", hold.Scope, lasting, hold.Meaning)
		s.Say(2, screen.Yellow, hold.Detail)
		s.Say(2, screen.Plain, hold.WayOut)
	}
}
