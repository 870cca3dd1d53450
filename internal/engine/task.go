package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

// task is one call of Run. After a restart it takes the same steps under the same names, and the runner
// answers for those that have been taken already.
type task struct {
	*Engine
	spec domain.TurnSpec
	dir  string
	jobs runner.Runner
	log  io.Writer
}

// ending is a turn's result, travelling up from the step that decided it.
type ending struct{ domain.TurnResult }

func (e *ending) Error() string { return e.Detail }

func end(outcome domain.Outcome, format string, args ...any) *ending {
	return &ending{domain.TurnResult{Outcome: outcome, Detail: prose(fmt.Sprintf(format, args...))}}
}

func reject(why domain.Rejection, format string, args ...any) *ending {
	e := end(domain.OutcomeRejected, format, args...)
	e.Rejection = why
	return e
}

// prose makes an agent's text inert, and bounds it.
func prose(s string) string { return inert.Head(inert.Text(strings.TrimSpace(s)), 2*judge.MaxOutput) }

func (t *task) path(parts ...string) string {
	return filepath.Join(append([]string{t.dir}, parts...)...)
}

func (t *task) say(format string, args ...any) { fmt.Fprintf(t.log, "== "+format+"\n", args...) }

func (t *task) carryOut(ctx context.Context) (result domain.TurnResult, err error) {
	stage, known := map[domain.TurnKind]func(context.Context) (domain.TurnResult, error){
		domain.TurnGround: t.ground, domain.TurnScope: t.scope, domain.TurnSelftest: t.selftest, domain.TurnRun: t.run, domain.TurnVerify: t.verify,
	}[t.spec.Kind]
	if !known {
		return result, errors.New("the engine runs no turn of this kind")
	}
	resumed := t.Started(t.spec.Name)
	if err := t.begin(ctx); err != nil {
		return result, err
	}
	log, err := openLog(t.path(logFile))
	if err != nil {
		return result, err
	}
	defer log.Close()
	if t.log = log; resumed {
		t.say("taken up after a restart: the log starts over, with the output of the Jobs that it adopts")
	}
	t.say("%s %s at %s", t.spec.Kind, t.spec.Key, t.spec.Base.Short())
	result, err = stage(ctx)
	var early *ending
	if errors.As(err, &early) {
		result, err = early.TurnResult, nil
	}
	if err == nil {
		t.say("%s", strings.TrimSuffix(fmt.Sprintf("%s: %s", result.Outcome, result.Detail), ": "))
	}
	return result, err
}

// begin fixes the spec and the base, or reads back those that were fixed before.
func (t *task) begin(ctx context.Context) error {
	var first domain.TurnSpec
	resumed, err := load(t.path(specFile), &first)
	switch repo := t.spec.Key.Repo; {
	case err != nil:
	case resumed:
		first.Token = t.spec.Token
		t.spec = first
	case t.spec.Pack == nil && t.spec.Kind != domain.TurnGround && t.spec.Kind != domain.TurnScope:
		err = errors.New("the turn has no pack")
	case t.spec.Base != "":
	case t.spec.Review != nil:
		t.spec.Base, err = t.opts.Mirror.Fetch(ctx, repo, t.spec.Review.From, t.spec.Review.Branch)
	default:
		t.spec.Base, err = t.opts.Mirror.Head(ctx, repo)
	}
	if err != nil {
		return err
	}
	if t.jobs, err = t.opts.Runner(t.spec); err != nil || resumed {
		return err
	}
	return save(t.path(specFile), t.spec)
}

// root is the default-branch commit that the turn's work stands on. Only such a commit is ever set up.
func (t *task) root() domain.Commit {
	if t.spec.Review != nil {
		return t.spec.Review.Root
	}
	return t.spec.Base
}

// checkout returns a layer that holds a commit. Jobs get copies of it, so it serves all of the turn's.
func (t *task) checkout(ctx context.Context, commit domain.Commit) (string, error) {
	layer := t.path(workDir, string(commit))
	if _, err := os.Stat(layer); err == nil {
		return layer, nil
	}
	partial := layer + ".partial"
	if err := runner.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := t.opts.Mirror.Checkout(ctx, t.spec.Key.Repo, commit, filepath.Join(partial, runner.RepoDir)); err != nil {
		return "", err
	}
	return layer, os.Rename(partial, layer)
}

// job fills in what all of a turn's Jobs share.
func (t *task) job(job runner.Job, inside turn.Task) (runner.Job, error) {
	job.Turn, job.Cluster, job.Sandbox = t.spec.Name, t.spec.Runner, t.spec.Sandbox
	job.Image = cmp.Or(t.spec.Repo.Image, t.spec.Runner.Image)
	inside.Env = t.spec.Repo.Env
	var err error
	job.Spec, err = json.Marshal(inside)
	return job, err
}

// attempts is how often a Job that costs no money is started before its loss ends the turn.
const attempts = 3

// shell runs a command in a Job of its own, and reads the outcome from outside. late is its Failure at the deadline.
func (t *task) shell(ctx context.Context, job runner.Job, inside turn.Task, late string) (judge.Execution, error) {
	job, err := t.job(job, inside)
	if err != nil {
		return judge.Execution{}, err
	}
	first := job.Step
	for n := 1; ; n++ {
		if err := ctx.Err(); err != nil {
			return judge.Execution{}, err
		}
		t.say("%s: %s", job.Step, inside.Shell)
		var output strings.Builder
		result, err := t.watch(ctx, job, &output)
		e := judge.Execution{Output: output.String()}
		switch {
		case err != nil:
			return e, err
		case result.Ending == runner.Stopped:
			return e, end(domain.OutcomeStopped, "")
		case result.Ending == runner.Lost && n == attempts:
			return e, end(domain.OutcomeInterrupted, "the Job %s was lost %d times: %s", first, n, result.Reason)
		case result.Ending == runner.Lost:
			job.Step = runner.Step(fmt.Sprintf("%s-r%d", first, n+1))
			if job.Output != "" {
				if err := runner.RemoveAll(job.Output); err != nil {
					return e, err
				}
			}
			continue
		case result.Ending == runner.TimedOut:
			e.Failure = late
		case result.Ending == runner.Killed:
			e.Failure = "was killed: " + result.Reason
		case result.Exit == turn.ExitBroken:
			return e, end(domain.OutcomeFailed, "the Job %s could not do its work%s", first, judge.Quote(e.Output))
		default:
			e.Failure = judge.ExitFailure(result.Exit)
		}
		return e, nil
	}
}

// watch runs a Job, and copies its log, with its secrets masked, to the turn's log and to output.
func (t *task) watch(ctx context.Context, job runner.Job, output io.Writer) (runner.Result, error) {
	log := maskOf(job).Writer(io.MultiWriter(output, t.log))
	result, err := t.jobs.Run(ctx, job, log)
	return result, errors.Join(err, log.Close())
}

func maskOf(job runner.Job) turn.Mask {
	var secrets []domain.Secret
	for _, secret := range job.Secrets {
		secrets = append(secrets, secret)
	}
	return turn.NewMask(secrets...)
}
