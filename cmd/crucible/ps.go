package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
)

func (c *cli) psCommand() *cobra.Command {
	return c.query(&cobra.Command{
		Use:   "ps",
		Short: "List the turns under way, with what each has spent",
		Example: `  crucible ps
  crucible ps --server http://localhost:8080`,
	}, func(ctx context.Context, q *inquiry, _ []string) error {
		return respond(ctx, q, view.Turns, struct{}{}, func(s *screen.Screen, turns []view.LiveTurn) {
			table := screen.Table{Header: []string{"ISSUE", "TURN", "STATE", "AGE", "SPENT", "CAP", "TITLE"}, Right: []int{3, 4, 5}}
			for _, t := range turns {
				doing := screen.Cyan.Of("working")
				if t.Revoked {
					doing = screen.Yellow.Of("stopping")
				}
				table.Add(t.Key, t.Name, doing, age(t.StartedAt), t.Spent, t.Cap, t.Title)
			}
			if s.Records(table); len(turns) == 0 {
				q.aside("No turn is under way.")
			} else {
				q.warnUnattended()
			}
		})
	})
}
