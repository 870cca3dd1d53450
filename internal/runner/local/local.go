// Package local runs Jobs on the controller's machine, under bubblewrap. They die with the controller.
package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/crucible-dev/crucible/internal/disk"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
)

// Options configure a Runner.
type Options struct {
	Dir     string       // the state folder: no Job sees it, and the runner keeps its files in Dir/jobs
	Gateway http.Handler // served to each Job whose network is runner.Gateway, while it runs
	Self    string       // our executable
	Env     domain.Env   // PATH and HOME, which say where the toolchain is
}

// Runner is a runner.Runner. It holds nothing open between Jobs.
type Runner struct {
	opts    Options
	prepare func(job runner.Job, scratch string) (*launch, error)

	mu      sync.Mutex
	running map[*active]domain.TurnName
}

type active struct {
	stop context.CancelCauseFunc
	done chan struct{}
}

// New returns the runner that sandboxes every Job.
func New(opts Options) *Runner {
	r := newRunner(opts)
	r.prepare = (&bubblewrap{opts: r.opts}).prepare
	return r
}

func newRunner(opts Options) *Runner {
	// Abs fails only without a working directory, and then so does every use of the relative path.
	if dir, err := filepath.Abs(opts.Dir); err == nil {
		opts.Dir = dir
	}
	if self, err := filepath.Abs(opts.Self); err == nil {
		opts.Self = self
	}
	return &Runner{opts: opts, running: map[*active]domain.TurnName{}}
}

func (r *Runner) turnDir(turn domain.TurnName) string {
	return filepath.Join(r.opts.Dir, "jobs", string(turn))
}

// Run implements runner.Runner. A Job's folder is the record that it was started.
func (r *Runner) Run(ctx context.Context, job runner.Job, log io.Writer) (runner.Result, error) {
	dir := filepath.Join(r.turnDir(job.Turn), string(job.Step))
	if _, err := os.Stat(dir); err == nil || job.AdoptOnly {
		return replay(dir, log)
	}
	ctx, release := r.track(ctx, job.Turn)
	defer release()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return runner.Result{}, err
	}
	scratch := filepath.Join(dir, "scratch")
	defer func() { _ = runner.RemoveAll(scratch) }() // Remove tries again, and reports
	result, err := r.execute(ctx, job, dir, scratch, log)
	if err != nil {
		if ctx.Err() == nil {
			_ = runner.RemoveAll(dir) // it never started, so it may start later
		}
		return runner.Result{}, err
	}
	record, err := json.Marshal(result)
	if err != nil {
		return runner.Result{}, err
	}
	// Without its record the Job reads as lost after a restart. Until then, its result is as good as any.
	_ = renameio.WriteFile(filepath.Join(dir, "result.json"), record, 0o600)
	return result, nil
}

func (r *Runner) execute(ctx context.Context, job runner.Job, dir, scratch string, log io.Writer) (runner.Result, error) {
	if job.Output != "" {
		if err := os.MkdirAll(job.Output, 0o755); err != nil {
			return runner.Result{}, err
		}
	}
	l, err := r.prepare(job, scratch)
	if err != nil {
		return runner.Result{}, err
	}
	if l.gateway != nil {
		server := &http.Server{Handler: r.opts.Gateway}
		go func() { _ = server.Serve(l.gateway) }()
		defer server.Close()
	}
	kept, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return runner.Result{}, err
	}
	defer kept.Close()
	out := runner.Bound(io.MultiWriter(kept, log), runner.MaxLog)
	result, err := l.run(ctx, job, out)
	if err == nil && job.Network != runner.Gateway {
		// On a full disk a judge's word is worth nothing. This is asked before the Job's own files make room.
		err = disk.Check(dir)
	}
	return result, errors.Join(err, out.Close())
}

// replay answers for a Job that was started before. With no result on record, it died with its controller.
func replay(dir string, log io.Writer) (runner.Result, error) {
	if kept, err := os.Open(filepath.Join(dir, "log")); err == nil {
		defer kept.Close()
		if _, err := io.Copy(log, kept); err != nil {
			return runner.Result{}, err
		}
	}
	record, err := os.ReadFile(filepath.Join(dir, "result.json"))
	if errors.Is(err, os.ErrNotExist) {
		return runner.Result{Ending: runner.Lost, Reason: "the controller stopped while it ran"}, nil
	}
	var result runner.Result
	if err == nil {
		err = json.Unmarshal(record, &result)
	}
	return result, err
}

func (r *Runner) track(ctx context.Context, turn domain.TurnName) (context.Context, func()) {
	ctx, stop := context.WithCancelCause(ctx)
	a := &active{stop, make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[a] = turn
	return ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.running, a)
		stop(nil)
		close(a.done)
	}
}

// Remove implements runner.Runner.
func (r *Runner) Remove(ctx context.Context, turn domain.TurnName) error {
	var stopped []*active
	r.mu.Lock()
	for a, of := range r.running {
		if of == turn {
			a.stop(domain.ErrStopped)
			stopped = append(stopped, a)
		}
	}
	r.mu.Unlock()
	for _, a := range stopped {
		select {
		case <-a.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := runner.RemoveAll(r.turnDir(turn)); err != nil {
		return fmt.Errorf("remove the Jobs of %s: %w", turn, err)
	}
	return nil
}
