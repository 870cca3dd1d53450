package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) queryCommands() []*cobra.Command {
	return []*cobra.Command{
		c.planCommand(), c.statusCommand(), c.inboxCommand(), c.lsCommand(), c.showCommand(),
		c.psCommand(), c.logsCommand(), c.eventsCommand(), c.reportCommand(),
	}
}

// inquiry is what the query commands share: whom they ask, and how they print the answer.
type inquiry struct {
	*cli
	screen *screen.Screen
	server string
	json   bool
}

// query gives a command the flags of every query, and runs it.
func (c *cli) query(cmd *cobra.Command, run func(ctx context.Context, q *inquiry, args []string) error) *cobra.Command {
	q := &inquiry{cli: c, screen: screen.New(c.out, c.env)}
	cmd.Flags().BoolVar(&q.json, "json", false, "print the whole answer as JSON")
	cmd.Flags().StringVar(&q.server, "server", "", "ask the daemon at this `URL` ($CRUCIBLE_SERVER; the token is $"+string(view.TokenEnv)+")")
	if cmd.Args == nil {
		cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	} else {
		cmd.ValidArgsFunction = q.completeKey
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return cmp.Or(run(cmd.Context(), q, args), q.screen.Flush())
	}
	return cmd
}

func (q *inquiry) daemon() string { return cmp.Or(q.server, q.env(serverEnv)) }

const serverEnv = "CRUCIBLE_SERVER"

// warnUnattended is for an answer with live turns in it, whose rows outlast their controller.
func (q *inquiry) warnUnattended() {
	if dir, err := q.stateDir(); err == nil && q.daemon() == "" && !state.Attended(dir) {
		q.aside("No controller is running: turns under way wait for `crucible autopilot`, or end with `crucible stop KEY`.")
	}
}

// inquire opens the database afresh for each question, so that --follow sees one that is created later.
func inquire[A, R any](ctx context.Context, q *inquiry, query view.Query[A, R], args A) (answer R, err error) {
	if q.daemon() != "" {
		remote, err := view.NewRemote(q.daemon(), q.env.Secret(view.TokenEnv))
		if err != nil {
			return answer, err
		}
		return query.Ask(ctx, remote, args)
	}
	store, err := q.openBeside()
	if err != nil {
		return answer, err
	}
	defer store.Close()
	return query.Answer(ctx, view.Local{Store: store, WorkingTree: q.preview, Now: time.Now}, args)
}

// respond asks, and prints the answer as JSON or for a person.
func respond[A, R any](ctx context.Context, q *inquiry, query view.Query[A, R], args A, write func(*screen.Screen, R)) error {
	answer, err := inquire(ctx, q, query, args)
	switch {
	case err != nil:
		return err
	case q.json:
		return printJSON(q.out, answer)
	}
	write(q.screen, answer)
	return nil
}

// aside tells a person something that is no part of the data.
func (q *inquiry) aside(format string, args ...any) {
	_ = q.screen.Flush() // its error comes again at the end
	fmt.Fprintln(q.errOut, inert.Text(fmt.Sprintf(format, args...)))
}

// followEvery is how often --follow asks again.
const followEvery = 250 * time.Millisecond

// again waits for the next look, and reports false when the user has had enough.
func again(ctx context.Context) bool { return pause(ctx, followEvery) == nil }

// completeKey offers the issues at the top of `ls`, narrowed to a repository once that is typed.
func (q *inquiry) completeKey(cmd *cobra.Command, args []string, typed string) (keys []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	filter := state.IssueFilter{Limit: 500}
	if name, _, whole := strings.Cut(typed, "#"); whole {
		filter.Repo, _ = domain.ParseRepo(name)
	}
	listing, _ := inquire(cmd.Context(), q, view.List, filter) // a shell has no place for an error
	for _, row := range listing.Rows {
		if strings.HasPrefix(row.Key.String(), strings.ToLower(typed)) {
			keys = append(keys, cobra.CompletionWithDesc(row.Key.String(), inert.Line(row.Title)))
		}
	}
	return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// completeKeys completes the KEY of a command that is not a query.
func (c *cli) completeKeys() cobra.CompletionFunc { return (&inquiry{cli: c}).completeKey }

func completeFlag[T ~string](cmd *cobra.Command, flag string, words []T) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(view.Words(words), cobra.ShellCompDirectiveNoFileComp)))
}

func typedWords[T ~string](words []string) []T {
	typed := make([]T, len(words))
	for i, word := range words {
		typed[i] = T(word)
	}
	return typed
}

// repoFlag adds --repo.
func repoFlag(cmd *cobra.Command, repo *domain.Repo) {
	cmd.Flags().Func("repo", "only this `OWNER/REPO`", func(text string) error { return repo.UnmarshalText([]byte(text)) })
}

// sinceFlag adds --since, which takes a day, a moment or a length of time back from now.
func sinceFlag(cmd *cobra.Command, since *time.Time) {
	cmd.Flags().Func("since", "only from `WHEN`: 2027-01-31, 7d or 90m", func(text string) (err error) {
		*since, err = view.ParseSince(text, time.Now())
		return err
	})
}

func statusText(status reconcile.Status) screen.Text {
	return map[reconcile.Status]screen.Style{
		reconcile.Running: screen.Cyan, reconcile.Scoped: screen.Cyan, reconcile.AwaitingApproval: screen.Yellow,
		reconcile.PROpen: screen.Yellow, reconcile.Parked: screen.Dim, reconcile.Done: screen.Green,
	}[status].Of(status)
}

// age is how long ago something was, or nothing if that is not known.
func age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return view.Span(time.Since(t))
}

func utcStamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func budgetLine(b reconcile.Budget) string {
	return fmt.Sprintf("%s left of %s today (%s spent, %s reserved)", b.Left(), b.Daily, b.Spent, b.Reserved)
}

// printJSONLine writes one of a stream of answers.
func printJSONLine[T any](w io.Writer, v T) error { return json.NewEncoder(w).Encode(v) }

// unlessInterrupted makes Ctrl-C the ordinary end of --follow, even in the middle of a question.
func unlessInterrupted(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
