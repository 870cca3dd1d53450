package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/app"
	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner/local"
	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) demoCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Play the whole loop offline, on a small project",
		Long: `Play the whole loop offline, on a small project, with the real controller. GitHub is a stand-in, and the model
and the agent are scripted. It needs Go and git, no credential and no network, and leaves nothing behind.`,
		Example: "  crucible demo\n  crucible demo --listen :8080   # and keep the fleet page up afterwards",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "crucible-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			stage, err := demo.Open(dir, c.env)
			if err != nil {
				return err
			}
			defer stage.Close()
			return (&play{user: c, Stage: stage, Screen: screen.New(c.out, c.env), listen: listen}).run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "serve the fleet page at `ADDR`, and stay until interrupted")
	return cmd
}

// play is one performance of the demo.
type play struct {
	*demo.Stage
	*screen.Screen
	user   *cli
	listen string
	store  *state.Store
	told   int64 // the last event narrated
}

// cli is a command line on the stage. Nothing of the user's own setup reaches it.
func (p *play) cli() *cli {
	env := func(name string) string {
		if name == "CRUCIBLE_CONFIG" {
			return p.ConfigDir
		}
		return p.Env(name)
	}
	return &cli{out: p.user.out, errOut: p.user.errOut, env: env, config: p.ConfigDir, profile: "default", localRunner: local.Unsandboxed}
}

func (p *play) run(ctx context.Context) error {
	p.Heading("Crucible, on %s", demo.Repo)
	p.Say(0, screen.Plain, "The controller, its database, git and the judges are real. GitHub is a stand-in, the model and the agent are scripted, and no money is spent. The script is ours, so it runs without the sandbox that your agent would get.")
	opts, err := p.cli().appOptions(slog.LevelError)
	if err != nil {
		return err
	}
	opts.Listen = cmp.Or(p.listen, "127.0.0.1:0")
	daemon, err := app.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer daemon.Close()
	p.store = daemon.Store
	p.Say(0, screen.Plain, "The daemon is running. Its fleet page is at "+daemon.Web.URL())

	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- daemon.Run(ctx)
	}()
	for _, scene := range []func(context.Context) error{p.changeBudget, p.approve, p.finish} {
		if err = scene(ctx); err != nil {
			break
		}
	}
	if err = errors.Join(err, p.Flush()); err == nil && p.listen != "" {
		fmt.Fprintf(p.user.errOut, "\nThe fleet page stays at %s until you interrupt.\n", daemon.Web.URL())
		<-ctx.Done()
	}
	stop()
	return errors.Join(err, <-stopped)
}

// typed shows a command being run.
func (p *play) typed(ctx context.Context, args ...string) error {
	p.Gap()
	p.Say(0, screen.Cyan, "$ crucible "+strings.Join(args, " "))
	if err := p.Flush(); err != nil || p.cli().execute(ctx, args) == exitOK {
		return err
	}
	return errReported
}

func (p *play) changeBudget(ctx context.Context) error {
	p.Heading("1. The profile allows $0 a day, so nothing starts")
	if err := errors.Join(p.typed(ctx, "triage"), p.typed(ctx, "plan")); err != nil {
		return err
	}
	p.Heading("2. A maintainer edits daily_usd to 30, and previews the change")
	if err := errors.Join(p.SetBudget(30), p.typed(ctx, "plan")); err != nil {
		return err
	}
	p.Heading("3. The commit takes force, with no restart")
	if err := errors.Join(p.Commit("Allow $30 a day"), p.narrateUntilRest(ctx)); err != nil {
		return err
	}
	rendered, err := p.Rendered()
	p.Gap()
	p.Say(0, screen.Plain, "The daemon has committed its manifests for Flux or Argo CD, once: a budget is not in them.")
	p.Verbatim(rendered)
	return err
}

