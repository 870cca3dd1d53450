package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
)

func (c *cli) logsCommand() *cobra.Command {
	var follow bool
	var turn string
	cmd := &cobra.Command{
		Use:   "logs KEY",
		Short: "Print the log of an issue's last turn",
		Example: `  crucible logs acme/widgets#7 --follow
  crucible logs 7 --turn scope`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing while a turn is under way; with --json, one object a line")
	cmd.Flags().StringVar(&turn, "turn", "", "a turn's name, or a kind for the last of that kind")
	completeFlag(cmd, "turn", []string{"ground", "scope", "selftest", "run", "verify"})
	return c.query(cmd, func(ctx context.Context, q *inquiry, args []string) error {
		first := view.LogArgs{Key: args[0], Turn: turn}
		if follow {
			return q.followLog(ctx, first)
		}
		return respond(ctx, q, view.Logs, first, func(s *screen.Screen, log view.Log) {
			s.Verbatim(log.Text)
			q.explainSilence(log)
		})
	})
}

func (q *inquiry) followLog(ctx context.Context, first view.LogArgs) error {
	ask := func(args view.LogArgs) (view.Log, error) { return inquire(ctx, q, view.Logs, args) }
	warn := sync.OnceFunc(q.warnUnattended)
	wait := func() bool {
		warn()
		return again(ctx)
	}
	last, err := view.FollowLog(first, ask, wait, func(log view.Log) error {
		if q.json {
			return printJSONLine(q.out, log)
		}
		q.screen.Verbatim(log.Text)
		return q.screen.Flush()
	})
	if err == nil {
		q.explainSilence(last)
	}
	return unlessInterrupted(ctx, err)
}

func (q *inquiry) explainSilence(log view.Log) {
	switch {
	case log.Text != "" || log.Next > 0:
	case log.Turn == "":
		q.aside("%s has had no turn with a log yet: `crucible show %[1]s` says why.", log.Key)
	case log.Live:
		q.aside("%s has written nothing yet.", log.Turn)
	default:
		q.aside("No log of %s is kept.", log.Turn)
	}
}
