package kube

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/pod"
)

// sight is all that is known of a Job at one moment. Judging it does no I/O.
type sight struct {
	job      *batchv1.Job // nil once deleted
	pod      *corev1.Pod  // nil until one is seen
	podGone  bool
	claimed  bool // a pod has been given the inputs
	stopping bool
	refusal  string // why Kubernetes would not create a pod

	now                        time.Time
	waited, patience, deadline time.Duration
}

// neverStarted says why a Job's program did not start, and the way out.
type neverStarted string

func (n neverStarted) Error() string { return string(n) }

func never(format string, args ...any) error {
	return neverStarted(inert.Head(inert.Line(fmt.Sprintf(format, args...)), 2000))
}

func lost(reason string) *runner.Result { return &runner.Result{Ending: runner.Lost, Reason: reason} }

// queued reports whether the Job waits for Kueue, which may take as long as it likes.
func (s sight) queued() bool { return s.job != nil && s.job.Spec.Suspend != nil && *s.job.Spec.Suspend }

// verdict returns how the Job ended, or why it cannot start, or neither while it is under way.
func (s sight) verdict() (*runner.Result, error) {
	switch {
	case s.stopping && (!s.claimed || s.over()):
		return &runner.Result{Ending: runner.Stopped}, nil
	case s.stopping:
		return nil, nil
	case started(s.pod):
		return s.ending(), nil
	case s.podGone && (s.claimed || s.job == nil), s.job != nil && s.podGone && jobFailure(s.job) != nil:
		return s.interruption(), nil
	case s.queued():
		return nil, nil
	// An eviction can erase the containers' statuses, so a pod that took its inputs may well have run.
	case !s.podGone && (s.pod.DeletionTimestamp != nil || podCondition(s.pod, corev1.DisruptionTarget) != nil || s.claimed && s.pod.Status.Reason == "Evicted"):
		if s.over() {
			return s.interruption(), nil
		}
		return nil, nil
	}
	return nil, s.obstacle()
}

// over reports whether nothing of the pod runs any more, or its node is past answering.
func (s sight) over() bool {
	if s.podGone || s.pod.Status.Phase == corev1.PodFailed || s.pod.Status.Phase == corev1.PodSucceeded {
		return true
	}
	// A deletion's timestamp is the end of its grace period.
	return s.pod.DeletionTimestamp != nil && s.now.After(s.pod.DeletionTimestamp.Add(stopGrace))
}

// ending judges a pod whose program has started.
func (s sight) ending() *runner.Result {
	end := containerState(s.pod, turnContainer).Terminated
	signalled := end == nil || end.ExitCode == pod.ExitKilled || end.ExitCode == pod.ExitTerminated
	switch {
	case end != nil && end.Reason == "OOMKilled" && end.ExitCode != 0:
		return &runner.Result{Ending: runner.Killed, Reason: "it ran out of memory: raise runner.resources.limits.memory"}
	case signalled && !s.over():
		// Who sent the signal is told only with the pod's last phase.
		return nil
	case signalled && (end == nil || s.disturbed()):
		return s.interruption()
	// The kubelet's times are in whole seconds.
	case end.ExitCode == pod.ExitTimedOut && end.FinishedAt.Sub(end.StartedAt.Time) > s.deadline-2*time.Second:
		return &runner.Result{Ending: runner.TimedOut}
	}
	return &runner.Result{Ending: runner.Exited, Exit: int(end.ExitCode)}
}

func (s sight) disturbed() bool {
	return s.podGone || s.pod.DeletionTimestamp != nil || s.pod.Status.Reason != "" || podCondition(s.pod, corev1.DisruptionTarget) != nil ||
		containerState(s.pod, turnContainer).Terminated.Reason == "ContainerStatusUnknown"
}

