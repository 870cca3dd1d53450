package view_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func ask[A, R any](t *testing.T, w *viewtest.World, q view.Query[A, R], args A) R {
	answer, err := q.Answer(t.Context(), w.Local(), args)
	require.NoError(t, err)
	return answer
}

func TestPagesJoinUpToTheWholeList(t *testing.T) {
	w := viewtest.Fleet(t, 300, 2)
	for _, f := range []state.IssueFilter{{}, {Repo: "acme/gateway", Tier: domain.T1}, {Search: "AFTER restart"}, {Statuses: []reconcile.Status{reconcile.Parked, reconcile.Done}}} {
		whole := ask(t, w, view.List, f).Rows
		require.NotEmpty(t, whole)
		var joined []view.Row
		for more := true; more; f.Offset += f.Limit {
			f.Limit = 7
			page := ask(t, w, view.List, f)
			joined, more = append(joined, page.Rows...), page.More
		}
		require.Equal(t, whole, joined)
	}
}

func TestSearch(t *testing.T) {
	w := viewtest.New(t)
	for n, title := range []string{"Uses 100% of a core", "max_size is ignored", "maxisize, error 1"} {
		w.Add(viewtest.Key(n+1), title, viewtest.Discovered)
	}
	for search, want := range map[string][]int{
		"%": {1}, "max_size": {2}, "CORE uses": {1}, "#2": {2}, "1": {3, 1}, "ACME/widgets#3": {3}, `\`: nil, "' OR 1 --": nil,
		"https://forge.example/acme/widgets/issues/2": {2},
	} {
		var got []int
		for _, row := range ask(t, w, view.List, state.IssueFilter{Search: search}).Rows {
			got = append(got, row.Key.Number)
		}
		require.Equal(t, want, got, search)
	}
}

func TestInboxHoldsWhatOnlyAPersonCanMove(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), "In review", viewtest.Proposed)
	w.Pass(time.Minute)
	w.Reject("a typo")
	w.Add(viewtest.Key(2), "On offer", viewtest.Offered)
	w.Add(viewtest.Key(3), "Approved already", viewtest.Approved)
	w.Hold(reconcile.Hold{Scope: reconcile.HoldProvider(w.Config.Profile.Ranker), Reason: reconcile.WaitProvider, Until: w.Now.Add(time.Second)})
	w.Hold(reconcile.Hold{Scope: reconcile.HoldForge, Reason: reconcile.WaitRateLimit, Until: w.Now.Add(time.Hour)})
	w.Hold(reconcile.Hold{Scope: reconcile.HoldBase("acme/removed"), Reason: reconcile.WaitBaseRed})
	for n := 4; n <= 7; n++ {
		w.Add(viewtest.Key(n), "Done long ago", viewtest.Ranked)
		w.Judge(viewtest.Key(n), domain.TurnGround, domain.Stale)
	}
	closed := w.Listing(viewtest.Key(4), "Done long ago")
	closed.State = domain.IssueClosed
	w.List(closed)

	kinds := func() (kinds []view.NeedKind) {
		for _, need := range ask(t, w, view.Inbox, view.InboxArgs{}).Needs {
			kinds = append(kinds, need.Kind)
		}
		return kinds
	}
	require.Equal(t, []view.NeedKind{view.NeedReview, view.NeedConfig, view.NeedApproval}, kinds())
	w.Pass(10 * time.Minute)
	require.Equal(t, []view.NeedKind{view.NeedReview, view.NeedConfig, view.NeedApproval, view.NeedHold}, kinds(), "an outage that lasts")

	parked := ask(t, w, view.Inbox, view.InboxArgs{PerReason: 2}).Parked
	require.Len(t, parked, 1)
	require.Equal(t, 3, parked[0].Count, "a closed issue is not work")
	require.Len(t, parked[0].Issues, 2)
	require.Equal(t, viewtest.Key(5), parked[0].Issues[0].Key)
	require.Equal(t, []string{"index/search.go:42"}, parked[0].Issues[0].Evidence)
}

func TestReportCountsWaitsAndOverrulings(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), "Merged", viewtest.Offered)
	w.Pass(3 * time.Hour)
	w.Advance(viewtest.Key(1), viewtest.Offered, viewtest.Approved)
	w.Pass(24 * time.Hour) // waiting for money, not for a person
	w.Advance(viewtest.Key(1), viewtest.Approved, viewtest.Proposed)
	w.Pass(2 * time.Hour)
	w.Advance(viewtest.Key(1), viewtest.Proposed, viewtest.Merged)
	w.Pass(24 * time.Hour)
	since := domain.DayOf(w.Now)
	w.Add(viewtest.Key(2), "Stale", viewtest.Ranked)
	w.Judge(viewtest.Key(2), domain.TurnGround, domain.Stale)
	w.Add(viewtest.Key(3), "Unsure", viewtest.Discovered)
	w.Turn(viewtest.Key(3), domain.TurnRank, domain.TurnResult{Outcome: domain.OutcomeDone, Verdict: &domain.Verdict{Tier: domain.T0, Confidence: domain.Low}})
	w.Judge(viewtest.Key(3), domain.TurnGround, domain.TierN)
	w.Add(viewtest.Key(4), "Unranked", viewtest.Discovered)
	w.Add(viewtest.Key(5), "On offer", viewtest.Offered)
	w.Pass(time.Hour)

	a := ask(t, w, view.Report, view.ReportArgs{})
	require.Equal(t, state.Funnel{Discovered: 5, Ranked: 4, Scoped: 2, Run: 1, Proposed: 1, Merged: 1}, a.Funnel)
	require.Equal(t, 4*viewtest.RankCost+4*viewtest.GroundCost+2*viewtest.ScopeCost+viewtest.RunCost, *a.PerMerged)
	require.Equal(t, view.Waits{Count: 2, Open: 1, Median: 7200, Longest: 10800, Total: 14400}, a.Approvals)
	require.Equal(t, view.Waits{Count: 1, Median: 7200, Longest: 7200, Total: 7200}, a.Reviews)
	require.Equal(t, view.Grounding{Verdicts: 4, Overruled: 2, Stale: 1, Cost: 3 * viewtest.GroundCost, Avoided: 1, Saved: new(viewtest.ScopeCost)}, a.Grounding)

	a = ask(t, w, view.Report, view.ReportArgs{Period: state.Period{Since: since, Repo: "acme/widgets"}})
	require.Equal(t, state.Funnel{Discovered: 4, Ranked: 3, Scoped: 1}, a.Funnel)
	require.Nil(t, a.PerMerged)
	require.Equal(t, 1, a.Approvals.Count)
}

func TestForecastStartsAtTheCapsAndLearnsFromTheLedger(t *testing.T) {
	w := viewtest.New(t)
	for n := 1; n <= 8; n++ {
		w.Add(viewtest.Key(n), "Unranked", viewtest.Discovered)
	}
	f := ask(t, w, view.Plan, view.PlanArgs{}).Forecast
	require.Equal(t, 8*(w.Config.Profile.TurnCap(domain.TurnRank)+15*domain.Dollar), f.Total)
	require.Equal(t, 3, f.Days)

	// Half are workable, and half of those turn out to be stale.
	w.Advance(viewtest.Key(1), viewtest.Discovered, viewtest.Merged)
	w.Advance(viewtest.Key(2), viewtest.Discovered, viewtest.Ranked)
	w.Judge(viewtest.Key(2), domain.TurnGround, domain.Stale)
	w.Judge(viewtest.Key(3), domain.TurnRank, domain.TierN)
	w.Judge(viewtest.Key(4), domain.TurnRank, domain.T3)
	f = ask(t, w, view.Plan, view.PlanArgs{}).Forecast
	require.Equal(t, 4*viewtest.RankCost+2*viewtest.GroundCost+viewtest.ScopeCost+viewtest.RunCost, f.Total)
}

func TestEventsArePagedAndTailed(t *testing.T) {
	w := viewtest.Fleet(t, 1200, 2)
	var all []state.Event
	for page := (view.EventPage{More: true}); page.More; {
		page = ask(t, w, view.Events, view.EventArgs{After: page.Cursor})
		all = append(all, page.Events...)
	}
	require.Greater(t, len(all), 5000)
	require.EqualValues(t, len(all), all[len(all)-1].Seq)

	approvals := slices.DeleteFunc(all, func(e state.Event) bool { return e.Kind != reconcile.EventApproval })
	for _, last := range []int{1, 20, 100_000} {
		tail := ask(t, w, view.Events, view.EventArgs{Kinds: []reconcile.EventKind{"Approval"}, Last: last})
		require.Equal(t, approvals[max(0, len(approvals)-last):], tail.Events)
	}
}

func TestParseSince(t *testing.T) {
	now := time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	for text, ago := range map[string]time.Duration{"7d": 7 * 24 * time.Hour, "90m": 90 * time.Minute, "2027-01-31": 12 * time.Hour, "2027-01-31T12:00:00+01:00": time.Hour} {
		got, err := view.ParseSince(text, now)
		require.NoError(t, err)
		require.Equal(t, ago, now.Sub(got), text)
	}
	for _, text := range []string{"", "yesterday", "-1d", "-1h", "2027-13-01"} {
		_, err := view.ParseSince(text, now)
		require.Error(t, err, text)
	}
}

func TestATokenIsNeverSentInTheClear(t *testing.T) {
	for server, want := range map[string]string{
		"http://daemon.example:8080": "in the clear", "localhost:8080": "not a URL", "http://me:made-up@localhost": "holds a credential",
	} {
		_, err := view.NewRemote(server, "made-up")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "made-up")
	}
}
