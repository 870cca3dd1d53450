package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) eventsCommand() *cobra.Command {
	var filter view.EventArgs
	var kinds []string
	var follow bool
	cmd := &cobra.Command{
		Use:   "events [KEY]",
		Short: "Print the event log, oldest first",
		Example: `  crucible events --follow
  crucible events acme/widgets#7
  crucible events --kind failure,hold --since 1d --json`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "keep printing new events; with --json, one object a line")
	flags.StringSliceVar(&kinds, "kind", nil, "only these kinds: "+strings.Join(view.Words(view.EventKinds), ", "))
	flags.Int64Var(&filter.After, "after", 0, "only those after this `SEQ`")
	flags.IntVarP(&filter.Last, "last", "n", 0, "only the last `N`, or 0 for all (default 50 on a terminal, else all)")
	repoFlag(cmd, &filter.Repo)
	sinceFlag(cmd, &filter.Since)
	completeFlag(cmd, "kind", view.EventKinds)
	return c.query(cmd, func(ctx context.Context, q *inquiry, args []string) error {
		filter.Kinds, filter.Key = typedWords[reconcile.EventKind](kinds), strings.Join(args, "")
		if !flags.Changed("last") && !q.json && q.screen.Terminal() && filter.Since.IsZero() && filter.After == 0 {
			filter.Last = screenful
		}
		if follow {
			return unlessInterrupted(ctx, q.readEvents(ctx, filter, true, q.writeEvent))
		}
		if !q.json {
			return q.readEvents(ctx, filter, false, q.writeEvent)
		}
		return q.printEventArray(ctx, filter)
	})
}

// printEventArray writes what printJSON would, without holding the whole log in memory.
func (q *inquiry) printEventArray(ctx context.Context, filter view.EventArgs) error {
	out, before, end := bufio.NewWriter(q.out), "[", "[]\n"
	err := q.readEvents(ctx, filter, false, func(e state.Event) error {
		text, err := json.MarshalIndent(e, "  ", "  ")
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\n  %s", before, text)
		}
		before, end = ",", "\n]\n"
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, end)
	return out.Flush()
}

func (q *inquiry) readEvents(ctx context.Context, filter view.EventArgs, follow bool, each func(state.Event) error) error {
	for {
		page, err := inquire(ctx, q, view.Events, filter)
		for _, e := range page.Events {
			err = cmp.Or(err, each(e))
		}
		if err = cmp.Or(err, q.screen.Flush()); err != nil || !page.More && (!follow || !again(ctx)) {
			return err
		}
		filter.After, filter.Last = max(filter.After, page.Cursor), 0
	}
}

// writeEvent aligns nothing, since the widths of what is to come are not known.
func (q *inquiry) writeEvent(e state.Event) error {
	switch {
	case q.json:
		return printJSONLine(q.out, e)
	case q.screen.Terminal():
		style := map[reconcile.EventKind]screen.Style{
			reconcile.EventFailure: screen.Red, reconcile.EventRejected: screen.Red, reconcile.EventHold: screen.Yellow, reconcile.EventBudget: screen.Yellow,
		}[e.Kind]
		q.screen.Say(0, style, fmt.Sprintf("%s  %-10s  %s", utcStamp(e.At), e.Kind, inert.Line(e.Key.String()+" "+view.Happening(e))))
	default:
		var record screen.Table
		record.Add(e.Seq, utcStamp(e.At), e.Kind, cmp.Or(e.Key.String(), "-"), view.Happening(e))
		q.screen.Records(record)
	}
	return nil
}
