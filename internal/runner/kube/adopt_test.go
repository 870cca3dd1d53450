//go:build e2e && cluster

package kube_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
)

// abandon starts a Job and shuts the controller down under it.
func (r *rig) abandon(job runner.Job) {
	c := r.running(job)
	c.cancel(errors.New("shutting down"))
	require.ErrorIs(r.tb, c.wait().err, context.Canceled)
	r.shutDown()
}

func TestWorkFinishedWhileTheControllerIsAwayIsKept(t *testing.T) {
	t.Parallel()
	for name, loseState := range map[string]bool{"same state": false, "state restored without the record": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			job := r.withOutput(script("echo ready; until [ -e /tmp/go ]; do sleep 0.1; done; hostname >out/pod; echo done; exit 7"))
			r.abandon(job)
			pod := r.podOf(job)
			r.Kubectl("exec", pod, "-c", "turn", "--", "touch", "/tmp/go")
			r.Until("the script to end", func() bool { return r.Kubectl("logs", pod, "-c", "turn") == "ready\ndone" })
			if loseState {
				r.opts.Dir = t.TempDir()
			}

			job.AdoptOnly = true
			for range 2 { // the second from the record, with the Job gone
				r.start()
				c := r.run(job).wait()
				require.NoError(t, c.err)
				require.Equal(t, runner.Result{Ending: runner.Exited, Exit: 7}, c.result)
				require.Equal(t, "ready\ndone\n", c.text())
				require.Equal(t, pod+"\n", r.output(job, "pod"))
				require.Empty(t, r.jobs())
			}
		})
	}
}

func TestAJobDeletedWhileTheControllerIsAwayIsNotRunAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := script(forever)
	r.abandon(job)
	r.Kubectl("delete", "job", job.Name(), "--cascade=foreground")
	r.start()
	requireEnded(t, r.run(job), runner.Lost, "its Job was deleted")
	require.Empty(t, r.jobs())
}

func TestAnAdoptedJobIsStoppedWithItsOutput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := r.withOutput(script("trap 'echo kept >out/work; echo last words; exit' TERM; echo ready; sleep 3600 & wait"))
	r.abandon(job)
	r.start()
	c := r.running(job)
	c.cancel(domain.ErrStopped)
	requireEnded(t, c, runner.Stopped, "")
	require.Equal(t, "kept\n", r.output(job, "work"))
	require.Equal(t, "ready\nlast words\n", c.text())
}
