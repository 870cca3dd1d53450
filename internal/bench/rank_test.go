//go:build e2e

package bench

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

// BenchmarkRank times the head of a backlog, from the daemon's start to the last verdict's commit.
func BenchmarkRank(b *testing.B) {
	const calls, latency, concurrency = 160, 500 * time.Millisecond, 8
	for _, text := range []string{"plain", "commented"} {
		b.Run(text, func(b *testing.B) {
			atEachSize(b, func(b *testing.B, issues int) {
				f := newFleet(b, fleetRepos)
				f.fill(issues)
				// A comment also takes its issue to the head of the queue.
				for n := 0; text == "commented" && n < calls+concurrency; n++ {
					f.Hub.Thread(domain.Key{Repo: f.repos[n%fleetRepos].Name(), Number: 1 + n/fleetRepos}).Comment(fakehub.Stranger, "Here too.")
				}
				f.triage(issues)
				f.Hub.SetLatency(forgeLatency)
				f.Script.Edit(func(_ domain.TurnKind, reply *fakemodel.Reply) { reply.Delay = latency })
				f.Set("caps.concurrent_ranks", "") // the default
				start, log := time.Now(), f.listen()
				var last logged
				for range calls {
					last = log.await("verdict")
				}
				require.LessOrEqual(b, f.Script.Asked(domain.TurnRank), calls+2*concurrency)
				record(b, "", span(last.at.Sub(start)), span(calls*latency/concurrency), 1.2)
			})
		})
	}
}

// BenchmarkRestart kills a daemon with calls open, and times the next from its exec to its first call of the model.
func BenchmarkRestart(b *testing.B) {
	atEachSize(b, func(b *testing.B, issues int) {
		f := newFleet(b, fleetRepos)
		f.fill(issues)
		f.triage(issues)
		f.Hub.SetLatency(forgeLatency)
		f.Set("caps.concurrent_ranks", "")
		var first atomic.Pointer[time.Time]
		f.Script.Edit(func(domain.TurnKind, *fakemodel.Reply) { first.CompareAndSwap(nil, new(time.Now())) })
		f.Script.Hold(domain.TurnRank)
		var took, floor samples
		for range 12 {
			floor.time(f.startUp)
			first.Store(nil)
			start, daemon := time.Now(), f.Start()
			rig.Await(b, "a call", func() bool { return first.Load() != nil })
			took = append(took, span(first.Load().Sub(start)))
			time.Sleep(200 * time.Millisecond) // for the other calls to arrive
			daemon.Kill()
		}
		record(b, "", took[1:].median(), floor.median(), 20) // the first followed no kill
	})
}
