//go:build e2e && cluster

package kube_test

import (
	"net/http"
	"testing"

	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/runnertest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	runnertest.Run(t, func(t *testing.T, gateway http.Handler) runnertest.Subject {
		t.Parallel()
		r := newRig(t)
		r.gateway.Handle("/", gateway)
		return runnertest.Subject{Start: func() runner.Runner { return r.start() }, Template: script(""), Isolates: true, Outlives: true}
	})
}
