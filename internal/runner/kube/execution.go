package kube

import (
	"errors"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

// execution is one call of Run, shared with the handler that serves the Job's pod.
type execution struct {
	*Runner
	job    runner.Job
	role   workload.Role
	object *batchv1.Job // as created or found; nil if it was gone
	file   string       // holds rec
	wake   chan struct{}
	failed chan error // the handler's reason to give up

	receiving sync.Mutex // one upload at a time, so that MaxOutput bounds the disk

	state  sync.Mutex
	rec    record
	closed bool // the handler may change nothing more
}

var errClosed = errors.New("the Job is not being run at the moment")

func (r *Runner) lookup(name string) *execution {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.active[name]
}

// open lets the informers and the handler find e.
func (e *execution) open() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.active[e.job.Name()] = e
}

// close ends the handler's part: once it returns, neither the record nor the Output changes under Run's caller.
func (e *execution) close() {
	e.mu.Lock()
	delete(e.active, e.job.Name())
	e.mu.Unlock()
	e.state.Lock()
	defer e.state.Unlock()
	e.closed = true
}

func (e *execution) record() record {
	e.state.Lock()
	defer e.state.Unlock()
	return e.rec
}

// update changes the record, durably or not at all.
func (e *execution) update(change func(*record) error) error {
	e.state.Lock()
	defer e.state.Unlock()
	if e.closed {
		return errClosed
	}
	rec := e.rec
	if err := change(&rec); err != nil {
		return err
	}
	if err := rec.save(e.file); err != nil {
		return err
	}
	e.rec = rec
	return nil
}

// pod is the pod that holds the inputs or, until one does, the Job's newest. It is nil if there is none.
func (e *execution) pod(rec record) (found *corev1.Pod) {
	for _, p := range cached[*corev1.Pod](e.pods, e.job.Name()) {
		if p.UID == rec.Pod {
			return p
		}
		if rec.Pod == "" && e.object != nil && metav1.IsControlledBy(p, e.object) &&
			(found == nil || found.CreationTimestamp.Before(&p.CreationTimestamp)) {
			found = p
		}
	}
	return found
}