func (p *play) approve(ctx context.Context) error {
	p.Heading("4. No run starts until a person approves its judge")
	issues, err := p.issues()
	if err != nil {
		return err
	}
	shown := false
	for _, is := range issues {
		if is.Status != reconcile.AwaitingApproval {
			continue
		}
		yes := true
		if !shown {
			if err := errors.Join(p.Flush(), printOffer(p.user.out, p.store, is)); err != nil {
				return err
			}
			if p.Gap(); isTerminal(p.user.in) {
				if yes, err = confirm(ctx, p.user.in, p.user.out, "Approve this pack?"); err != nil {
					return err
				}
			}
		}
		offer := p.Hub.Thread(is.Pack.Offer.Key)
		if shown || !isTerminal(p.user.in) {
			p.Say(0, screen.Plain, fmt.Sprintf("Playing the maintainer, the demo approves the pack for #%d.", is.Key.Number))
		}
		if shown = true; !yes {
			offer.Close()
		} else if _, err := offer.Review(fakehub.Maintainer, fakehub.Approve, ""); err != nil {
			return err
		}
	}
	p.Heading("5. Agents run against the frozen judges; the one on #6 is scripted to cheat")
	return p.narrateUntilRest(ctx, reconcile.AwaitingApproval)
}

func (p *play) finish(ctx context.Context) error {
	p.Heading("6. Where everything stands")
	if err := p.typed(ctx, "ls"); err != nil {
		return err
	}
	issues, err := p.issues()
	if err != nil {
		return err
	}
	for _, is := range issues {
		if is.Fix == nil {
			continue
		}
		diff, err := p.Hub.Repo(demo.Repo).Git("diff", string(is.Fix.Root), string(is.Fix.Head))
		if err != nil {
			return err
		}
		p.Heading("Draft pull request #%d, for #%d: %s", is.Fix.Key.Number, is.Key.Number, is.Upstream.Title)
		p.Diff(diff)
	}
	ledger, err := state.Query(p.store, func(r state.Reader) (reconcile.Ledger, error) { return r.Ledger(time.Now()) })
	p.Heading("The bill")
	p.Say(0, screen.Plain, fmt.Sprintf("The ledger has %s for today. The stand-in provider, counting by itself, bills %s for %d calls.", ledger.Spent, p.Model.Bill(), p.Model.Count()))
	p.Say(0, screen.Plain, "Next, on a repository of yours: crucible init OWNER/REPO")
	return err
}

func (p *play) issues() (issues []*reconcile.Issue, err error) {
	err = p.store.View(func(r state.Reader) error {
		numbers, err := r.OpenNumbers(demo.Repo)
		for _, number := range numbers {
			is, issueErr := r.Issue(domain.Key{Repo: demo.Repo, Number: number})
			issues, err = append(issues, is), errors.Join(err, issueErr)
		}
		return err
	})
	return issues, err
}

// narrateUntilRest tells the events until only a person could move anything, and no issue has one of the passing statuses.
func (p *play) narrateUntilRest(ctx context.Context, passing ...reconcile.Status) error {
	for {
		next := p.store.NextEvent()
		issues, issuesErr := p.issues()
		events, eventsErr := state.Query(p.store, func(r state.Reader) ([]state.Event, error) { return r.Events(state.EventFilter{After: p.told}) })
		if err := errors.Join(issuesErr, eventsErr); err != nil {
			return err
		}
		for _, e := range events {
			if p.told = e.Seq; e.Kind == reconcile.EventFailure || e.Kind == reconcile.EventHold || e.Kind == reconcile.EventRejected {
				return fmt.Errorf("the demo has left its script: %s %s", e.Key, e.Detail)
			}
			p.tell(e)
		}
		moving := slices.ContainsFunc(issues, func(is *reconcile.Issue) bool {
			return slices.Contains(passing, is.Status) || is.Stage() == reconcile.StageWorking || is.Stage().Admits() && is.Tier() != domain.T3
		})
		if err := p.Flush(); err != nil || !moving {
			return err
		}
		select {
		case <-next:
		case <-ctx.Done():
			return errors.New("interrupted")
		}
	}
}

func (p *play) tell(e state.Event) {
	style, text := screen.Plain, e.Detail
	switch {
	case e.To == reconcile.Parked:
		style, text = screen.Yellow, "parked: "+e.Detail
	case e.To == reconcile.Scoped:
		text = "its judge is written, and passed the selftest"
	case e.To == reconcile.AwaitingApproval:
		style, text = screen.Bold, "awaits approval"
	case e.To == reconcile.PROpen:
		style, text = screen.Green, "verified in a fresh checkout; its draft pull request is open"
	case e.Kind == reconcile.EventTurnStart && e.Turn.Kind() == domain.TurnRun:
	case e.Kind != reconcile.EventVerdict:
		return
	}
	p.Say(2, style, fmt.Sprintf("#%d %s", e.Key.Number, text))
}
