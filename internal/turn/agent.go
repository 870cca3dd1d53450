package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/renameio/v2"

	"github.com/crucible-dev/crucible/internal/agent"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
)

// Deadline is how long an agent's turn may take.
func Deadline(spec domain.TurnSpec) time.Duration {
	switch spec.Kind {
	case domain.TurnGround:
		return spec.Deadlines.Ground.Std()
	case domain.TurnScope:
		return spec.Deadlines.Scope.Std()
	default:
		return spec.Deadlines.Run.Std()
	}
}

// overdue is the cause of a context that ended on one of the turn's own timers. It reads as what the agent did.
type overdue string

func (o overdue) Error() string { return string(o) }

// driver is a session that has an agent.
type driver struct {
	*session
	relay *relay
	late  overdue
}

func (s *session) agentTurn(ctx context.Context) error {
	relay, err := startRelay(os.Getenv(runner.EnvGateway))
	if err != nil {
		return err
	}
	defer relay.server.Close()
	limit := Deadline(*s.Turn)
	d := &driver{s, relay, overdue(fmt.Sprintf("ran out of its %s (deadlines.%s)", limit, s.Turn.Kind))}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, d.late)
	defer cancel()
	if s.Turn.Kind == domain.TurnRun {
		return d.iterate(ctx)
	}

	brief := agent.Brief{}
	if s.Turn.Kind == domain.TurnScope {
		if brief.Try, err = s.prepareTry(ctx); err != nil {
			return err
		}
	}
	attempt, err := d.ask(ctx, brief)
	if err != nil {
		return err
	}
	report := domain.TurnResult{Outcome: domain.OutcomeDone, Summary: attempt.account}
	if attempt.failure != "" {
		report.Outcome, report.Detail = domain.OutcomeFailed, attempt.failure
	}
	return s.report(report)
}

// attempt is one invocation of the agent.
type attempt struct {
	account string // what it says that it did
	failure string // empty if it ended well
}

// ask runs the agent once, with an empty CRUCIBLE_OUT.
func (d *driver) ask(ctx context.Context, brief agent.Brief) (attempt, error) {
	spec := *d.Turn
	brief.TurnSpec, brief.Out = spec, d.path(runner.OutDir, AgentDir)
	config := d.path("agent")
	prompt, err := agent.Prompt(brief)
	for _, dir := range []string{brief.Out, config} {
		err = errors.Join(err, runner.RemoveAll(dir), os.Mkdir(dir, 0o755))
	}
	if err != nil {
		return attempt{}, err
	}
	in := agent.Invoke(spec.Agent, agent.Setting{
		Gateway: d.relay.url, Token: domain.Secret(os.Getenv(string(EnvToken))), Config: config, Stall: spec.Deadlines.Stall.Std(),
	})
	last := &runner.Tail{Limit: judge.MaxOutput}
	log := &lockedWriter{w: io.MultiWriter(last, d.log)}
	transcript := agent.NewTranscript(spec.Agent.Kind, log)
	ctx, stop := d.untilStalled(ctx)
	defer stop()
	status, err := d.run(ctx, process{
		args: in.Args, stdin: prompt, stdout: io.MultiWriter(d.relay.pulse, transcript), stderr: io.MultiWriter(d.relay.pulse, log),
		env: append(in.Env, "CRUCIBLE_TURN="+string(spec.Kind), "CRUCIBLE_ISSUE="+spec.Key.String(), "CRUCIBLE_OUT="+brief.Out),
	})

	answer := transcript.Answer()
	summary, _ := ReadOutput(brief.Out, "summary.md", 1<<20)
	a := attempt{account: inert.Head(cmp.Or(string(summary), answer), agent.MaxAnswer)}
	var timer overdue
	switch {
	case errors.As(err, &timer):
		a.failure = "the agent " + timer.Error()
	case err != nil:
		return attempt{}, err
	case status != 0 && d.relay.refused.Load():
		a.failure = "the agent ran out of budget"
	case status != 0:
		a.failure = "the agent " + judge.ExitFailure(status) + judge.Quote(last.String())
	}
	return a, nil
}

// untilStalled ends the context when there has been neither output nor model traffic for deadlines.stall.
func (d *driver) untilStalled(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit := d.Turn.Deadlines.Stall
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-d.relay.pulse:
			case <-time.After(limit.Std()):
				cancel(overdue(fmt.Sprintf("was silent for %s (deadlines.stall)", limit)))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// report replaces the report in one step, so that a kill leaves the old one or the new.
func (s *session) report(r domain.TurnResult) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	out := s.path(runner.OutDir)
	return renameio.WriteFile(s.path(runner.OutDir, ReportFile), data, 0o644, renameio.WithTempDir(out))
}

// ReadOutput reads a file that a Job, now ended, left in dir. It refuses a link, a pipe and more than limit bytes.
func ReadOutput(dir, name string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	switch info, err := root.Lstat(name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s has more than %d bytes", name, limit)
	}
	return root.ReadFile(name)
}
