//go:build e2e

package e2e

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

const (
	agentsAtOnce = 8
	groundCap    = domain.Dollar
	scopeCap     = 2 * domain.Dollar
	issueCap     = 3*domain.Dollar + domain.Cent // one rank, ground and scope: any second try runs into it
	dailyCap     = 60 * domain.Dollar
)

// spendingRig has more issues than a day can pay for. Ground turns end with a verdict, so that scopes follow.
func spendingRig(t *testing.T, amend func(*fakemodel.Reply)) *rig.Rig {
	t.Parallel()
	rig.AwaitOneDay()
	r := rig.New(t)
	r.UseSpender(rig.Greedy, `echo '{"verdict": "T0", "rationale": "A test decides."}' > "$CRUCIBLE_OUT/verdict.json"; [ $CRUCIBLE_TURN = ground ]`)
	r.Set("caps.daily_usd", dailyCap.Decimal(), "caps.issue_usd", issueCap.Decimal(), "caps.ground_usd", groundCap.Decimal(), "caps.scope_usd", scopeCap.Decimal(),
		"caps.concurrent_turns", "8", "caps.awaiting_approval", "100", "caps.scopes_per_day", "1000")
	r.File(150)

	// No call is answered until eight agents are calling.
	var first [agentsAtOnce]atomic.Value
	together := make(chan struct{})
	r.Script.Amend(func(call fakemodel.Request, reply *fakemodel.Reply) {
		turn := rig.SpentBy(call)
		if turn == "" {
			return
		}
		for i := range first {
			if first[i].CompareAndSwap(nil, turn) && i == len(first)-1 {
				close(together)
			}
			if first[i].Load() == turn {
				break
			}
		}
		select {
		case <-together:
		case <-call.Gone:
		}
		// Half the replies are as long as they may be, so that the bill comes close to the holds.
		*reply = fakemodel.Reply{Text: "ok", OutputTokens: 1 << (10 + rand.IntN(10)), Delay: rand.N(20 * time.Millisecond)}
		amend(reply)
	})
	return r
}

// requireWithinCaps holds the provider's own bill to each cap, and the ledger to that bill.
func requireWithinCaps(t *testing.T, r *rig.Rig) {
	byTurn, byIssue := map[domain.TurnName]domain.Money{}, map[domain.Key]domain.Money{}
	for _, call := range r.Model.Calls() {
		byTurn[rig.SpentBy(call.Request)] += call.Cost
	}
	rec, caps := r.Record(), map[domain.TurnKind]domain.Money{domain.TurnGround: groundCap, domain.TurnScope: scopeCap}
	var ranked domain.Money
	for _, turn := range rec.Turns {
		require.LessOrEqual(t, byTurn[turn.Name], caps[turn.Kind], turn.Name)
		require.GreaterOrEqual(t, turn.Spent, byTurn[turn.Name], turn.Name)
		if byIssue[turn.Key] += byTurn[turn.Name]; turn.Kind == domain.TurnRank {
			byIssue[turn.Key], ranked = byIssue[turn.Key]+turn.Spent, ranked+turn.Spent
		}
	}
	require.GreaterOrEqual(t, ranked, byTurn[""])
	for key, bill := range byIssue {
		require.LessOrEqual(t, bill, issueCap, key)
	}
	require.LessOrEqual(t, r.Model.Bill(), rec.Spent)
	require.LessOrEqual(t, rec.Spent, dailyCap)
	require.Greater(t, rec.Spent, dailyCap-issueCap, "the day's cap was never in the way")
	t.Logf("%d calls: the bill is %s and the ledger %s, of %s", r.Model.Count(), r.Model.Bill(), rec.Spent, dailyCap)
}

func TestEightAgentsAgreeWithTheBill(t *testing.T) {
	r := spendingRig(t, func(*fakemodel.Reply) {})
	require.NoError(t, r.Start("--once").Wait())
	requireWithinCaps(t, r)
	require.InDelta(t, r.Model.Bill().Dollars(), r.Record().Spent.Dollars(), 1e-6)
}

