package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

// The parts of a setup's folder. Each appears in one rename and never changes after that, so Jobs share them.
const (
	leavingsDir  = "leavings" // what repos[].setup left
	cacheDir     = "cache"    // the build cache that a green repos[].test left
	baselineFile = "baseline.json"
)

const (
	maxLeavings = 20 << 30
	// A red test may be the machine's fault, and fixing that changes neither commit nor recipe.
	redFor = time.Hour
)

// workshop is a default-branch commit that has been set up, held against pruning until close.
type workshop struct {
	*task
	folder string
	close  func()
}

func (t *task) workshop(ctx context.Context) (*workshop, error) {
	repo := strings.ReplaceAll(string(t.spec.Key.Repo), "/", "+")
	folder := filepath.Join(t.opts.Dir, "setup", repo, string(t.root())+"-"+t.spec.Recipe.Short())
	w := &workshop{task: t, folder: folder, close: t.setups.join(folder, nil)}
	if err := w.alone(ctx, w.setUp); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// alone keeps other turns out of the folder while do runs, so that they wait for its work and do not repeat it.
func (w *workshop) alone(ctx context.Context, do func(context.Context) error) error {
	unlock, err := w.setups.lock(ctx, w.folder)
	if err != nil {
		return err
	}
	defer unlock()
	return do(ctx)
}

func (w *workshop) has(part string) bool {
	_, err := os.Stat(filepath.Join(w.folder, part))
	return err == nil
}

// layers are the inputs of a Job on a commit. The checkout is on top, so what git tracks is always the commit's.
func (w *workshop) layers(ctx context.Context, commit domain.Commit) ([]string, error) {
	var layers []string
	for _, part := range []string{leavingsDir, cacheDir} {
		if w.has(part) {
			layers = append(layers, filepath.Join(w.folder, part))
		}
	}
	checkout, err := w.checkout(ctx, commit)
	return append(layers, checkout), err
}

func (w *workshop) setUp(ctx context.Context) error {
	if w.spec.Repo.Setup != "" && !w.has(leavingsDir) {
		if err := w.runSetup(ctx); err != nil {
			return err
		}
	}
	now := time.Now()
	if err := errors.Join(os.MkdirAll(w.folder, 0o700), os.Chtimes(w.folder, now, now)); err != nil {
		return err
	}
	w.prune()
	return nil
}

func (w *workshop) runSetup(ctx context.Context) error {
	repo := w.spec.Repo
	checkout, err := w.checkout(ctx, w.root())
	if err != nil {
		return err
	}
	job := runner.Job{
		Step: "setup", Layers: []string{checkout}, Network: runner.Open, Deadline: w.spec.Deadlines.Setup.Std(),
		Secrets: map[domain.EnvName]domain.Secret{}, Output: w.path(workDir, leavingsDir), MaxOutput: maxLeavings,
	}
	for _, name := range repo.SetupSecrets {
		if job.Secrets[name] = w.opts.Env.Secret(name); job.Secrets[name] == "" {
			return end(domain.OutcomeSetupFailed, "repos[].setup_secrets names %s, which is not set: give it to the controller, or take it off the list", name)
		}
	}
	inside := turn.Task{Shell: repo.Setup, Secrets: repo.SetupSecrets, Keep: turn.KeepLeavings}
	e, err := w.shell(ctx, job, inside, fmt.Sprintf("did not end within %s (deadlines.setup)", w.spec.Deadlines.Setup))
	if err != nil {
		return err
	}
	defer func() { _ = runner.RemoveAll(job.Output) }() // it may hold secrets; Remove tries again, and reports
	if e.Failure != "" {
		return end(domain.OutcomeSetupFailed, "at %s, repos[].setup %s", w.root().Short(), e.Explain())
	}
	if err := w.scrub(job); err != nil {
		return err
	}
	return w.keep(job.Output, leavingsDir)
}

// keep moves a Job's output into the setup's folder. A layer is laid over the next Job's root, so it may
// hold the two real folders that belong there and nothing else.
func (w *workshop) keep(output, part string) error {
	entries, err := os.ReadDir(output)
	if errors.Is(err, os.ErrNotExist) {
		return end(domain.OutcomeInterrupted, "what the setup left is gone")
	}
	for _, entry := range entries {
		if !entry.IsDir() || !slices.Contains([]string{runner.RepoDir, runner.HomeDir}, entry.Name()) {
			err = errors.Join(err, runner.RemoveAll(filepath.Join(output, entry.Name())))
		}
	}
	if err := errors.Join(err, os.MkdirAll(w.folder, 0o700)); err != nil {
		return err
	}
	return os.Rename(output, filepath.Join(w.folder, part))
}

// baseline is how repos[].test fared on the untouched commit.
type baseline struct {
	Failure string    `json:"failure,omitempty"`
	At      time.Time `json:"at"`
}

// requireGreen ends the turn if repos[].test fails without any change.
func (w *workshop) requireGreen(ctx context.Context) error {
	if w.spec.Repo.Test == "" {
		return nil
	}
	return w.alone(ctx, func(ctx context.Context) error {
		var b baseline
		file := filepath.Join(w.folder, baselineFile)
		found, err := load(file, &b)
		if err == nil && (!found || b.Failure != "" && time.Since(b.At) > redFor) {
			if b, err = w.runBaseline(ctx); err == nil {
				err = save(file, b)
			}
		}
		if err == nil && b.Failure != "" {
			return end(domain.OutcomeBaseRed, "at %s and without any change, %s", w.root().Short(), b.Failure)
		}
		return err
	})
}

func (w *workshop) runBaseline(ctx context.Context) (baseline, error) {
	layers, err := w.layers(ctx, w.root())
	if err != nil {
		return baseline{}, err
	}
	job := runner.Job{Layers: layers, Network: runner.None, Deadline: w.spec.Deadlines.Judge.Std(), MaxOutput: maxLeavings}
	e, err := judge.Twice(func(n int) (judge.Execution, error) {
		job.Step = step("baseline", n)
		job.Output = w.path(workDir, string(job.Step))
		return w.shell(ctx, job, turn.Task{Shell: w.spec.Repo.Test, Keep: turn.KeepCache}, judge.Late(w.spec.Deadlines.Judge))
	})
	if err == nil && e.Failure == "" && !w.has(cacheDir) {
		err = w.keep(job.Output, cacheDir)
	}
	return baseline{Failure: e.Regression(), At: time.Now()}, err
}

func step(name string, n int) runner.Step { return runner.Step(fmt.Sprintf("%s-%d", name, n)) }
