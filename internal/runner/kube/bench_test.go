//go:build e2e && cluster

package kube_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/crucible-dev/crucible/internal/runner"
)

// BenchmarkFinishedJob times Run's return from two moments: the program's last act, and the
// API server's report of it. The time between those two is the kubelet's, and the floor.
func BenchmarkFinishedJob(b *testing.B) {
	r := newRig(b)
	exited, reported := make(chan time.Time, 1), make(chan time.Time, 100)
	r.gateway.HandleFunc("/bye", func(http.ResponseWriter, *http.Request) { exited <- time.Now() })
	seen := map[string]bool{}
	r.runner.Load().OnPod(func(p *corev1.Pod) {
		if s := p.Status.ContainerStatuses; len(s) > 0 && s[0].State.Terminated != nil && !seen[p.Name] {
			seen[p.Name] = true
			reported <- time.Now()
		}
	})
	var kubelet, ours, worst time.Duration
	for b.Loop() {
		// The pause keeps the end from falling in step with the kubelet's once-a-second look.
		job := script(`sleep 1.$(($RANDOM % 10)); wget -qO- http://${CRUCIBLE_GATEWAY#tcp:}/bye`)
		job.Network = runner.Gateway
		c := r.run(job).wait()
		now := time.Now()
		require.True(b, c.result.OK(), "%v %s", c.err, c.text())
		exit, report := <-exited, <-reported
		kubelet, ours, worst = kubelet+report.Sub(exit), ours+now.Sub(report), max(worst, now.Sub(report))
	}
	mean := func(d time.Duration) float64 { return d.Seconds() * 1000 / float64(b.N) }
	b.ReportMetric(mean(kubelet), "ms-exit-to-report")
	b.ReportMetric(mean(ours), "ms-report-to-return")
	b.ReportMetric(worst.Seconds()*1000, "ms-report-to-return-max")
}
