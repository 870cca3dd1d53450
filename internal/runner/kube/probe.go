package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/pod"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

// probeHolds is how long a passed probe is believed, since a policy can be deleted.
const probeHolds = time.Hour

// networkCheck remembers that the cluster confines turn pods.
type networkCheck struct {
	turn   chan struct{} // a lock that a cancelled Run can stop waiting for
	passed time.Time
}

// checkNetwork makes sure that the cluster enforces the rendered policy: one whose network plugin
// ignores policies accepts them all the same. The probe's pod shows that it can reach the gateway
// by fetching its inputs, and then tries the status port of the same Service, which must be shut.
func (r *Runner) checkNetwork(ctx context.Context, cluster domain.Runner, at site) error {
	if cluster.AcceptOpenNetwork {
		return nil
	}
	select {
	case r.network.turn <- struct{}{}:
		defer func() { <-r.network.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if time.Since(r.network.passed) < probeHolds {
		return nil
	}
	// A port on which nothing listens would pass for a blocked one.
	status := hostPort(at.serviceIP, workload.StatusPort)
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", status)
	if err != nil {
		return down("cannot probe the NetworkPolicy, because the controller's status port does not answer: %w; run it as rendered", err)
	}
	_ = conn.Close()

	probe := runner.Job{
		Turn: domain.TurnName(workload.DNSLabel(r.name+"-probe", 40)), Step: "network",
		Deadline: time.Minute, Image: at.image, Cluster: cluster,
	}
	// An earlier controller's probe says nothing of the cluster as it is now.
	if err := r.Remove(ctx, probe.Turn); err != nil {
		return err
	}
	result, err := r.run(ctx, probe, workload.Probe, io.Discard)
	if err = errors.Join(err, r.Remove(context.WithoutCancel(ctx), probe.Turn)); err != nil {
		return err
	}
	switch {
	case result.OK():
		r.network.passed = time.Now()
		return nil
	case result.Ending == runner.Exited && result.Exit == pod.ExitOpen:
		return down("the cluster does not enforce NetworkPolicy %s-turns (a probe pod reached %s), so agent code would have the network: "+
			"use a network plugin that enforces policies, or set runner.accept_open_network: true", r.name, status)
	}
	return down("the NetworkPolicy probe gave no answer (%s, status %d) %s", result.Ending, result.Exit, result.Reason)
}
