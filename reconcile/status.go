package reconcile

import (
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Status is where an issue stands, as users see it.
type Status string

// Statuses.
const (
	New              Status = "new"
	Scoped           Status = "scoped"
	AwaitingApproval Status = "awaiting-approval"
	Running          Status = "running"
	PROpen           Status = "pr-open"
	Parked           Status = "parked"
	Done             Status = "done"
)

// Statuses lists them in the order of the loop.
var Statuses = []Status{New, Scoped, AwaitingApproval, Running, PROpen, Parked, Done}

// derive reads the status off what the issue holds. Nothing sets a status directly, so
// lifting a park resumes exactly where the work stood.
func (is *Issue) derive() Status {
	switch {
	case is.Fix != nil && is.Fix.Phase == domain.PullMerged:
		return Done
	case is.Park != nil:
		return Parked
	case is.running():
		return Running
	case is.Fix != nil:
		return PROpen
	case is.Pack != nil && is.Pack.Offer != nil:
		return AwaitingApproval
	case is.Pack != nil && is.Pack.Proof != nil:
		return Scoped
	default:
		return New
	}
}

// Stage is what an issue needs next. It does not depend on the profile, so it can be indexed and counted.
type Stage string

// The stages that wait for Plan.
const (
	StageUnranked Stage = "unranked"
	StageUnsure   Stage = "unsure" // ranked with low confidence
	StageRanked   Stage = "ranked"
	StageGrounded Stage = "grounded"
	StageApproved Stage = "approved" // a run or a review round is due
)

// The stages that wait for something else.
const (
	StageResting Stage = "resting" // parked or done
	StageWorking Stage = "working" // a turn or a call to the forge is under way
	StageClaimed Stage = "claimed"
	StageOffered Stage = "offered"
	StageReview  Stage = "review"
)

// Admissible lists the stages from which Plan starts turns.
var Admissible = []Stage{StageApproved, StageUnranked, StageUnsure, StageRanked, StageGrounded}

// Admits reports whether Plan starts turns from this stage.
func (s Stage) Admits() bool { return slices.Contains(Admissible, s) }

// Stage says what the issue needs next.
func (is *Issue) Stage() Stage {
	switch is.derive() {
	case Parked, Done:
		return StageResting
	case Running, Scoped:
		return StageWorking
	case PROpen:
		if len(is.Fix.Feedback) > 0 {
			return StageApproved
		}
		return StageReview
	case AwaitingApproval:
		if !is.approved() {
			return StageOffered
		}
		if is.Rival != 0 {
			return StageClaimed
		}
		return StageApproved
	default:
		return is.stageOfNew()
	}
}

func (is *Issue) stageOfNew() Stage {
	verdict := is.Verdict()
	switch {
	case is.Turn != nil || is.Pack != nil || is.Stray || is.needsRead():
		return StageWorking
	case is.Rival != 0 && (is.Ranked != nil || is.Grounded != nil):
		return StageClaimed // every issue gets its first tier, for a fraction of a cent, and then no more is spent
	case verdict == nil:
		return StageUnranked
	case verdict == is.Grounded:
		return StageGrounded
	case verdict.Confidence == domain.Low:
		return StageUnsure
	default:
		return StageRanked
	}
}

// Action is the paid turn that an admissible stage leads to.
func (s Stage) Action(p *domain.Profile) domain.TurnKind {
	switch {
	case s == StageApproved:
		return domain.TurnRun
	case s == StageUnranked:
		return domain.TurnRank
	case s == StageUnsure, s == StageRanked && p.PrescopeGrounded:
		return domain.TurnGround
	default:
		return domain.TurnScope
	}
}

// next is the paid turn that an issue in an admissible stage needs, and the most that it may cost.
func (is *Issue) next(p *domain.Profile) (domain.TurnKind, domain.Money) {
	kind := is.Stage().Action(p)
	if kind == domain.TurnRun && is.Pack != nil {
		return kind, min(p.Caps.Run, is.Pack.allowance())
	}
	if is.Wish == WishGround && is.Rival == 0 {
		kind = domain.TurnGround
		if is.WishCeiling > 0 {
			return kind, min(p.Caps.Ground, is.WishCeiling-is.Spent)
		}
	}
	return kind, p.TurnCap(kind)
}

// allowance is what is left of the approved price for the present round.
func (k *Pack) allowance() domain.Money {
	return min(k.Terms.Run-k.RoundSpent, k.Terms.Ceiling-k.Spent)
}

// Slot is the limit on work in progress that an issue counts against.
type Slot string

// Slots.
const (
	SlotNone Slot = ""
	SlotPack Slot = "pack" // caps.awaiting_approval
	SlotPR   Slot = "pr"   // caps.open_prs
)

// Slot counts work from its first turn, so that finishing it can never pass a cap.
func (is *Issue) Slot() Slot {
	switch {
	case is.Fix != nil && is.Fix.Phase == domain.PullOpen:
		return SlotPR
	case is.Park != nil || is.Fix != nil:
		return SlotNone
	case is.running():
		return SlotPR
	case is.Pack != nil || is.inTurn(domain.TurnGround, domain.TurnScope):
		return SlotPack
	default:
		return SlotNone
	}
}

// Live reports whether Decide may have something to do for the issue without any news.
// The rest of the backlog is reached through Plan, so a restart need not visit it.
func (is *Issue) Live() bool {
	if is.Turn != nil || len(is.Outbox) > 0 || is.Stray || is.needsRead() || is.Watched() != nil {
		return true
	}
	if is.Park != nil {
		return is.Park.Reason.liftsWithCaps()
	}
	return is.Pack != nil && is.Status != Done
}

// Watched is the pull request on which a person may still say something that matters.
func (is *Issue) Watched() *Pull {
	if is.Fix != nil {
		if is.Fix.Phase == domain.PullOpen {
			return &is.Fix.Pull
		}
		return nil
	}
	if is.Pack == nil || is.Pack.Offer == nil {
		return nil
	}
	if is.Park == nil && is.delivering() && is.Candidate.Proof != nil {
		return nil // its pull request may exist already, so it is too late to call the work off
	}
	// An offer merged by someone who may not approve can still be approved in a comment.
	if offer := is.Pack.Offer; offer.Phase == domain.PullOpen || !is.approved() && !is.Pack.Voided {
		return offer
	}
	return nil
}

// TierOrder sorts tiers, best first. A tier that a person has overruled comes just before T3.
func (is *Issue) TierOrder() int {
	if is.Stage() == StageUnranked {
		return 0
	}
	switch is.Tier() {
	case domain.T0:
		return 0
	case domain.T1:
		return 1
	case domain.T2:
		return 2
	case domain.T3:
		return 4
	default:
		return 3
	}
}
