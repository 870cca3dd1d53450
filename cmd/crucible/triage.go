package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// triaged is what a triage found in one repository.
type triaged struct {
	Repo domain.Repo `json:"repo"`
	Open int         `json:"open"`
	New  int         `json:"new"`
}

func (c *cli) triageCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "triage",
		Short:   "Find the open issues; call no model, and write nothing to GitHub",
		Example: "  crucible triage && crucible plan",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.atDesk(cmd.Context(), false, func(d *desk) error {
				found, err := c.triage(cmd.Context(), d)
				if err != nil {
					return err
				}
				if asJSON {
					return printJSON(c.out, found)
				}
				for _, t := range found {
					fmt.Fprintf(c.out, "%s: %d open issues, %d new\n", t.Repo, t.Open, t.New)
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (c *cli) triage(ctx context.Context, d *desk) ([]triaged, error) {
	before, err := state.Query(d.Store, state.Reader.Tracked)
	if err != nil {
		return nil, err
	}
	defer c.showProgress(func() string {
		now, _ := state.Query(d.Store, state.Reader.Tracked)
		open := 0
		for _, count := range now {
			open += count.Open
		}
		return fmt.Sprintf("listing issues: %d so far", open)
	})()
	if _, err := d.insist(ctx, reconcile.Override{Verb: reconcile.VerbTriage}); err != nil {
		return nil, err
	}
	after, err := state.Query(d.Store, state.Reader.Tracked)
	if err != nil {
		return nil, err
	}
	p, err := d.inForce()
	if err != nil {
		return nil, err
	}
	var found []triaged
	for _, repo := range p.RepoNames() {
		found = append(found, triaged{Repo: repo, Open: after[repo].Open, New: after[repo].All - before[repo].All})
	}
	return found, nil
}
