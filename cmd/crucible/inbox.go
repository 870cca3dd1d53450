package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
)

// parkedShown is how many issues a person is shown for each reason to park.
const parkedShown = 5

func (c *cli) inboxCommand() *cobra.Command {
	var markdown, all bool
	cmd := &cobra.Command{
		Use:   "inbox",
		Short: "List what needs a person, oldest first, and what is parked",
		Example: `  crucible inbox
  crucible inbox --markdown > triage.md   # with the evidence for what is already implemented`,
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print Markdown, with the evidence for each issue found already implemented")
	cmd.Flags().BoolVar(&all, "all", false, "list every parked issue, not five for each reason")
	c.query(cmd, func(ctx context.Context, q *inquiry, _ []string) error {
		args, write := view.InboxArgs{}, writeInbox
		if markdown {
			write = writeInboxMarkdown
		} else if !all && !q.json {
			args.PerReason = parkedShown
		}
		return respond(ctx, q, view.Inbox, args, write)
	})
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	return cmd
}

func writeInbox(s *screen.Screen, tray view.Tray) {
	if len(tray.Needs) == 0 {
		s.Say(0, screen.Green, "Nothing waits for a person.")
	}
	for _, need := range tray.Needs {
		waited := ""
		if !need.Since.IsZero() {
			waited = " (" + age(need.Since) + ")"
		}
		s.Heading("%s %s %s%s", need.Kind, need.Key, need.Title, waited)
		s.Say(2, screen.Cyan, need.URL)
		s.Say(2, screen.Plain, need.Detail)
		s.Say(2, screen.Dim, need.WayOut)
	}
	for _, group := range tray.Parked {
		s.Heading("Parked (%s): %s", view.Number(group.Count), group.Meaning)
		table := screen.Table{Indent: 2, Right: []int{1}}
		for _, is := range group.Issues {
			table.Add(is.Key, screen.Dim.Of(age(is.Since)), is.Title, screen.Dim.Of(inert.Head(is.Detail, 200)))
		}
		s.Table(table)
		if more := group.Count - len(group.Issues); more > 0 {
			s.Say(2, screen.Dim, fmt.Sprintf("and %s more: `crucible ls --reason %s`", view.Number(more), group.Reason))
		}
		s.Say(2, screen.Dim, group.WayOut)
	}
}

// writeInboxMarkdown links by key alone, which a forge resolves by itself and which cannot hold markup.
func writeInboxMarkdown(s *screen.Screen, tray view.Tray) {
	var md strings.Builder
	md.WriteString("## Waiting for a person\n\n")
	if len(tray.Needs) == 0 {
		md.WriteString("Nothing.\n")
	}
	for _, need := range tray.Needs {
		fmt.Fprintf(&md, "- **%s** %s\n", need.Kind, strings.TrimSpace(strings.Join([]string{need.Key.String(), inert.Markdown(need.Title), markdownLink(need.URL)}, " ")))
	}
	for _, group := range tray.Parked {
		fmt.Fprintf(&md, "\n## Parked: %s\n\n", group.Meaning)
		for _, is := range group.Issues {
			fmt.Fprintf(&md, "- %s %s\n", is.Key, inert.Markdown(is.Title))
			if group.Reason != reconcile.ParkStale {
				continue
			}
			fmt.Fprintf(&md, "  - %s\n", inert.Markdown(is.Detail))
			for _, place := range is.Evidence {
				fmt.Fprintf(&md, "  - %s\n", inert.Code(place))
			}
		}
	}
	s.Verbatim(md.String())
}

func markdownLink(url string) string {
	if url == "" || strings.ContainsAny(url, "<> \t\r\n") {
		return ""
	}
	return "<" + url + ">"
}
