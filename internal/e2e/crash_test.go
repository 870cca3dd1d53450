//go:build e2e

package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// uncappedRig has no cap in the way.
func uncappedRig(r *rig.Rig) *rig.Rig {
	r.Set("caps", `{daily_usd: 100000, issue_usd: 1000, run_usd: 100, scopes_per_day: 10000, awaiting_approval: 1000, open_prs: 1000, concurrent_runs: 4}`)
	return r
}

// finishIssues approves packs until every one of so many issues has its fix, and all is tidied away.
func finishIssues(r *rig.Rig, issues int) {
	r.TB.Helper()
	rig.Await(r.TB, "every issue's fix", func() bool {
		r.Approve()
		rec := r.Record()
		left, _ := filepath.Glob(filepath.Join(r.StateDir(), "turns", "*"))
		return rec.Count(reconcile.Parked) > 0 || rec.Count(reconcile.PROpen) == issues && len(left) == 0
	})
	r.RequireBlameless()
}

// requireDoneOnce checks, with no daemon running, that whatever befell the loop cost it only unfinished work.
func requireDoneOnce(t *testing.T, r *rig.Rig) {
	rec := r.Record()
	type job struct {
		key  domain.Key
		kind domain.TurnKind
	}
	done, paid := map[job]domain.TurnName{}, map[job]int{}
	for _, turn := range rec.Turns {
		j := job{turn.Key, turn.Kind}
		require.Empty(t, done[j], "%s repeats a finished turn", turn.Name)
		if turn.Result.Outcome == domain.OutcomeDone {
			done[j] = turn.Name
		}
		if turn.Spent > 0 {
			paid[j]++
		}
	}
	require.Len(t, done, len(rec.Issues)*len(everyTurn))
	// This agent calls once, so a call with no paid turn of its own is a turn that was started twice.
	for _, call := range r.Model.Calls() {
		if kind, key, isAgent := demo.Caller(call.Request); isAgent {
			paid[job{key, kind}]--
			require.GreaterOrEqual(t, paid[job{key, kind}], 0, "%s of %s", kind, key)
		}
	}
	for _, is := range rec.Issues {
		require.Len(t, rig.Pulls(r.Repo, rig.Pack, is.Key.Number), 1, is.Key)
		fixes := rig.Pulls(r.Repo, rig.Fix, is.Key.Number)
		require.Len(t, fixes, 1, is.Key)
		require.Equal(t, is.Fix.Head, fixes[0].Head)
	}
	for _, pull := range r.Repo.Pulls() {
		said := map[string]bool{}
		for _, comment := range pull.Comments {
			require.False(t, said[comment.Body], "said twice: %s", comment.Body)
			said[comment.Body] = true
		}
	}
	require.GreaterOrEqual(t, rec.Spent, r.Model.Bill())
	r.RequireBlameless()
	r.RequireWholeLog()
	r.AwaitNoProcess()
}

func TestTwoHundredKills(t *testing.T) {
	t.Parallel()
	const inFlight = 3
	stages := []string{"rank", "ground", "scope", "selftest", "after selftest", "run", "verify", "after verify"}
	r, filed := uncappedRig(rig.New(t)), 0
	// A call to the model is over too soon for chance alone to hit, so one in six waits for the kill.
	var callOpen atomic.Bool
	r.Script.Amend(func(call fakemodel.Request, _ *fakemodel.Reply) {
		if rand.IntN(6) == 0 {
			callOpen.Store(true)
			<-call.Gone
		}
	})
	var kills []time.Time
	for len(kills) < 200 || len(stagesKilled(r.Record(), kills, stages)) < len(stages) {
		require.Less(t, len(kills), 1000, "some stage is never reached")
		// A life is measured in lines of log, so that a slow machine gets as far in it as a fast one.
		d, lines := r.Start(), rand.IntN(12)
		for idle := time.Now().Add(3 * time.Minute); strings.Count(d.Log(), "\n") < lines && !callOpen.Swap(false); time.Sleep(10 * time.Millisecond) {
			require.True(t, !d.Exited() && time.Now().Before(idle), "the loop has come to a stand")
			if _, fixes := r.Approve(); filed-fixes < inFlight {
				r.File(1)
				filed++
			}
		}
		time.Sleep(rand.N(time.Millisecond << rand.IntN(8)))
		d.Kill()
		kills = append(kills, time.Now())
		require.ErrorContains(t, d.Wait(), "killed")
	}
	r.AwaitNoProcess()
	r.Script.Amend(nil)
	d := r.Start()
	finishIssues(r, filed)
	d.Stop()
	requireDoneOnce(t, r)
	rec := r.Record()
	t.Logf("%d kills, %d issues, %d turns; the bill is %s and the ledger %s; kills in each stage: %v",
		len(kills), filed, len(rec.Turns), r.Model.Bill(), rec.Spent, stagesKilled(rec, kills, stages))
}

