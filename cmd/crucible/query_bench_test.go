package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
)

// BenchmarkQueries runs the built binary at 100,000 issues over 50 repositories. Each run is
// paired with one of --version, the floor, so that both meet the same load.
func BenchmarkQueries(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "crucible")
	out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput()
	require.NoError(b, err, "%s", out)
	w := viewtest.Fleet(b, 100_000, 50)
	q := asking(b, w)
	var repos []string
	for _, name := range w.Config.Profile.RepoNames() {
		repos = append(repos, "{name: "+string(name)+"}")
	}
	q.edit(strings.Replace(viewtest.Profile, "{name: acme/widgets}", strings.Join(repos, ", "), 1))
	environ := testenv.Environ(b, q.vars...)
	timed := func(b *testing.B, command string) time.Duration {
		cmd, start := exec.Command(binary, strings.Fields(command)...), time.Now()
		cmd.Env = environ
		out, err := cmd.CombinedOutput()
		require.NoError(b, err, "%s", out)
		return time.Since(start)
	}
	for _, command := range []string{"plan", "status", "show acme/widgets#1", "show acme/cli#1000", "inbox", "report"} {
		b.Run(command, func(b *testing.B) {
			var floor, took time.Duration
			for b.Loop() {
				floor, took = floor+timed(b, "--version"), took+timed(b, command)
			}
			b.ReportMetric(float64(took)/float64(b.N), "ns/op")
			b.ReportMetric(float64(floor)/float64(b.N), "floor-ns/op")
			b.ReportMetric(float64(took)/float64(floor), "x-floor")
		})
	}
}
