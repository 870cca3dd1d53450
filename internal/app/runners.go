package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
	"github.com/crucible-dev/crucible/internal/runner/local"
)

// runners makes each runner when a turn first needs it, since a profile may switch between them.
type runners struct {
	opts     Options
	self     string
	listener net.Listener // for pods; nil without Options.GatewayListen
	gateway  http.Handler
	inForce  func() domain.Config

	mu    sync.Mutex
	local *local.Runner
	kube  *kube.Runner
}

func newRunners(opts Options) (r *runners, err error) {
	r = &runners{opts: opts, gateway: http.NotFoundHandler()}
	if r.opts.LocalRunner == nil {
		r.opts.LocalRunner = local.New
	}
	if r.self, err = os.Executable(); err != nil || opts.GatewayListen == "" {
		return r, err
	}
	if r.listener, err = net.Listen("tcp", opts.GatewayListen); err != nil {
		return nil, fmt.Errorf("--gateway-listen: %w", err)
	}
	return r, nil
}

func (r *runners) pick(spec domain.TurnSpec) (runner.Runner, error) {
	if spec.Runner.Kind == domain.RunnerKubernetes {
		cluster, err := r.cluster()
		if err != nil {
			return nil, &domain.WaitError{Obstacle: domain.RunnerDown, Err: err}
		}
		return cluster, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.local == nil {
		r.local = r.opts.LocalRunner(local.Options{Dir: r.opts.StateDir, Gateway: r.gateway, Self: r.self, Env: r.opts.Env})
	}
	return r.local, nil
}

func (r *runners) cluster() (_ *kube.Runner, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.kube != nil {
		return r.kube, nil
	}
	if r.listener == nil {
		return nil, errors.New("turns on Kubernetes need the daemon that `crucible deploy render --controller` deploys; from elsewhere, use a profile with `runner.kind: local`")
	}
	cfg := r.inForce()
	deploy := cmp.Or(cfg.Profile.Deploy, &domain.Deploy{})
	r.kube, err = kube.New(kube.Options{Dir: r.opts.StateDir, Profile: cfg.Name, Deploy: *deploy, Env: r.opts.Env, Log: r.opts.Log})
	return r.kube, err
}

// serve answers pods until ctx ends: their model calls, their inputs and their results.
func (r *runners) serve(ctx context.Context) error {
	if r.listener == nil {
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("/", r.gateway)
	mux.HandleFunc(kube.Prefix, func(w http.ResponseWriter, req *http.Request) {
		cluster, err := r.cluster()
		if err != nil {
			http.Error(w, "no Jobs are served here", http.StatusServiceUnavailable)
			return
		}
		cluster.Handler().ServeHTTP(w, req)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 30 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(r.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// A call that is cut off is booked at its hold and then paid for again. New ones wait in their pods for the next controller.
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), workload.Drain)
	defer cancel()
	if server.Shutdown(drain) != nil {
		r.opts.Log.Warn("cutting off the calls that are still open", "after", workload.Drain)
	}
	return nil
}

// Close stops watching the cluster. Jobs run on, for the next controller to adopt.
func (r *runners) Close() error {
	if r.listener != nil {
		r.listener.Close()
	}
	if r.kube != nil {
		return r.kube.Close()
	}
	return nil
}