// stagesKilled counts what the kills cut short. Pull requests are opened after selftest and after verify.
func stagesKilled(rec rig.Record, kills []time.Time, stages []string) map[string]int {
	counts, current, events := map[string]int{}, map[domain.Key]string{}, rec.Events
	for _, kill := range kills {
		for ; len(events) > 0 && events[0].At.Before(kill); events = events[1:] {
			switch e := events[0]; {
			case e.Kind == reconcile.EventTurnStart:
				current[e.Key] = string(e.Turn.Kind())
			case e.Kind == reconcile.EventTurnEnd:
				current[e.Key] = "after " + string(e.Turn.Kind())
			case e.To == reconcile.AwaitingApproval || e.To == reconcile.PROpen:
				delete(current, e.Key)
			}
		}
		for _, stage := range current {
			if slices.Contains(stages, stage) {
				counts[stage]++
			}
		}
	}
	return counts
}

func TestTwoControllersStartedAtOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.File(2)
	winner, loser := r.Start(), r.Start()
	rig.Await(t, "one to give way", func() bool { return winner.Exited() || loser.Exited() })
	if winner.Exited() {
		winner, loser = loser, winner
	}
	require.Error(t, loser.Wait())
	require.Contains(t, loser.Log(), "another controller")
	finishIssues(r, 2)
	winner.Stop()
	requireDoneOnce(t, r)
	require.Equal(t, 2*4, r.Model.Count())
}

func TestSIGTERMInMidTurn(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.File(1)
	for _, kind := range everyTurn {
		if !kind.Paid() {
			continue
		}
		// The model never answers, and no deadline is near: a daemon that waited for its turn would hang.
		r.Script.Hold(kind)
		d := r.Start()
		rig.Await(t, "the call", func() bool { r.Approve(); return r.Script.Asked(kind) > 0 })
		if kind != domain.TurnRank {
			require.Greater(t, len(r.Processes()), 3, "the daemon, bubblewrap, the turn and its agent")
		}
		d.Stop()
		r.RequireWholeLog()
		r.AwaitNoProcess()
		r.Script.Release(kind)
	}
	r.Run("autopilot", "--once")
	requireDoneOnce(t, r)
}

func TestATornEventLog(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.File(1)
	r.Run("autopilot", "--once")
	path := filepath.Join(r.StateDir(), state.EventsFile)
	for _, tear := range []func(log string) string{
		func(log string) string { return log[:len(log)-1] },
		func(log string) string { return log[:len(log)-20] },
		func(log string) string { return log[:len(log)/2] + strings.Repeat("\x00", 10_000) }, // as after a power cut
		func(log string) string { return log[:10] },
		func(string) string { return "" },
	} {
		log, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(tear(string(log))), 0o600))
		r.Repo.OpenIssue("stranger", "Rename it", "behave=n")
		r.Run("autopilot", "--once")
		r.RequireWholeLog()
	}
}
