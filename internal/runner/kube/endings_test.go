//go:build e2e && cluster

package kube_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
)

const forever = "echo ready; sleep 3600"

func TestAnInterruptedJobSaysWhy(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		interrupt func(*rig, runner.Job)
		reason    string
	}{
		"Job deleted": {func(r *rig, job runner.Job) { r.Kubectl("delete", "job", job.Name()) }, "its Job was deleted"},
		"pod deleted": {func(r *rig, job runner.Job) { r.Kubectl("delete", "pod", r.podOf(job), "--wait=false") }, "its pod was deleted"},
		"pod forced":  {func(r *rig, job runner.Job) { r.Kubectl("delete", "pod", r.podOf(job), "--force") }, "its pod was deleted"},
		"evicted": {func(r *rig, job runner.Job) {
			eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, r.podOf(job))
			_, err := r.Try(strings.NewReader(eviction), "kubectl", "create", "-f", "-", "--raw",
				fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", r.Name, r.podOf(job)))
			require.NoError(r.tb, err)
		}, "evicted"},
		"preempted": {func(r *rig, job runner.Job) {
			r.Kubectl("patch", "job", job.Name(), "-p", `{"spec": {"suspend": true}}`)
		}, "Kueue preempted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			// Status 0 on SIGTERM must not pass for success.
			job := script("trap 'exit 0' TERM; echo ready; sleep 3600 & wait")
			c := r.running(job)
			tc.interrupt(r, job)
			requireEnded(t, c, runner.Lost, tc.reason)
			require.Equal(t, "ready\n", c.text())
			require.Empty(t, r.jobs())
		})
	}
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	job := script("sleep 1; x=$(head -c 400000000 /dev/zero | tr '\\0' x)")
	job.Cluster.Resources.Limits = map[string]string{"memory": "150Mi"}
	requireEnded(t, newRig(t).run(job), runner.Killed, "runner.resources.limits.memory")
}

func TestOutOfDisk(t *testing.T) {
	t.Parallel()
	job := script("head -c 200000000 /dev/zero >/tmp/big; sleep 3600")
	job.Cluster.Resources.Limits = map[string]string{"ephemeral-storage": "150Mi"}
	requireEnded(t, newRig(t).run(job), runner.Killed, "runner.resources.limits.ephemeral-storage")
}

func TestDeadlineIsNotTheProgramsToClaim(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	slow := script("trap '' TERM; " + forever)
	slow.Deadline = time.Second
	requireEnded(t, r.run(slow), runner.TimedOut, "")
	for _, status := range []int{124, 137, 143} {
		c := r.run(script(fmt.Sprint("exit ", status))).wait()
		require.NoError(t, c.err)
		require.Equal(t, runner.Result{Ending: runner.Exited, Exit: status}, c.result)
	}
}

func TestAJobThatCannotStartWaitsAndRunsOnceItCan(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spoil  func(*rig, *runner.Job)
		remedy string
	}{
		"no such image": {func(_ *rig, j *runner.Job) { j.Image = "127.0.0.1:1/absent:1" }, "cannot pull image 127.0.0.1:1/absent:1"},
		"no node fits":  {func(_ *rig, j *runner.Job) { j.Cluster.NodeSelector = map[string]string{"gpu": "yes"} }, "didn't match Pod's node affinity/selector"},
		"bad resources": {func(_ *rig, j *runner.Job) { j.Cluster.Resources.Limits = map[string]string{"memory": "4GB"} }, "runner.resources.limits.memory"},
		"over quota": {func(r *rig, j *runner.Job) {
			r.Apply("{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {memory: 500Mi}}]}}")
			j.Cluster.Resources.Limits = map[string]string{"memory": "1Gi"}
		}, "maximum memory usage per Container"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			good := script("echo ran")
			bad := good
			tc.spoil(r, &bad)
			if bad.Cluster.NodeSelector != nil {
				r.opts.Patience = 5 * time.Second
				r.start()
			}
			requireDown(t, r.run(bad), tc.remedy)
			require.Empty(t, r.jobs())

			r.opts.Patience = 0
			r.start()
			good.AdoptOnly = true // as a paid Job is, at its second try
			c := r.run(good)
			requireEnded(t, c, runner.Exited, "")
			require.Equal(t, "ran\n", c.text())
		})
	}
}

func TestAQueuedJobWaitsForAdmission(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := script("echo ran")
	job.Cluster.KueueQueue = "batch"
	c := r.run(job)
	r.Until("the Job", func() bool { return r.jobs() != "" })
	require.Equal(t, "true", r.Kubectl("get", "jobs", "-l", "kueue.x-k8s.io/queue-name=batch", "-o", "jsonpath={.items[0].spec.suspend}"))
	r.Kubectl("patch", "job", job.Name(), "-p", `{"spec": {"suspend": false}}`)
	requireEnded(t, c, runner.Exited, "")

	job.Step = "stopped"
	c = r.run(job)
	r.Until("the Job", func() bool { return r.jobs() != "" })
	c.cancel(domain.ErrStopped)
	requireEnded(t, c, runner.Stopped, "")
	require.Empty(t, r.jobs())
}

func TestTooMuchOutputIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := r.withOutput(script("echo small >out/a; head -c 30000000 /dev/zero >out/b"))
	requireEnded(t, r.run(job), runner.Killed, "more than the 1048576 bytes")
	left, err := os.ReadDir(job.Output)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestOthersJobsAreLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := script("true")
	r.Apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, labels: {crucible/controller: another, crucible/turn: %s}},
  spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: %s}]}}}}`, job.Name(), job.Turn, toolchainImage))
	_, err := r.runner.Load().Run(t.Context(), job, io.Discard)
	require.ErrorContains(t, err, "did not create")
	require.NoError(t, r.runner.Load().Remove(t.Context(), job.Turn))
	require.Equal(t, "job.batch/"+job.Name(), r.jobs())
}

// The node stamps each line, so short ones fill its file long before MaxLog.
func TestTheEndOfARotatedLogArrives(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := script("echo ready; seq 400000; until [ -e /tmp/go ]; do sleep 0.2; done; echo verdict")
	c := r.running(job)
	pod := r.podOf(job)
	r.Until("the node to rotate the log", func() bool {
		return r.Kubectl("logs", pod, "-c", "turn", "--limit-bytes=5") != "ready"
	})
	r.Kubectl("exec", pod, "-c", "turn", "--", "touch", "/tmp/go")
	requireEnded(t, c, runner.Exited, "")
	log := c.text()
	require.True(t, strings.HasPrefix(log, "ready\n1\n") && strings.HasSuffix(log, "\nverdict\n"), "%.200q ... %q", log, log[max(0, len(log)-400):])
}