// interruption says who ended the pod.
func (s sight) interruption() *runner.Result {
	if c := podCondition(s.pod, corev1.DisruptionTarget); c != nil {
		return lost(fmt.Sprintf("its pod was evicted (%s: %s): if this recurs, raise runner.resources.requests or choose steadier nodes with runner.node_selector",
			c.Reason, inert.Line(c.Message)))
	}
	switch failure := jobFailure(s.job); {
	case s.pod != nil && s.pod.Status.Reason == "Evicted":
		// With no DisruptionTarget, the kubelet evicted it for passing a limit of its own.
		return &runner.Result{Ending: runner.Killed, Reason: fmt.Sprintf("it used too much disk (%s): raise runner.resources.limits.ephemeral-storage",
			inert.Line(s.pod.Status.Message))}
	case failure != nil && failure.Reason == batchv1.JobReasonDeadlineExceeded:
		return &runner.Result{Ending: runner.TimedOut}
	case s.queued():
		return lost("Kueue preempted it: if this recurs, raise the quota or the priority of runner.kueue_queue")
	case s.job == nil || s.job.DeletionTimestamp != nil:
		return lost("its Job was deleted: to end a turn for good, use `crucible stop`")
	}
	return lost("its pod was deleted, or its node went away: to end a turn for good, use `crucible stop`")
}

// obstacle says why the program will not start, or nil while it still may.
func (s sight) obstacle() error {
	if s.podGone {
		if s.refusal != "" {
			return never("Kubernetes would not create its pod (%s): check the namespace's quotas and admission rules against runner.resources", s.refusal)
		}
		if s.waited > s.patience {
			return never("it has had no pod for %s: see `kubectl get events`", s.patience)
		}
		return nil
	}
	for _, c := range slices.Concat(s.pod.Status.InitContainerStatuses, s.pod.Status.ContainerStatuses) {
		if err := containerObstacle(c); err != nil {
			return err
		}
	}
	scheduled := podCondition(s.pod, corev1.PodScheduled)
	switch {
	case s.pod.Status.Phase == corev1.PodFailed:
		return never("its node turned the pod away (%s: %s): check runner.resources", s.pod.Status.Reason, s.pod.Status.Message)
	case s.waited <= s.patience:
		return nil
	case scheduled == nil:
		return never("no node fits (%s): change runner.resources, runner.node_selector or runner.tolerations, or add a node", schedulerSays(s.pod))
	case s.waited <= 6*s.patience:
		// A toolchain image or a module cache can take long to arrive.
		return nil
	case !s.claimed && containerState(s.pod, prepareContainer).Running != nil:
		return never("its pod cannot reach the controller: check the rendered Service and NetworkPolicies")
	}
	return never("its pod has not started in %s: see `kubectl get events`", 6*s.patience)
}

func containerObstacle(c corev1.ContainerStatus) error {
	if w := c.State.Waiting; w != nil {
		switch w.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return never("cannot pull image %s (%s): correct its name in the profile, or set deploy.image_pull_secrets", c.Image, w.Message)
		case "CreateContainerConfigError", "CreateContainerError":
			return never("cannot create a container of image %s (%s): check the image", c.Image, w.Message)
		}
	}
	if t := c.State.Terminated; t != nil && t.ExitCode != 0 {
		return never("container %s of image %s failed (%s): check the image, and runner.resources", c.Name, c.Image, cmp.Or(t.Message, t.Reason))
	}
	return nil
}

func containerState(p *corev1.Pod, name string) corev1.ContainerState {
	if p != nil {
		for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			if c.Name == name {
				return c.State
			}
		}
	}
	return corev1.ContainerState{}
}

// podCondition returns a condition if it is true.
func podCondition(p *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	if p != nil {
		for i, c := range p.Status.Conditions {
			if c.Type == kind && c.Status == corev1.ConditionTrue {
				return &p.Status.Conditions[i]
			}
		}
	}
	return nil
}

func schedulerSays(p *corev1.Pod) string {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c.Message
		}
	}
	return "the scheduler has not answered"
}

func jobFailure(job *batchv1.Job) *batchv1.JobCondition {
	if job != nil {
		for i, c := range job.Status.Conditions {
			if (c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget) && c.Status == corev1.ConditionTrue {
				return &job.Status.Conditions[i]
			}
		}
	}
	return nil
}
