package kube

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// These are the states that one healthy node does not produce on demand.
func TestVerdict(t *testing.T) {
	const (
		scheduled = `conditions: [{type: PodScheduled, status: "True"}]`
		running   = `containerStatuses: [{name: turn, state: {running: {}}}]`
	)
	ended := func(status int, reason string) string {
		return fmt.Sprintf(`containerStatuses: [{name: turn, state: {terminated:
		  {exitCode: %d, reason: %s, startedAt: "2027-01-01T00:00:00Z", finishedAt: "2027-01-01T00:01:00Z"}}}]`, status, reason)
	}
	for name, tc := range map[string]struct {
		pod, job string
		waited   time.Duration
		claimed  bool
		want     string
	}{
		"a signal waits for its sender": {pod: `{status: {phase: Running, ` + ended(143, "Error") + `}}`, want: "under way"},
		"a status is taken at once":     {pod: `{status: {phase: Running, ` + ended(1, "Error") + `}}`, want: "exited 1"},
		"a finish before a deletion":    {pod: `{metadata: {deletionTimestamp: "2027-01-01T00:59:50Z"}, status: {` + ended(0, "Completed") + `}}`, want: "exited 0"},
		"node pressure": {
			pod: `{status: {phase: Failed, reason: Evicted, conditions: [{type: DisruptionTarget, status: "True", message: low on memory}], ` +
				ended(137, "Error") + `}}`, want: "lost 0 its pod was evicted (: low on memory)",
		},
		"a rebooted node":       {pod: `{status: {phase: Failed, ` + ended(137, "ContainerStatusUnknown") + `}}`, want: "its node went away"},
		"a node within grace":   {pod: `{metadata: {deletionTimestamp: "2027-01-01T00:59:50Z"}, status: {` + running + `}}`, want: "under way"},
		"a node past answering": {pod: `{metadata: {deletionTimestamp: "2027-01-01T00:30:00Z"}, status: {` + running + `}}`, want: "its node went away"},
		"Kubernetes' own deadline": {
			pod: `{metadata: {deletionTimestamp: "2027-01-01T00:59:50Z"}, status: {phase: Failed, ` + ended(137, "Error") + `}}`,
			job: `{status: {conditions: [{type: FailureTarget, status: "True", reason: DeadlineExceeded}]}}`, want: "timed-out",
		},
		"turned away by the node":              {pod: `{status: {phase: Failed, reason: OutOfcpu}}`, want: "never: its node turned the pod away (OutOfcpu"},
		"an eviction that erased its statuses": {pod: `{status: {phase: Failed, reason: Evicted}}`, claimed: true, want: "killed 0 it used too much disk"},
		"another architecture": {
			pod:  `{status: {containerStatuses: [{name: turn, state: {terminated: {exitCode: 128, message: exec format error}}}]}}`,
			want: "never: container turn of image failed (exec format error)",
		},
		"a slow pull":    {pod: `{status: {` + scheduled + `}}`, waited: 20 * time.Minute, want: "under way"},
		"a stalled pull": {pod: `{status: {` + scheduled + `}}`, waited: 40 * time.Minute, want: "never: its pod has not started in 30m"},
		"no way to the controller": {
			pod: `{status: {` + scheduled + `, initContainerStatuses: [{name: prepare, state: {running: {}}}]}}`, waited: 40 * time.Minute,
			want: "never: its pod cannot reach the controller",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sight{
				pod: &corev1.Pod{}, job: &batchv1.Job{}, now: time.Date(2027, 1, 1, 1, 0, 0, 0, time.UTC),
				claimed: tc.claimed, waited: tc.waited, patience: 5 * time.Minute, deadline: time.Hour,
			}
			require.NoError(t, yaml.UnmarshalStrict([]byte(tc.pod), s.pod))
			require.NoError(t, yaml.UnmarshalStrict([]byte(tc.job), s.job))
			got := "under way"
			if result, err := s.verdict(); err != nil {
				got = "never: " + err.Error()
			} else if result != nil {
				got = fmt.Sprintf("%s %d %s", result.Ending, result.Exit, result.Reason)
			}
			require.Contains(t, got, tc.want)
		})
	}
}
