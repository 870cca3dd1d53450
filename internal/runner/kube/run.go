package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

// Run implements runner.Runner.
func (r *Runner) Run(ctx context.Context, job runner.Job, log io.Writer) (runner.Result, error) {
	return r.run(ctx, job, roleOf(job.Network), log)
}

func (r *Runner) run(ctx context.Context, job runner.Job, role workload.Role, log io.Writer) (runner.Result, error) {
	e := &execution{
		Runner: r, job: job, role: role, file: filepath.Join(r.turnDir(job.Turn), string(job.Step)+".json"),
		wake: make(chan struct{}, 1), failed: make(chan error, 1),
	}
	var err error
	if e.rec, err = loadRecord(e.file); err != nil {
		return runner.Result{}, err
	}
	if e.rec.Result != nil {
		_, err := log.Write(e.rec.Log)
		return *e.rec.Result, err
	}
	if job.Output != "" {
		if err := os.MkdirAll(job.Output, 0o755); err != nil {
			return runner.Result{}, err
		}
	}
	if !job.AdoptOnly && !e.rec.Tracked {
		if err := e.update(func(rec *record) error { rec.Tracked = true; return nil }); err != nil {
			return runner.Result{}, err
		}
	}

	// A stop is carried out in the cluster, so calls outlive it. A shutdown ends them.
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if !stopped(ctx) {
			cancel()
		}
	})()
	result, err := e.execute(ctx, calls, log)
	if err != nil && ctx.Err() != nil && !stopped(ctx) {
		err = ctx.Err()
	}
	return result, err
}

func stopped(ctx context.Context) bool { return errors.Is(context.Cause(ctx), domain.ErrStopped) }

func (e *execution) execute(ctx, calls context.Context, log io.Writer) (runner.Result, error) {
	if err := e.find(calls); err != nil {
		return runner.Result{}, err
	}
	if e.object == nil && e.rec.unexecuted() {
		if err := e.create(ctx, calls); err != nil && !stopped(ctx) {
			return runner.Result{}, err
		}
	}
	e.open()
	defer e.close()
	out := newTranscript(e.api, log)
	defer out.abandon()

	result, err := e.follow(ctx, calls, out)
	e.close()
	if never, ok := errors.AsType[neverStarted](err); ok {
		return runner.Result{}, e.withdraw(calls, never)
	}
	if err != nil {
		return runner.Result{}, err
	}
	return e.conclude(calls, result, out)
}

// find looks for a Job to adopt.
func (e *execution) find(ctx context.Context) error {
	job, err := e.live(ctx)
	if err != nil {
		return err
	}
	if job != nil && (job.Labels[workload.ControllerLabel] != e.name || job.Labels[turnLabel] != string(e.job.Turn)) {
		return fmt.Errorf("namespace %s has a Job named %s that this controller did not create, and will not touch", job.Namespace, job.Name)
	}
	e.object = job
	return e.awaitSync(ctx)
}

// live asks the API server, not the informer, for the Job of our name. It returns nil if there is none.
func (e *execution) live(ctx context.Context) (*batchv1.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	job, err := e.api.jobs.Get(ctx, e.job.Name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, apiDown("get Job "+e.job.Name(), err)
	}
	return job, nil
}

func (e *execution) create(ctx, calls context.Context) error {
	at, err := e.locate(ctx)
	if err != nil {
		return err
	}
	if e.role == workload.Agent || e.role == workload.Judge {
		if err := e.checkNetwork(ctx, e.job.Cluster, at); err != nil {
			return err
		}
	}
	spec, err := e.jobSpec(e.job, e.role, at)
	if err != nil {
		return err
	}
	calls, cancel := context.WithTimeout(calls, callTimeout)
	defer cancel()
	created, err := e.api.jobs.Create(calls, spec, metav1.CreateOptions{})
	if err != nil {
		return apiDown("create Job "+spec.Name, err)
	}
	e.object = created
	e.opts.Log.Info("created a Job", "job", created.Name, "kueue_queue", e.job.Cluster.KueueQueue)
	return nil
}

// withdraw removes a Job whose program never started, so that a later Run starts it afresh.
func (e *execution) withdraw(ctx context.Context, why neverStarted) error {
	if err := e.deleteObject(ctx); err != nil {
		return err
	}
	if err := (record{Tracked: true}).save(e.file); err != nil {
		return err
	}
	return down("Job %s could not start: %w", e.job.Name(), why)
}

// conclude stores the result, and only then lets the Job go.
func (e *execution) conclude(ctx context.Context, result runner.Result, out *transcript) (runner.Result, error) {
	if result.Ending == runner.Exited && e.rec.Refusal != "" {
		result = runner.Result{Ending: runner.Killed, Reason: e.rec.Refusal}
	}
	log, err := out.close()
	if err != nil {
		return runner.Result{}, fmt.Errorf("write the log of Job %s: %w", e.job.Name(), err)
	}
	if err := (record{Result: &result, Log: log}).save(e.file); err != nil {
		return runner.Result{}, fmt.Errorf("store the result of Job %s: %w", e.job.Name(), err)
	}
	if err := e.deleteObject(ctx); err != nil {
		e.opts.Log.Warn("an ended Job stays until its turn is removed", "error", err)
	}
	return result, nil
}

func (e *execution) deleteObject(ctx context.Context) error {
	if e.object == nil {
		return nil
	}
	return e.api.deleteJob(ctx, e.object)
}
