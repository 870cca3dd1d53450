//go:build e2e && cluster

package cluster

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

// BenchmarkFinishedJob times the way from the API server's report of an ended container to the issue's
// transition in events.ndjson, which follows its commit. The runner's benchmark has the kubelet's share.
func BenchmarkFinishedJob(b *testing.B) {
	l := deploy(b, "default")
	l.Script.Edit(func(kind domain.TurnKind, reply *fakemodel.Reply) {
		if kind == domain.TurnGround {
			reply.Text += fmt.Sprintf("sleep 1.%d\n", rand.IntN(10)) // out of step with the kubelet
		}
	})
	reported := make(chan time.Time, 1)
	pods := bufio.NewScanner(l.Stream("get", "pods", "--watch", "-l", "crucible/turn", "-o",
		`jsonpath={.metadata.name} {.status.containerStatuses[0].state.terminated.reason}{"\n"}`))
	go func() {
		for seen := map[string]bool{}; pods.Scan(); {
			if name, ended := strings.CutSuffix(pods.Text(), " Completed"); ended && !seen[name] {
				seen[name] = true
				reported <- time.Now()
			}
		}
	}()
	parks := func() int {
		events, err := os.ReadFile(filepath.Join(l.volume, "state", "events.ndjson"))
		require.NoError(b, err)
		return bytes.Count(events, []byte(`"to":"parked"`))
	}
	var sum, worst time.Duration
	for n := 1; b.Loop(); n++ {
		l.open(stale)
		report := <-reported
		for ; parks() < n; time.Sleep(2 * time.Millisecond) {
			require.Less(b, time.Since(report), time.Minute, "the issue never parked")
		}
		took := time.Since(report)
		sum, worst = sum+took, max(worst, took)
	}
	b.ReportMetric(sum.Seconds()*1000/float64(b.N), "ms-report-to-commit")
	b.ReportMetric(worst.Seconds()*1000, "ms-report-to-commit-max")
}
