// Package kube runs Jobs as Kubernetes Jobs in the controller's own namespace.
//
// A pod's init container brings our executable and fetches the inputs from Handler. Its one other
// container, of the toolchain's image, runs the program and hands back the output. How a Job ended
// and what it printed are read from Kubernetes, stored, and only then is the Job deleted.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/pod"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

// Command is the argument that makes our executable call Main.
const Command = pod.Command

// Main runs inside a pod. args are those after Command.
func Main(args []string) int { return pod.Main(args) }

const callTimeout = 30 * time.Second

// Options configure a Runner.
type Options struct {
	Dir     string // the state folder
	Profile string // the profile's name
	// Deploy gives the namespace, the image and its pull secrets to a controller that runs in no rendered pod.
	Deploy domain.Deploy
	Env    domain.Env
	Log    *slog.Logger
	// Patience is how long a pod may wait for a node. The default gives an autoscaler five minutes.
	Patience time.Duration
}

// Runner implements runner.Runner.
type Runner struct {
	opts       Options
	name       string // of the controller's objects, and in the label of all that we create
	api        *client
	jobs, pods cache.SharedIndexInformer
	network    networkCheck

	stopWatching context.CancelFunc
	watchers     sync.WaitGroup

	mu     sync.Mutex
	active map[string]*execution // by Job name
}

var _ runner.Runner = (*Runner)(nil)

// New starts watching the controller's Jobs. It does not wait for the API server: Run reports an outage.
func New(opts Options) (*Runner, error) {
	opts.Deploy.Namespace = cmp.Or(opts.Env(workload.NamespaceEnv), opts.Deploy.Namespace)
	if opts.Deploy.Namespace == "" || opts.Deploy.Image == "" && opts.Env(workload.PodEnv) == "" {
		return nil, errors.New("runner.kind is kubernetes, which needs the profile's deploy section: add deploy.image and deploy.config_url")
	}
	api, err := newClient(opts.Env, opts.Deploy.Namespace)
	if err != nil {
		return nil, fmt.Errorf("connect to Kubernetes: %w", err)
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	opts.Patience = cmp.Or(opts.Patience, 5*time.Minute)
	r := &Runner{
		opts: opts, name: workload.Name(opts.Profile), api: api,
		network: networkCheck{turn: make(chan struct{}, 1)}, active: map[string]*execution{},
	}
	var ctx context.Context
	ctx, r.stopWatching = context.WithCancel(logr.NewContextWithSlogLogger(context.Background(), opts.Log))
	if err := r.watch(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("watch Jobs: %w", err), r.Close())
	}
	return r, nil
}

// Close stops watching. Jobs run on, for the next controller to adopt.
func (r *Runner) Close() error {
	r.stopWatching()
	r.watchers.Wait()
	return nil
}

// Remove deletes a turn's Jobs and what is stored of them.
func (r *Runner) Remove(ctx context.Context, turn domain.TurnName) error {
	if !filepath.IsLocal(string(turn)) {
		return fmt.Errorf("remove Jobs: %q is not a turn's name", turn)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	jobs, err := r.api.jobs.List(ctx, metav1.ListOptions{LabelSelector: r.selector() + "=" + string(turn)})
	if err != nil {
		return apiDown("list Jobs", err)
	}
	for i := range jobs.Items {
		if err := r.api.deleteJob(ctx, &jobs.Items[i]); err != nil {
			return err
		}
	}
	return os.RemoveAll(r.turnDir(turn))
}

func (r *Runner) turnDir(turn domain.TurnName) string {
	return filepath.Join(r.opts.Dir, "kube", string(turn))
}

// selector matches what this controller created, and nothing else.
func (r *Runner) selector() string { return workload.ControllerLabel + "=" + r.name + "," + turnLabel }
