package reconcile

import (
	"cmp"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// admission is the room that is left during one pass of Plan.
type admission struct {
	profile *domain.Profile
	holds   Holds
	now     time.Time
	wake    time.Time

	money, rankMoney   domain.Money
	ranks, turns, runs int
	scopes, packs, prs int
	earmarked          domain.Money // for the scopes that the ground turns under way will lead to
	// ranking is set while a better issue than any known may be about to turn up.
	ranking bool
}

func newAdmission(l Ledger, p *domain.Profile, now time.Time) *admission {
	caps := p.Caps
	a := &admission{
		profile: p, holds: l.Holds, now: now, wake: domain.NextDay(now),
		money:     caps.Daily - l.Spent - l.Reserved,
		rankMoney: caps.RankDaily - l.RankSpent - l.RankReserved,
		ranks:     l.FreeSlots(p, domain.TurnRank),
		turns:     l.FreeSlots(p, domain.TurnScope),
		runs:      l.FreeSlots(p, domain.TurnRun),
		scopes:    caps.ScopesPerDay - l.Scopes - l.Live[domain.TurnGround],
		packs:     caps.AwaitingApproval - l.taken(p, SlotPack),
		prs:       caps.OpenPRs - l.taken(p, SlotPR),
		earmarked: caps.Scope * domain.Money(l.Live[domain.TurnGround]),
		ranking:   l.Live[domain.TurnRank] > 0,
	}
	for _, h := range l.Holds {
		a.before(h.Until)
	}
	return a
}

// before reports whether t is still to come, and if so notes it as a time to plan again.
func (a *admission) before(t time.Time) bool {
	if t.After(a.now) && t.Before(a.wake) {
		a.wake = t
	}
	return t.After(a.now)
}

// consider returns why an issue must wait, or nothing if its turn may start. The reasons that
// would outlast the others come first.
func (a *admission) consider(c candidate) Reason {
	if c.Status == Scoped && c.Pack.Frozen.IsZero() {
		return WaitRunCap
	}
	if c.stage == StageWorking && c.Turn == nil && c.Retry.NotBefore.After(a.now) {
		return WaitBackoff
	}
	byHand := c.Wish != ""
	if reason := a.standing(c.Key.Repo, c.stage, c.kind, c.Tier(), !c.wanted && !byHand, c.Wish == WishGround); reason != "" {
		return reason
	}
	switch {
	case a.before(c.Retry.NotBefore):
		return WaitBackoff
	case c.kind != domain.TurnRun && !c.Urgent() && a.before(c.EditedAt.Add(a.profile.Cadence.Settle.Std())):
		return WaitSettle
	case c.Spent+c.price > a.profile.Caps.Issue:
		return ParkIssueCap
	}
	return a.room(c)
}

func (a *admission) considerCohort(c Cohort) Reason {
	kind := c.Stage.Action(a.profile)
	if reason := a.standing(c.Repo, c.Stage, kind, c.Tier, c.Excluded, false); reason != "" {
		return reason
	}
	return cmp.Or(a.room(candidate{Issue: &Issue{}, kind: kind, price: a.profile.TurnCap(kind)}), WaitQueued)
}

// standing returns a reason that no other pick of this pass has a part in.
func (a *admission) standing(name domain.Repo, stage Stage, kind domain.TurnKind, tier domain.Tier, excluded, onlyGround bool) Reason {
	p := a.profile
	repo, known := p.Repo(name)
	switch {
	case !known:
		return WaitRepoRemoved
	case stage == StageWorking || stage == StageResting:
		return WaitWorking
	case stage == StageOffered:
		return WaitApproval
	case stage == StageReview:
		return WaitReview
	case stage == StageClaimed:
		return WaitRival
	case excluded:
		return WaitLabels
	case tier == domain.T3 && !p.AllowT3 && (kind == domain.TurnGround && !onlyGround || kind == domain.TurnScope):
		return WaitT3
	case p.Paused:
		return WaitPaused
	}
	if h, held := a.holds.Blocking(p, repo, kind, a.now); held && (!onlyGround || h.Scope != HoldBase(name)) {
		return h.Reason
	}
	switch {
	case p.Caps.Daily == 0:
		return WaitDaily
	case kind == domain.TurnRank && p.Caps.RankDaily == 0:
		return WaitRankDaily
	case kind == domain.TurnRank:
		return ""
	case kind == domain.TurnRun && p.Caps.Run == 0:
		return WaitRunCap
	case kind == domain.TurnRun && p.Caps.RunIterations == 0:
		return WaitIterations
	case kind == domain.TurnGround && p.Caps.Ground == 0:
		return WaitGroundCap
	case kind != domain.TurnRun && !onlyGround && p.Caps.Scope == 0:
		return WaitScopeCap
	}
	return ""
}

// toScope reports whether a turn is a scope, or the ground turn before one.
func (c candidate) toScope() bool {
	return c.kind == domain.TurnScope || c.kind == domain.TurnGround && c.Wish != WishGround
}

// need is the money that must be free. Only what is about to be scoped is grounded, so a
// ground turn needs room for that scope as well.
func (a *admission) need(c candidate) domain.Money {
	if c.kind == domain.TurnGround && c.toScope() {
		return c.price + a.profile.Caps.Scope + a.earmarked
	}
	return c.price
}

// room returns the cap that leaves no room for a turn, if any does.
func (a *admission) room(c candidate) Reason {
	switch {
	case a.need(c) > a.money:
		return WaitDaily
	case c.kind == domain.TurnRank:
		if c.price > a.rankMoney {
			return WaitRankDaily
		}
		if a.ranks <= 0 {
			a.ranking = a.ranking || a.profile.Caps.ConcurrentRanks > 0
			return WaitConcurrentRanks
		}
	case c.kind == domain.TurnRun:
		if c.Fix == nil && a.prs <= 0 {
			return WaitOpenPRs
		}
		if a.runs <= 0 {
			return WaitConcurrentRuns
		}
	case c.toScope() && a.scopes <= 0:
		return WaitScopesPerDay
	case c.toScope() && a.packs <= 0:
		return WaitAwaiting
	case a.turns <= 0:
		return WaitConcurrentTurns
	case a.ranking && !c.Urgent():
		return WaitRanking
	}
	return ""
}

func (a *admission) admit(c candidate) {
	a.money -= c.price
	switch c.kind {
	case domain.TurnRank:
		a.rankMoney -= c.price
		a.ranks--
	case domain.TurnRun:
		a.runs--
		if c.Fix == nil {
			a.prs--
			a.packs++ // it leaves the packs that await approval
		}
	default:
		a.turns--
		if c.toScope() {
			a.scopes--
			a.packs--
		}
		if c.kind == domain.TurnGround {
			a.earmarked += a.profile.Caps.Scope
		}
	}
}
