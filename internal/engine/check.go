package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/crucible-dev/crucible/internal/agent"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

// CheckRepo tries, with no model call and nothing cached, what a repository's turns depend on: that Jobs run,
// that git and the agent's program start in them, and that setup and test pass on the default branch.
// It needs no name, kind or key in spec, and is safe beside a running controller.
func (e *Engine) CheckRepo(ctx context.Context, spec domain.TurnSpec) (err error) {
	spec.Name, spec.Key.Repo, spec.Review = domain.TurnName("check-"+strings.ToLower(rand.Text()[:12])), spec.Repo.Name, nil
	if spec.Base, err = e.opts.Mirror.Head(ctx, spec.Repo.Name); err != nil {
		return err
	}
	// An engine of its own shares no setup with the controller's, whose sweep of stray turns cannot see it either.
	opts := e.opts
	opts.Dir = filepath.Join(opts.Dir, "checks", string(spec.Name))
	t := &task{Engine: New(opts), spec: spec, dir: turnDir(opts.Dir, spec.Name), log: io.Discard}
	if t.jobs, err = opts.Runner(spec); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, t.jobs.Remove(context.WithoutCancel(ctx), spec.Name), runner.RemoveAll(opts.Dir))
	}()

	if err := t.starts(ctx, "git", "install git on the controller's PATH, or on Kubernetes in the runner's image"); err != nil {
		return err
	}
	if err := t.requireAgent(ctx); err != nil {
		return err
	}
	w, err := t.workshop(ctx)
	if err == nil {
		defer w.close()
		err = w.requireGreen(ctx)
	}
	var failure *ending
	switch {
	case !errors.As(err, &failure):
		return err
	case failure.Outcome == domain.OutcomeBaseRed:
		return fmt.Errorf("%w\nTests have no network: fetch what they need in repos[].setup, name a toolchain that is not on the PATH in sandbox.mounts, "+
			"or narrow repos[].test to the tests that pass offline", err)
	case failure.Outcome == domain.OutcomeSetupFailed:
		return fmt.Errorf("%w\nSetup has the network, an empty HOME and read-only system folders: install into the checkout or HOME, "+
			"pass credentials through repos[].setup_secrets, and name a toolchain that is not on the PATH in sandbox.mounts", err)
	}
	return err
}

// requireAgent tries the agent's program, until it has started once with a toolchain. A missing
// one is no issue's failure, and only a Job in which no agent acts can be believed about that.
func (t *task) requireAgent(ctx context.Context) error {
	for _, program := range agent.Programs(t.spec.Agent) {
		tried := toolchainProgram{t.spec.Recipe, program}
		if _, works := t.working.Load(tried); works {
			continue
		}
		if err := t.starts(ctx, program, agent.Remedy(t.spec.Agent)); err != nil {
			return err
		}
		t.working.Store(tried, true)
	}
	return nil
}

type toolchainProgram struct {
	recipe  domain.Digest
	program string
}

func (t *task) starts(ctx context.Context, program, remedy string) error {
	limit := t.spec.Deadlines.Judge
	job := runner.Job{Step: runner.Step(program), Network: runner.None, Deadline: limit.Std(), Programs: agent.Programs(t.spec.Agent)}
	e, err := t.shell(ctx, job, turn.Task{Shell: program + " --version"}, judge.Late(limit))
	if err == nil && e.Failure != "" {
		return &domain.WaitError{Obstacle: domain.RunnerDown, Err: fmt.Errorf("%s does not start in the sandbox: %s. It %s", program, remedy, e.Explain())}
	}
	return err
}
