//go:build e2e && cluster

package kube_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube"
	"github.com/crucible-dev/crucible/internal/runner/kube/kubetest"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/turn"
	"github.com/crucible-dev/crucible/render"
)

const (
	profile         = "default"
	controllerImage = "localhost/crucible:test"
	toolchainImage  = "localhost/toolchain:test" // holds nothing of ours
)

// TestMain makes the test's executable the one in the pods. A spec that is no Task is run as a bare
// shell script, to show what the runner does without the turn program's help.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == kube.Command:
		os.Exit(kube.Main(os.Args[2:]))
	case len(os.Args) > 1 && os.Args[1] == runner.Command:
		if spec, _ := os.ReadFile(runner.SpecFile); json.Valid(spec) && spec[0] == '{' {
			os.Exit(turn.Main(os.Args[1:]))
		}
		panic(syscall.Exec("/bin/sh", []string{"sh", runner.SpecFile}, os.Environ()))
	}
	os.Exit(m.Run())
}

var images sync.Once

// rig is the rendered manifests, less the Deployment, with a controller in the test's process under the rendered Role.
type rig struct {
	*kubetest.Namespace
	tb      testing.TB
	opts    kube.Options
	status  net.Listener
	gateway *http.ServeMux
	runner  atomic.Pointer[kube.Runner] // nil while the controller is away
}

func connect(tb testing.TB) *kubetest.Cluster {
	c := kubetest.Connect(tb)
	images.Do(func() {
		self, err := os.Executable()
		require.NoError(tb, err)
		c.Image(map[string]string{"crucible": self}, controllerImage)
		c.Image(nil, toolchainImage)
	})
	return c
}

func newRig(tb testing.TB) *rig {
	c := connect(tb)
	r := &rig{Namespace: c.Namespace(), tb: tb, status: c.Listen(), gateway: http.NewServeMux()}
	deploy := domain.Deploy{Namespace: r.Name, Image: controllerImage, ConfigURL: "https://git.example/config.git", Secret: "crucible", Storage: "1Gi"}
	files, err := render.Controller(profile, &domain.Profile{Deploy: &deploy})
	require.NoError(tb, err)
	delete(files, "deployment.yaml")
	r.Apply(string(render.Stream(files)))

	r.gateway.HandleFunc(kube.Prefix, func(w http.ResponseWriter, req *http.Request) {
		current := r.runner.Load()
		if current == nil {
			panic(http.ErrAbortHandler)
		}
		current.Handler().ServeHTTP(w, req)
	})
	gateway := c.Listen()
	go http.Serve(gateway, r.gateway)               //nolint:errcheck // it ends with its listener
	go http.Serve(r.status, http.NotFoundHandler()) //nolint:errcheck // likewise
	r.Route(profile, r.status, gateway)

	r.opts = kube.Options{Dir: tb.TempDir(), Profile: profile, Deploy: deploy, Env: testenv.Env(tb, "KUBECONFIG="+r.Kubeconfig(profile))}
	r.start()
	tb.Cleanup(r.shutDown)
	return r
}

func (r *rig) start() *kube.Runner {
	r.shutDown()
	next, err := kube.New(r.opts)
	require.NoError(r.tb, err)
	r.runner.Store(next)
	return next
}

func (r *rig) shutDown() {
	if old := r.runner.Swap(nil); old != nil {
		require.NoError(r.tb, old.Close())
	}
}

var turns atomic.Int64

func script(text string) runner.Job {
	return runner.Job{
		Turn: domain.TurnName(fmt.Sprintf("run-%d-abcdef", turns.Add(1))), Step: "step", Spec: []byte(text), Network: runner.None,
		Deadline: 5 * time.Minute, Image: toolchainImage, Cluster: domain.Runner{AcceptOpenNetwork: true},
	}
}

func (r *rig) withOutput(job runner.Job) runner.Job {
	job.Network, job.Output, job.MaxOutput = runner.Gateway, filepath.Join(r.tb.TempDir(), "out"), 1<<20
	return job
}

func (r *rig) output(job runner.Job, name string) string {
	data, err := os.ReadFile(filepath.Join(job.Output, name))
	require.NoError(r.tb, err)
	return string(data)
}

// call is a Run under way.
type call struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	result runner.Result
	err    error

	mu  sync.Mutex
	log bytes.Buffer
}

func (c *call) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(p)
}

func (c *call) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

func (c *call) wait() *call { <-c.done; return c }

func (r *rig) run(job runner.Job) *call {
	ctx, cancel := context.WithCancelCause(r.tb.Context())
	c, current := &call{cancel: cancel, done: make(chan struct{})}, r.runner.Load()
	go func() {
		defer close(c.done)
		c.result, c.err = current.Run(ctx, job, c)
	}()
	return c
}

// running starts a Job and waits for its script to print "ready".
func (r *rig) running(job runner.Job) *call {
	c := r.run(job)
	r.Until("the script to be ready", func() bool {
		select {
		case <-c.done:
			r.tb.Fatalf("the Job ended early: %+v, %v\n%s", c.result, c.err, c.text())
		default:
		}
		return strings.Contains(c.text(), "ready")
	})
	return c
}

func (r *rig) podOf(job runner.Job) string {
	return r.Kubectl("get", "pods", "-l", "job-name="+job.Name(), "-o", "jsonpath={.items[0].metadata.name}")
}

func (r *rig) jobs() string { return r.Kubectl("get", "jobs", "-o", "name") }

func requireEnded(tb testing.TB, c *call, ending runner.Ending, reason string) {
	tb.Helper()
	require.NoError(tb, c.wait().err)
	require.Equal(tb, ending, c.result.Ending, "%+v\n%s", c.result, c.text())
	require.Contains(tb, c.result.Reason, reason)
}

func requireDown(tb testing.TB, c *call, remedy string) {
	tb.Helper()
	var wait *domain.WaitError
	require.ErrorAs(tb, c.wait().err, &wait, "%+v", c.result)
	require.Equal(tb, domain.RunnerDown, wait.Obstacle)
	require.ErrorContains(tb, wait, remedy)
}
