package reconcile

import (
	"maps"
	"slices"
)

// Reason is why an issue waits or is parked. A cap's reason is its name in the profile.
type Reason string

// Why an issue waits.
const (
	WaitPaused          Reason = "paused"
	WaitRepoRemoved     Reason = "repo-not-in-profile"
	WaitLabels          Reason = "labels"
	WaitT3              Reason = "allow_t3"
	WaitRival           Reason = "other-pr"
	WaitSettle          Reason = "settling"
	WaitBackoff         Reason = "backoff"
	WaitRanking         Reason = "ranking-first"
	WaitQueued          Reason = "queued"
	WaitWorking         Reason = "in-progress"
	WaitApproval        Reason = "needs-approval"
	WaitReview          Reason = "needs-review"
	WaitDaily           Reason = "daily_usd"
	WaitRankDaily       Reason = "rank_daily_usd"
	WaitGroundCap       Reason = "ground_usd"
	WaitScopeCap        Reason = "scope_usd"
	WaitRunCap          Reason = "run_usd"
	WaitIterations      Reason = "run_iterations"
	WaitScopesPerDay    Reason = "scopes_per_day"
	WaitConcurrentRanks Reason = "concurrent_ranks"
	WaitConcurrentTurns Reason = "concurrent_turns"
	WaitConcurrentRuns  Reason = "concurrent_runs"
	WaitAwaiting        Reason = "awaiting_approval"
	WaitOpenPRs         Reason = "open_prs"
	WaitProvider        Reason = "provider"
	WaitRateLimit       Reason = "rate-limit"
	WaitForge           Reason = "forge"
	WaitRunner          Reason = "runner"
	WaitArchived        Reason = "archived"
	WaitBaseRed         Reason = "tests-red"
	WaitSetup           Reason = "setup-failed"
)

// Why an issue is parked.
const (
	ParkUnscopeable   Reason = "unscopeable"
	ParkStale         Reason = "stale"
	ParkBadPack       Reason = "bad-pack"
	ParkSelftest      Reason = "selftest"
	ParkVoided        Reason = "offer-voided"
	ParkAlreadyPasses Reason = "already-passes"
	ParkNoImprovement Reason = "no-improvement"
	ParkUnverified    Reason = "unverified"
	ParkPriceSpent    Reason = "price-spent"
	ParkTurnCap       Reason = "out-of-budget"
	ParkIssueCap      Reason = "issue_usd"
	ParkReviewRounds  Reason = "review_rounds"
	ParkFailures      Reason = "failures"
	ParkClosed        Reason = "upstream-closed"
	ParkPullClosed    Reason = "pr-closed"
	ParkStopped       Reason = "stopped"
	ParkByHand        Reason = "by-hand"
)

type advice struct{ meaning, wayOut string }

const (
	tomorrow  = "It clears at midnight UTC, or as reservations are released; or raise "
	newPack   = "`crucible rescope KEY --reason TEXT` has a new pack written; so does an edit to the issue."
	whenFreed = "It starts when one ends; or raise "
)

