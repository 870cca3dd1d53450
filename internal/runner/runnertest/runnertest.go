// Package runnertest is the suite that every runner passes. The executable in its Jobs must answer
// runner.Command with turn.Main, and their toolchain needs sh, the usual small utilities and git.
package runnertest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

// Subject is a runner under test.
type Subject struct {
	// Start returns a new runner on the same state, as a restarted controller would have.
	Start func() runner.Runner
	// Template gives every Job its Image and Cluster.
	Template runner.Job
	// Isolates says that Jobs see runner.Root, and that ReadOnly is enforced.
	Isolates bool
	// Outlives says that a Job runs on without its controller.
	Outlives bool
}

// Run runs the suite. subject is called for each test, with the handler to serve as the gateway.
func Run(t *testing.T, subject func(t *testing.T, gateway http.Handler) Subject) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := &rig{t: t, calls: make(chan string, 100)}
			r.Subject = subject(t, http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
				r.calls <- call.URL.Path
				http.NotFound(w, call)
			}))
			r.runner = r.Start()
			test.run(t, r)
		})
	}
}

type rig struct {
	Subject
	t      *testing.T
	runner runner.Runner
	calls  chan string // the paths that the gateway was asked for
}

var turns atomic.Int64

func (r *rig) job(task turn.Task) runner.Job {
	job := r.Template
	job.Turn, job.Step = domain.TurnName(fmt.Sprintf("run-%d-5017e5", turns.Add(1))), "step"
	job.Network, job.Deadline = runner.None, 5*time.Minute
	var err error
	job.Spec, err = json.Marshal(task)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, r.runner.Remove(context.Background(), job.Turn)) })
	return job
}

func (r *rig) shell(script string) runner.Job { return r.job(turn.Task{Shell: script}) }

// withOutput is a Job like setup's.
func (r *rig) withOutput(script string) runner.Job {
	job := r.shell(script)
	job.Network, job.Output, job.MaxOutput = runner.Open, filepath.Join(r.t.TempDir(), "out"), 1<<20
	return job
}

func (r *rig) layer(files map[string]string) string {
	dir := r.t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			require.NoError(r.t, os.Symlink(target, path))
		} else {
			require.NoError(r.t, os.WriteFile(path, []byte(text), 0o755))
		}
	}
	return dir
}

func (r *rig) read(dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(r.t, err)
	return string(data)
}

// call is a Run under way.
type call struct {
	cancel context.CancelCauseFunc
	ready  chan struct{} // closed when the log says "ready"
	done   chan struct{}
	result runner.Result
	err    error

	once sync.Once
	log  strings.Builder
}

func (c *call) Write(p []byte) (int, error) {
	c.log.Write(p)
	if c.log.Len() < 1<<20 && strings.Contains(c.log.String(), "ready") {
		c.once.Do(func() { close(c.ready) })
	}
	return len(p), nil
}

func (r *rig) start(job runner.Job) *call {
	ctx, cancel := context.WithCancelCause(r.t.Context())
	c, current := &call{cancel: cancel, ready: make(chan struct{}), done: make(chan struct{})}, r.runner
	go func() {
		defer close(c.done)
		c.result, c.err = current.Run(ctx, job, c)
	}()
	return c
}

// running starts a Job, and returns once it has printed "ready".
func (r *rig) running(job runner.Job) *call {
	c := r.start(job)
	select {
	case <-c.ready:
	case <-c.done:
		r.t.Fatalf("the Job ended early: %+v, %v\n%s", c.result, c.err, &c.log)
	}
	return c
}

// ended waits for a call to end in the given way, and returns its log.
func (r *rig) ended(c *call, ending runner.Ending, exit int) string {
	r.t.Helper()
	<-c.done
	require.NoError(r.t, c.err)
	require.Equal(r.t, runner.Result{Ending: ending, Exit: exit, Reason: c.result.Reason}, c.result, "%.2000s", &c.log)
	return c.log.String()
}

func (r *rig) ok(job runner.Job) string {
	r.t.Helper()
	return r.ended(r.start(job), runner.Exited, 0)
}
