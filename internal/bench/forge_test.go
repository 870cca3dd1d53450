//go:build e2e

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

// BenchmarkTriage has one repository too, where polling several at once cannot help.
func BenchmarkTriage(b *testing.B) {
	for _, repos := range []int{fleetRepos, 1} {
		b.Run(fmt.Sprint("repos=", repos), func(b *testing.B) {
			var smallest kibibyte
			atEachSize(b, func(b *testing.B, issues int) {
				f := newFleet(b, repos)
				f.fill(issues)
				f.Hub.SetLatency(forgeLatency)
				var peak kibibyte
				floor := timed(f.pageWithGH)
				took := timed(func() { peak = peakMemory(b, f.Command(b.Context(), "triage"), 5*time.Millisecond) })
				f.requireTracked(issues)
				record(b, "", took, floor, 1.1)
				if smallest == 0 {
					smallest = peak
				} else {
					record(b, "peak memory, against 2000", peak, smallest, noTarget)
				}
			})
		})
	}
}

func (f *fleet) pageWithGH() {
	// The proxy turns anything else that gh might ask for to the stand-in.
	environ := testenv.Environ(f.b, "GH_TOKEN="+fakehub.Token, "GH_ENTERPRISE_TOKEN="+fakehub.Token, "HTTPS_PROXY="+f.Hub.URL(), "GH_NO_UPDATE_NOTIFIER=1", "DO_NOT_TRACK=1")
	for _, repo := range f.repos {
		gh := exec.Command(testenv.Tool(f.b, "bin/gh"), "api", "--paginate", fmt.Sprintf("%s/repos/%s/issues?per_page=100&state=open&sort=created&direction=desc", f.Hub.URL(), repo.Name()))
		gh.Env, gh.Dir = environ, f.Dir
		require.NoError(f.b, gh.Run())
	}
}

// BenchmarkIdle leaves alone a daemon that has itself listed every issue, and has pull requests open.
func BenchmarkIdle(b *testing.B) {
	atEachSize(b, func(b *testing.B, issues int) {
		const rounds, cadence = 10, time.Second
		f := newFleet(b, fleetRepos)
		sources := requests(fleetRepos + len(f.offer(5)))
		f.fill(issues)
		f.Set("cadence.discovery", cadence.String(), "cadence.reviews", cadence.String())
		daemon := f.Start()
		rig.Await(b, "the daemon", func() bool { return strings.Contains(daemon.Log(), "started") })
		f.triage(issues)
		time.Sleep(3 * cadence) // the first look at a list of changes earns its ETag
		f.Hub.ResetCounts()
		time.Sleep(rounds * cadence)
		counts := f.Hub.Counts()
		require.NotZero(b, counts.Conditional)
		record(b, "counted requests", requests(counts.Counted+counts.Git), rounds*sources, 0)
		record(b, "conditional requests", requests(counts.Conditional), rounds*sources, 1)
		record(b, "resident memory", memory(daemon.PID(), "VmRSS"), peakMemory(b, f.Command(b.Context(), "--version"), 0), 2)
	})
}