func TestEightAgentsCrossNoCapThroughCutsAndKills(t *testing.T) {
	var calls atomic.Int64
	r := spendingRig(t, func(reply *fakemodel.Reply) {
		calls.Add(1)
		fault := rand.IntN(20)
		reply.Cut, reply.NoUsage = fault < 3, fault == 3
		if fault == 4 {
			reply.Status = http.StatusGatewayTimeout
		}
	})
	dayIsSpent := func() bool {
		rec := r.Record()
		return rec.Live() == 0 && slices.ContainsFunc(rec.Events, func(e state.Event) bool { return e.Kind == reconcile.EventBudget })
	}
	kills := 0
	for ; !dayIsSpent(); kills++ {
		d, limit := r.Start(), calls.Load()+1+rand.Int64N(50)
		rig.Await(t, "calls", func() bool { return calls.Load() >= limit || dayIsSpent() })
		time.Sleep(rand.N(20 * time.Millisecond))
		d.Kill()
	}
	requireWithinCaps(t, r)
	rec := r.Record()
	require.Greater(t, rec.Spent, r.Model.Bill(), "no call was booked at its hold")
	require.True(t, slices.ContainsFunc(rec.Issues, func(is *reconcile.Issue) bool { return is.Park != nil && is.Park.Reason == reconcile.ParkIssueCap }),
		"the issue's cap was never in the way")
	t.Logf("%d kills", kills)
}

func TestAnOrdinaryTurnUsesMostOfItsCap(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.UseSpender(rig.Ordinary, "")
	r.Set("prescope_grounded", "false", "caps.scope_usd", "4")
	r.Script.Amend(func(call fakemodel.Request, reply *fakemodel.Reply) {
		if rig.SpentBy(call) != "" {
			*reply = fakemodel.Reply{Text: "Go on.", OutputTokens: 9_000}
		}
	})
	r.File(1)
	r.Run("autopilot", "--once")

	rec := r.Record()
	scope := rec.Turns[1]
	t.Logf("%s of %s in %d calls", scope.Spent, scope.Cap, r.Model.Count()-1)
	require.Equal(t, domain.OutcomeOutOfBudget, scope.Result.Outcome)
	require.GreaterOrEqual(t, r.Model.Count()-1, 30)
	require.GreaterOrEqual(t, scope.Spent, 4*domain.Dollar*80/100)
	require.LessOrEqual(t, scope.Spent, 4*domain.Dollar)
	require.InDelta(t, r.Model.Bill().Dollars(), rec.Spent.Dollars(), 1e-6)
}

func TestACommitThatCutsTheBudgetStopsTurnsUnderWay(t *testing.T) {
	t.Parallel()
	const turns = 3
	r := rig.New(t)
	r.UseSpender(rig.Greedy, "")
	r.Set("prescope_grounded", "false")
	r.CommitConfig()
	// Each turn's calls stay open until the cut is in force.
	var open atomic.Int64
	cut := make(chan struct{})
	r.Script.Amend(func(call fakemodel.Request, _ *fakemodel.Reply) {
		if rig.SpentBy(call) != "" {
			open.Add(1)
			select {
			case <-cut:
			case <-call.Gone:
			}
		}
	})
	r.File(turns)
	d := r.Start()
	rig.Await(t, "every lane of every turn", func() bool { return open.Load() == turns*rig.Lanes })

	r.Set("caps.daily_usd", "0")
	revision := r.CommitConfig()
	rig.Await(t, "the cut", func() bool { return gjson.Get(r.Run("status", "--json"), "config.revision").Str == string(revision) })
	close(cut)
	rig.Await(t, "the turns to end", func() bool { return r.Record().Live() == 0 })
	require.EqualValues(t, turns*rig.Lanes, open.Load(), "a call began after the cut")
	require.Equal(t, []reconcile.Waiting{{Reason: reconcile.WaitDaily, Count: turns}}, rig.Query[plan](r, "plan").Waiting)
	require.InDelta(t, r.Model.Bill().Dollars(), r.Record().Spent.Dollars(), 1e-6)
	r.RequireBlameless()

	r.Set("caps.daily_usd", "50")
	r.CommitConfig()
	rig.Await(t, "work to resume", func() bool { return open.Load() > turns*rig.Lanes })
	d.Stop()
}
