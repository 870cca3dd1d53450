package kube

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crucible-dev/crucible/internal/runner"
)

// recheck paces what no event announces: a wait that has grown too long.
const recheck = 2 * time.Second

// follow looks at the Job whenever it changes, until it has ended.
func (e *execution) follow(ctx, calls context.Context, out *transcript) (runner.Result, error) {
	tick := time.NewTicker(recheck)
	defer tick.Stop()
	s := sight{deadline: e.job.Deadline, patience: e.opts.Patience}
	done, deleted, since := ctx.Done(), false, time.Now()
	for {
		if err := e.look(calls, &s); err != nil {
			return runner.Result{}, err
		}
		if s.queued() {
			since = time.Now()
		}
		s.now = time.Now()
		s.waited = s.now.Sub(since)
		if started(s.pod) && !s.podGone {
			out.follow(calls, s.pod.Name)
		}
		if !deleted && (stopped(ctx) || s.stopping) {
			if err := e.stop(calls); err != nil {
				return runner.Result{}, err
			}
			done, deleted = nil, true
			continue
		}
		if result, err := s.verdict(); err != nil {
			return runner.Result{}, err
		} else if result != nil {
			return complete(calls, *result, s, out)
		}
		select {
		case <-e.wake:
		case <-tick.C:
		case <-done:
			if !stopped(ctx) {
				return runner.Result{}, ctx.Err()
			}
		case err := <-e.failed:
			return runner.Result{}, err
		}
	}
}

// look brings s up to date. A pod that has vanished stays in it as it was last seen.
func (e *execution) look(ctx context.Context, s *sight) (err error) {
	rec := e.record()
	s.stopping, s.claimed = rec.Stopping, rec.Pod != ""
	if s.job, err = e.current(ctx); err != nil {
		return err
	}
	p := e.pod(rec)
	if s.podGone = p == nil; p != nil {
		s.pod = p
	}
	if p == nil && s.job != nil && !s.queued() && s.waited >= recheck {
		s.refusal = e.refusal(ctx)
	}
	if started(p) && !s.claimed {
		// The state folder is younger than the Job.
		s.claimed = true
		return e.update(func(rec *record) error { rec.Pod = p.UID; return nil })
	}
	return nil
}

// current is our Job as it is now, or nil if it has been deleted.
func (e *execution) current(ctx context.Context) (*batchv1.Job, error) {
	if e.object == nil {
		return nil, nil
	}
	for _, job := range cached[*batchv1.Job](e.jobs, e.job.Name()) {
		if job.UID == e.object.UID {
			return job, nil
		}
	}
	// The informer may only be behind.
	job, err := e.live(ctx)
	if job == nil || job.UID != e.object.UID {
		return nil, err
	}
	return job, nil
}

// refusal is why Kubernetes would not create the Job's pod, if it has said.
func (e *execution) refusal(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	events, err := e.api.events.List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.uid=" + string(e.object.UID)})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}

// stop deletes the Job. Its pod gets SIGTERM, and hands back its output before it ends.
func (e *execution) stop(ctx context.Context) error {
	if err := e.update(func(rec *record) error { rec.Stopping = true; return nil }); err != nil {
		return err
	}
	return e.deleteObject(ctx)
}

// complete reads the rest of the log. An exit status counts only with the whole of it, since a judge's verdict is in both.
func complete(ctx context.Context, result runner.Result, s sight, out *transcript) (runner.Result, error) {
	if !started(s.pod) {
		return result, nil
	}
	if s.podGone || s.pod.DeletionTimestamp != nil || s.pod.Status.Reason != "" {
		// The kubelet is removing the container: only a stream that is already open has its last words.
		if out.drain(); result.Ending != runner.Exited {
			return result, nil
		}
	}
	err := out.catchUp(ctx, s.pod.Name)
	switch {
	case err == nil || result.Ending != runner.Exited:
		return result, nil
	case apierrors.IsNotFound(err) || errors.Is(err, errLogGone):
		return *lost("its pod was removed before its log had been read"), nil
	}
	return runner.Result{}, apiDown("read the log of pod "+s.pod.Name, err)
}

func started(p *corev1.Pod) bool {
	state := containerState(p, turnContainer)
	return state.Running != nil || state.Terminated != nil && state.Terminated.StartedAt.Unix() > 0
}
