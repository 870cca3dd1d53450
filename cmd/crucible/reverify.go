package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) reverifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reverify KEY",
		Short: "Repeat a verification, with no model call",
		Long: `Repeat a verification, with no model call. A rejected candidate that passes this time is published.
An open pull request is verified at its present head, and gets a comment with the result.`,
		Example: "  crucible reverify 12",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.byHand(cmd.Context(), args[0], func(d *desk, key domain.Key) error {
				finished := delivered(func(is *reconcile.Issue) bool { return is.Fix != nil && is.Candidate == nil })
				is, err := c.pursue(cmd.Context(), d, key, reconcile.Override{Verb: reconcile.VerbReverify}, finished)
				if err != nil {
					return err
				}
				turns, err := state.Query(d.Store, func(r state.Reader) ([]state.Turn, error) { return r.Turns(key) })
				if err != nil {
					return err
				}
				if last := turns[len(turns)-1]; last.Result.Outcome != domain.OutcomeDone {
					return fmt.Errorf("%s failed verification: %s", key, inert.Text(last.Result.Detail))
				}
				fmt.Fprintln(c.out, key, "is verified:", is.Fix.URL)
				return nil
			})
		},
	}
}
