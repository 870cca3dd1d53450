//go:build e2e

package bench

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// BenchmarkTransitions does what the worker does for each: it reads an issue, decides, and commits
// the issue and its events. No command makes one transition for less than its own start-up.
func BenchmarkTransitions(b *testing.B) {
	atEachSize(b, func(b *testing.B, issues int) {
		w := viewtest.New(b)
		w.Dir = b.TempDir()
		history(b, issues, w.Dir)
		w.Restart()
		var err error
		w.Config, err = state.Query(w.Store, state.ConfigFact.Get)
		require.NoError(b, err)
		waiting, err := state.Query(w.Store, state.Reader.Ungrounded)
		require.NoError(b, err)
		rand.New(rand.NewPCG(7, 7)).Shuffle(len(waiting), func(i, j int) { waiting[i], waiting[j] = waiting[j], waiting[i] })
		var key domain.Key
		park := func() {
			key, waiting = waiting[0], waiting[1:]
			w.Override(key, reconcile.VerbPark, "not now")
		}
		for range 200 {
			park() // as the floor does, until the log is being reused
		}
		took, floor := inTurn(1000, park, bareCommit(b))
		require.Equal(b, reconcile.Parked, w.Issue(key).Status)
		record(b, "", took.mean(), floor.mean(), 2)
	})
}
