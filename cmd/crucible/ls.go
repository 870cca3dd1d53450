package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// screenful is how many rows a terminal gets unless it asks for more. A pipe gets all.
const screenful = 50

func (c *cli) lsCommand() *cobra.Command {
	var filter state.IssueFilter
	var statuses []string
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the tracked issues, those that are moving first",
		Example: `  crucible ls --status running,pr-open
  crucible ls --status parked --reason stale
  crucible ls --search "rate limit" --json`,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&statuses, "status", nil, "only these statuses: "+strings.Join(view.Words(reconcile.Statuses), ", "))
	flags.StringVar((*string)(&filter.Tier), "tier", "", "only this tier: "+strings.Join(view.Words(view.Tiers), ", "))
	flags.StringVar((*string)(&filter.Reason), "reason", "", "only those parked for this reason")
	flags.StringVar(&filter.Search, "search", "", "only titles that hold all these words")
	flags.IntVar(&filter.Limit, "limit", 0, "at most `N` issues, or 0 for all (default 50 on a terminal, else all)")
	repoFlag(cmd, &filter.Repo)
	completeFlag(cmd, "status", reconcile.Statuses)
	completeFlag(cmd, "tier", view.Tiers)
	completeFlag(cmd, "reason", reconcile.Reasons())
	return c.query(cmd, func(ctx context.Context, q *inquiry, _ []string) error {
		filter.Statuses = typedWords[reconcile.Status](statuses)
		if !flags.Changed("limit") && !q.json && q.screen.Terminal() {
			filter.Limit = screenful
		}
		listing, err := inquire(ctx, q, view.List, filter)
		switch {
		case err != nil:
			return err
		case q.json:
			return printJSON(q.out, listing.Rows)
		}
		writeRows(q.screen, listing.Rows)
		switch {
		case listing.More:
			q.aside("There are more: narrow the list, or pass --limit 0.")
		case len(listing.Repos) == 0:
			q.aside("No issues are tracked yet: `crucible triage` finds them.")
		case len(listing.Rows) == 0:
			q.aside("No issue matches.")
		}
		return nil
	})
}

func writeRows(s *screen.Screen, rows []view.Row) {
	table := screen.Table{Header: []string{"ISSUE", "STATUS", "TIER", "SPENT", "TITLE"}, Right: []int{3}}
	for _, row := range rows {
		tier, note := "-", "-"
		if row.Tier != nil {
			tier = string(*row.Tier)
		}
		if row.ParkCode != nil {
			note = string(*row.ParkCode)
		} else if row.PackOutdated {
			note = "pack-outdated"
		}
		status := statusText(row.Status)
		if !s.Terminal() {
			table.Add(row.Key, status, tier, row.Spent, note, row.Title)
			continue
		}
		if note != "-" {
			status.Words += ": " + note // a column of its own would leave the title no room
		}
		table.Add(row.Key, status, tier, row.Spent, row.Title)
	}
	s.Records(table)
}
