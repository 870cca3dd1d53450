package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/state"
)

func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the database, while the daemon works on",
		Long: `Copy the database, while the daemon works on. The copy holds everything that cannot be fetched again.
To restore it, put it in an empty state folder as ` + state.DatabaseFile + `. It starts paused; run ` + "`crucible resume`.",
		Example: "  crucible backup crucible-2027-01-31.sqlite",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			store, err := c.openBeside()
			if err != nil {
				return err
			}
			defer store.Close()
			if err := store.Backup(args[0], time.Now()); err != nil {
				return fmt.Errorf("back up to %s: %w", args[0], err)
			}
			fmt.Fprintln(c.out, "wrote", args[0])
			return nil
		},
	}
}
