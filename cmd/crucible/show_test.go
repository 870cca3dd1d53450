package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/reconcile"
)

// predicament brings issue 1 from a step to a reason to wait or park. detail is a particular that show must give too.
type predicament struct {
	from   viewtest.Step
	cause  func(*viewtest.World)
	detail string
}

func predicaments() map[reconcile.Reason]predicament {
	type world = *viewtest.World
	key := viewtest.Key(1)
	nothing := func(world) {}
	edit := func(change func(*domain.Profile)) func(world) { return func(w world) { w.Configure(change) } }
	caps := func(from viewtest.Step, change func(*domain.Caps)) predicament {
		return predicament{from, edit(func(p *domain.Profile) { change(&p.Caps) }), ""}
	}
	held := func(scope reconcile.HoldScope, reason reconcile.Reason) predicament {
		return predicament{viewtest.Grounded, func(w world) {
			if reason == reconcile.WaitProvider {
				scope = reconcile.HoldProvider(w.Config.Profile.Agent.Model)
			}
			w.Hold(reconcile.Hold{Scope: scope, Reason: reason, Detail: "what the hold knows"})
		}, "what the hold knows"}
	}
	ends := func(kind domain.TurnKind, outcome domain.Outcome, rejection domain.Rejection) func(world) {
		return func(w world) {
			w.Turn(key, kind, domain.TurnResult{Outcome: outcome, Rejection: rejection, Detail: "what the turn found"})
		}
	}
	rejected := func(from viewtest.Step, kind domain.TurnKind, rejection domain.Rejection) predicament {
		return predicament{from, ends(kind, domain.OutcomeRejected, rejection), "what the turn found"}
	}
	judged := func(kind domain.TurnKind, tier domain.Tier) func(world) {
		return func(w world) { w.Judge(key, kind, tier) }
	}
	relisted := func(change func(*domain.Listing)) func(world) {
		return func(w world) {
			w.Pass(time.Second)
			listing := w.Listing(key, "An issue")
			change(&listing)
			w.List(listing)
		}
	}
	watched := func(change func(*domain.PullState)) func(world) { return func(w world) { w.Watch(key, change) } }
	then := func(steps ...func(world)) func(world) {
		return func(w world) {
			for _, step := range steps {
				step(w)
			}
		}
	}
	fails := ends(domain.TurnRank, domain.OutcomeFailed, "")

	return map[reconcile.Reason]predicament{
		reconcile.WaitPaused:      {viewtest.Ranked, edit(func(p *domain.Profile) { p.Paused = true }), "The profile says"},
		reconcile.WaitRepoRemoved: {viewtest.Ranked, edit(func(p *domain.Profile) { p.Repos[0].Name = "acme/other" }), ""},
		reconcile.WaitLabels:      {viewtest.Ranked, edit(func(p *domain.Profile) { p.Repos[0].Labels.Require = []domain.Label{"bug"} }), ""},
		reconcile.WaitT3:          {viewtest.Discovered, judged(domain.TurnRank, domain.T3), ""},
		reconcile.WaitRival:       {viewtest.Ranked, func(w world) { w.Tell(key, reconcile.Claimed{Rival: 77}, nil) }, "acme/widgets#77"},
		reconcile.WaitSettle:      {viewtest.Ranked, relisted(func(l *domain.Listing) { l.Body = "More." }), "Until "},
		reconcile.WaitBackoff:     {viewtest.Discovered, then(func(w world) { w.Pass(time.Hour) }, fails), "what the turn found"},
		reconcile.WaitRanking: {viewtest.Ranked, func(w world) {
			w.Add(viewtest.Key(2), "Another", viewtest.Discovered)
			w.Start(viewtest.Key(2), domain.TurnRank)
		}, ""},
		reconcile.WaitQueued:   {viewtest.Grounded, nothing, "its scope turn, for at most $4.00"},
		reconcile.WaitWorking:  {viewtest.Approved, func(w world) { w.Start(key, domain.TurnRun) }, "Turn run-"},
		reconcile.WaitApproval: {viewtest.Offered, nothing, "https://forge.example/acme/widgets/pull/200001"},
		reconcile.WaitReview:   {viewtest.Proposed, nothing, "https://forge.example/acme/widgets/pull/200002"},

		reconcile.WaitDaily:           caps(viewtest.Grounded, func(c *domain.Caps) { c.Daily = domain.Dollar }),
		reconcile.WaitRankDaily:       caps(viewtest.Discovered, func(c *domain.Caps) { c.RankDaily = 0 }),
		reconcile.WaitGroundCap:       caps(viewtest.Ranked, func(c *domain.Caps) { c.Ground = 0 }),
		reconcile.WaitScopeCap:        caps(viewtest.Grounded, func(c *domain.Caps) { c.Scope = 0 }),
		reconcile.WaitRunCap:          caps(viewtest.Approved, func(c *domain.Caps) { c.Run = 0 }),
		reconcile.WaitIterations:      caps(viewtest.Approved, func(c *domain.Caps) { c.RunIterations = 0 }),
		reconcile.WaitScopesPerDay:    caps(viewtest.Grounded, func(c *domain.Caps) { c.ScopesPerDay = 0 }),
		reconcile.WaitConcurrentRanks: caps(viewtest.Discovered, func(c *domain.Caps) { c.ConcurrentRanks = 0 }),
		reconcile.WaitConcurrentTurns: caps(viewtest.Grounded, func(c *domain.Caps) { c.ConcurrentTurns = 0 }),
		reconcile.WaitConcurrentRuns:  caps(viewtest.Approved, func(c *domain.Caps) { c.ConcurrentRuns = 0 }),
		reconcile.WaitAwaiting:        caps(viewtest.Grounded, func(c *domain.Caps) { c.AwaitingApproval = 0 }),
		reconcile.WaitOpenPRs:         caps(viewtest.Approved, func(c *domain.Caps) { c.OpenPRs = 0 }),

		reconcile.WaitProvider:  held("", reconcile.WaitProvider),
		reconcile.WaitRateLimit: held(reconcile.HoldForge, reconcile.WaitRateLimit),
		reconcile.WaitForge:     held(reconcile.HoldCheckout(key.Repo), reconcile.WaitForge),
		reconcile.WaitRunner:    held(reconcile.HoldRunner, reconcile.WaitRunner),
		reconcile.WaitArchived:  held(reconcile.HoldPoll(key.Repo), reconcile.WaitArchived),
		reconcile.WaitBaseRed:   held(reconcile.HoldBase(key.Repo), reconcile.WaitBaseRed),
		reconcile.WaitSetup:     held(reconcile.HoldBase(key.Repo), reconcile.WaitSetup),

		reconcile.ParkUnscopeable:   {viewtest.Discovered, judged(domain.TurnRank, domain.TierN), "a design decision"},
		reconcile.ParkStale:         {viewtest.Ranked, judged(domain.TurnGround, domain.Stale), "already does this"},
		reconcile.ParkBadPack:       rejected(viewtest.Grounded, domain.TurnScope, domain.RejectBadPack),
		reconcile.ParkSelftest:      rejected(viewtest.Grounded, domain.TurnScope, domain.RejectSelftest),
		reconcile.ParkAlreadyPasses: rejected(viewtest.Approved, domain.TurnRun, domain.RejectAlreadyPasses),
		reconcile.ParkNoImprovement: rejected(viewtest.Approved, domain.TurnRun, domain.RejectNoImprovement),
		reconcile.ParkUnverified:    rejected(viewtest.Ran, domain.TurnVerify, domain.RejectUnverified),
		reconcile.ParkPriceSpent:    {viewtest.Approved, ends(domain.TurnRun, domain.OutcomeOutOfBudget, ""), "within $10.00"},
		reconcile.ParkTurnCap:       {viewtest.Grounded, ends(domain.TurnScope, domain.OutcomeOutOfBudget, ""), "more than $4.00"},
		reconcile.ParkFailures:      {viewtest.Discovered, then(fails, fails, fails, fails, fails), "what the turn found"},
		reconcile.ParkVoided:        {viewtest.Offered, watched(func(s *domain.PullState) { s.Rewritten = true }), "pull/200001"},
		reconcile.ParkPullClosed:    {viewtest.Proposed, watched(func(s *domain.PullState) { s.Phase = domain.PullClosed }), "pull/200002"},
		reconcile.ParkClosed:        {viewtest.Ranked, relisted(func(l *domain.Listing) { l.State = domain.IssueClosed }), ""},
		reconcile.ParkByHand:        {viewtest.Ranked, func(w world) { w.Override(key, reconcile.VerbPark, "not now") }, "not now (by maintainer)"},
		reconcile.ParkStopped: {viewtest.Grounded, func(w world) {
			w.Start(key, domain.TurnScope)
			w.Override(key, reconcile.VerbStop, "")
		}, "by maintainer"},
		reconcile.ParkIssueCap: {viewtest.Grounded, then(
			edit(func(p *domain.Profile) { p.Caps.Issue = domain.Dollar }), func(w world) { w.Tell(key, reconcile.Exhausted{}, nil) },
		), "may cost $4.00"},
		reconcile.ParkReviewRounds: {viewtest.Proposed, then(
			edit(func(p *domain.Profile) { p.Caps.ReviewRounds = 0 }), func(w world) { w.Remark(key, domain.RemarkChanges) },
		), "0 used"},
	}
}