var advices = map[Reason]advice{
	WaitPaused:          {"the loop is paused", "Run `crucible resume`, and see that the profile does not say `paused: true`."},
	WaitRepoRemoved:     {"its repository is not in the profile", "Add the repository to `repos` again."},
	WaitLabels:          {"the profile's label rules leave it out", "Change its labels or `repos[].labels`, or run `crucible fix KEY`."},
	WaitT3:              {"T3: its judge needs GPUs or several live components", "Set `allow_t3: true` if the runner has them."},
	WaitRival:           {"someone else's pull request for it is open", "It goes on if that pull request closes with the issue still open."},
	WaitSettle:          {"it was edited a moment ago", "It is ranked again once it has been quiet for `cadence.settle`."},
	WaitBackoff:         {"its last step went wrong, and will be tried again", "Wait, or run `crucible bump KEY` to try now."},
	WaitRanking:         {"unranked issues come first, since one may be better", "It goes on when ranking ends; `crucible bump KEY` does not wait."},
	WaitQueued:          {"it is next in line", "Keep `crucible autopilot` running; `crucible bump KEY` moves it to the front."},
	WaitWorking:         {"work on it is under way", "Follow it with `crucible logs KEY --follow`; it needs `crucible autopilot` to be running."},
	WaitApproval:        {"its pack needs a person's approval", "Approve its pull request, comment `/crucible approve` there, or run `crucible approve KEY`."},
	WaitReview:          {"its draft pull request needs a person's review", "Merge it, request changes or close it."},
	WaitDaily:           {"its next turn does not fit in what is left of today's budget", tomorrow + "`caps.daily_usd`."},
	WaitRankDaily:       {"today's budget for ranking is spent", tomorrow + "`caps.rank_daily_usd`."},
	WaitGroundCap:       {"ground turns may cost nothing", "Raise `caps.ground_usd`."},
	WaitScopeCap:        {"scope turns may cost nothing", "Raise `caps.scope_usd`."},
	WaitRunCap:          {"runs may cost nothing", "Raise `caps.run_usd`."},
	WaitIterations:      {"runs may make no iteration", "Raise `caps.run_iterations`."},
	WaitScopesPerDay:    {"today's scopes are used up", "It clears at midnight UTC; or raise `caps.scopes_per_day`."},
	WaitConcurrentRanks: {"every ranking slot is taken", whenFreed + "`caps.concurrent_ranks`."},
	WaitConcurrentTurns: {"every slot for ground and scope turns is taken", whenFreed + "`caps.concurrent_turns`."},
	WaitConcurrentRuns:  {"every slot for runs is taken", whenFreed + "`caps.concurrent_runs`."},
	WaitAwaiting:        {"enough packs are being written or await approval", "Approve or close one (`crucible inbox`), or raise `caps.awaiting_approval`."},
	WaitOpenPRs:         {"enough pull requests are open or under way", "Merge or close one (`crucible inbox`), or raise `caps.open_prs`."},
	WaitProvider:        {"the model's provider is not answering", "It is probed at least once a minute; `crucible doctor` checks the credential."},
	WaitRateLimit:       {"GitHub's rate limit is reached", "It clears by itself at the limit's reset."},
	WaitForge:           {"its repository cannot be reached", "It is tried again by itself; `crucible doctor` checks the token's access."},
	WaitRunner:          {"turns cannot be started", "It is tried again by itself; `crucible doctor` names the remedy."},
	WaitArchived:        {"its repository is archived", "Unarchive it, or take it out of `repos`."},
	WaitBaseRed:         {"the tests fail on the default branch", "Push a commit that mends them, or change `repos[].test`."},
	WaitSetup:           {"setup fails on the default branch", "Mend `repos[].setup` or the repository; `crucible doctor` shows the output."},

	ParkUnscopeable:   {"unscopeable", "Edit the issue so that it has an objective finish line, or overrule the verdict with `crucible unpark KEY`."},
	ParkStale:         {"stale, already implemented", "Check the evidence and close the issue, or overrule the verdict with `crucible unpark KEY`."},
	ParkBadPack:       {"the pack failed its check", newPack},
	ParkSelftest:      {"the pack failed its selftest", newPack},
	ParkVoided:        {"someone else pushed to the pack's branch", newPack},
	ParkAlreadyPasses: {"the judge already passes on the default branch", "Close the issue if it is fixed. " + newPack},
	ParkNoImprovement: {"the run made no improvement", "`crucible unpark KEY` runs again within the approved price. " + newPack},
	ParkUnverified:    {"the candidate failed verification", "`crucible reverify KEY` checks it again for nothing; `crucible unpark KEY` runs again within the approved price."},
	ParkPriceSpent:    {"out of budget, the approved price is spent", "Raise `caps.run_usd` if it is too low. " + newPack},
	ParkTurnCap:       {"out of budget", "Raise that turn's cap (`caps.ground_usd` or `caps.scope_usd`), or try again with `crucible unpark KEY`."},
	ParkIssueCap:      {"issue_usd is reached", "Raise `caps.issue_usd`; the park then lifts by itself."},
	ParkReviewRounds:  {"review_rounds is reached", "Raise `caps.review_rounds`, or finish the pull request by hand."},
	ParkFailures:      {"it failed five times", "Mend the cause, then run `crucible unpark KEY`."},
	ParkClosed:        {"upstream closed", "Reopening the issue lifts the park."},
	ParkPullClosed:    {"a person closed its pull request", "`crucible unpark KEY` starts again with a new pack."},
	ParkStopped:       {"stopped by a person", "`crucible unpark KEY` carries on."},
	ParkByHand:        {"parked by a person", "`crucible unpark KEY` carries on."},
}

// Reasons lists every reason, in alphabetical order.
func Reasons() []Reason { return slices.Sorted(maps.Keys(advices)) }

// Meaning says the reason in words.
func (r Reason) Meaning() string { return advices[r].meaning }

// WayOut says what would move an issue on. KEY in it stands for the issue.
func (r Reason) WayOut() string { return advices[r].wayOut }
