package reconcile

import (
	"fmt"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// ParkedBy says who parked an issue, and so whether it may lift by itself.
type ParkedBy string

// Parkers.
const (
	Machine ParkedBy = "machine"
	Human   ParkedBy = "human"
)

// Park is why an issue has been set aside.
type Park struct {
	Reason  Reason        `json:"reason"`
	Detail  string        `json:"detail,omitempty"`
	Actor   domain.Login  `json:"actor,omitempty"`
	At      time.Time     `json:"at"`
	Content domain.Digest `json:"content,omitempty"` // the text at the time
	Cap     domain.Money  `json:"cap,omitempty"`     // ParkTurnCap: the cap that was too low
}

// By says whether a person made the park.
func (p *Park) By() ParkedBy {
	switch p.Reason {
	case ParkByHand, ParkStopped, ParkPullClosed:
		return Human
	default:
		return Machine
	}
}

// String is the reason in words. A person's own reason stands alone.
func (p *Park) String() string {
	switch {
	case p.Detail == "":
		return p.Reason.Meaning()
	case p.Reason == ParkByHand:
		return p.Detail
	default:
		return p.Reason.Meaning() + ": " + p.Detail
	}
}

func (r Reason) liftsWithCaps() bool {
	return r == ParkIssueCap || r == ParkTurnCap || r == ParkReviewRounds
}

// endsPack reports whether a park is the pack's own last word, so that new text calls for a new pack.
func (r Reason) endsPack() bool {
	switch r {
	case ParkNoImprovement, ParkUnverified, ParkAlreadyPasses, ParkPriceSpent, ParkVoided:
		return true
	default:
		return false
	}
}

func (d *decider) newPark(reason Reason, detail string) *Park {
	return &Park{Reason: reason, Detail: detail, At: d.now, Content: d.Content}
}

func (d *decider) park(reason Reason, detail string) { d.setPark(d.newPark(reason, detail)) }

// setPark sets the issue aside. A machine never replaces a person's park.
func (d *decider) setPark(park *Park) {
	if d.Park == nil || d.Park.By() == Machine || park.By() == Human {
		d.Park = park
	}
}

func (d *decider) lift(why string) {
	d.Park, d.Retry, d.lifted = nil, Retry{}, why
}

// liftPark lifts a machine park whose cause has gone.
func (d *decider) liftPark() {
	park := d.Park
	if park == nil || park.By() == Human {
		return
	}
	switch {
	case park.Reason == ParkReviewRounds:
		if d.Fix == nil || d.Fix.Rounds < d.profile.Caps.ReviewRounds {
			d.lift("review_rounds was raised")
		}
	case !d.open() && d.Fix == nil:
	case park.Reason == ParkClosed:
		if d.open() {
			d.lift("reopened upstream")
		}
	case park.Reason == ParkIssueCap:
		if price := d.priceIfLifted(); price > 0 && d.Spent+price <= d.profile.Caps.Issue {
			d.lift("the next turn fits within issue_usd")
		}
	case park.Reason == ParkTurnCap && d.priceIfLifted() > park.Cap:
		d.lift("the turn's cap was raised")
	case d.Content != park.Content && d.Fix == nil:
		if park.Reason.endsPack() {
			d.shelve("The issue has changed, so it will be ranked and scoped afresh.")
		}
		d.lift("the issue's text changed")
	}
}

// priceIfLifted is the cap of the paid turn that the issue would need, were it not parked.
func (d *decider) priceIfLifted() domain.Money {
	free := *d.Issue
	free.Park, free.Rival, free.Unread, free.Unlisted = nil, 0, false, false
	_, price := free.next(d.profile)
	return price
}

func (Exhausted) applyTo(d *decider) {
	if kind, price := d.next(d.profile); d.Park == nil && d.Turn == nil && d.Spent+price > d.profile.Caps.Issue {
		d.park(ParkIssueCap, fmt.Sprintf("%s spent, and a %s turn may cost %s", d.Spent, kind, price))
	}
}

// parkOnVerdict holds for a cached verdict too, so that undoing an edit does not free the issue.
func (d *decider) parkOnVerdict() {
	verdict := d.Verdict()
	if verdict == nil || verdict.Overruled || d.derive() != New || d.Pack != nil || d.Turn != nil {
		return
	}
	switch verdict.Tier {
	case domain.TierN:
		d.park(ParkUnscopeable, verdict.Rationale)
	case domain.Stale:
		d.park(ParkStale, verdict.Rationale)
	default:
	}
}

// shelve gives the pack up, with all work on it, and closes its offer with a farewell.
func (d *decider) shelve(farewell string) {
	if d.inTurn(domain.TurnScope, domain.TurnSelftest, domain.TurnRun, domain.TurnVerify) {
		d.Turn = nil
	}
	if d.Pack == nil {
		return
	}
	d.closeOffer(farewell)
	offering, publishing := d.Pack.Offer == nil && !d.Pack.Frozen.IsZero(), d.delivering() && d.Candidate.Proof != nil
	d.Stray = d.Stray || d.Fix == nil && (offering || publishing)
	d.Shelved, d.Pack, d.Candidate = d.Pack, nil, nil
}

func (d *decider) closeOffer(farewell string) {
	if offer := d.Pack.Offer; offer != nil && offer.Phase == domain.PullOpen {
		offer.Phase = domain.PullClosed
		d.tell(domain.Notice{ID: "outcome", Pull: offer.Key, Text: farewell, Close: true})
	}
}