func TestShowOpensWithEveryReasonAndItsWayOut(t *testing.T) {
	all := predicaments()
	for _, reason := range reconcile.Reasons() {
		t.Run(string(reason), func(t *testing.T) {
			p, covered := all[reason]
			require.True(t, covered, "add a predicament for this reason")
			w := viewtest.New(t)
			w.Add(viewtest.Key(1), "An issue", p.from)
			p.cause(w)

			opening, _, _ := strings.Cut(asking(t, w).ok("show", "acme/widgets#1"), "\n\n")
			require.Contains(t, opening, "("+string(reason)+"): "+reason.Meaning())
			require.Contains(t, opening, strings.ReplaceAll(reason.WayOut(), "KEY", "acme/widgets#1"))
			require.Contains(t, opening, p.detail)
		})
	}
}

func TestShowTellsTheStory(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), "Lookup is slow", viewtest.Merged)
	story := asking(t, w).ok("show", "1", "--files")
	for _, part := range []string{
		"Done: its pull request was merged", "$6.28 spent", w.Config.Revision.Short(), "index/search.go:42", viewtest.Pack().Digest().Short(),
		"Approved by maintainer (review)", "705 ± 4  restored  worse than the best so far", "$4.12", "840 ± 4 on 9f2c41d, 58 ± 4 with the patch",
		"pr-open → done", "go run ./bench", viewtest.Patch,
	} {
		require.Contains(t, story, part)
	}
}
