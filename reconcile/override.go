package reconcile

import (
	"fmt"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Verb is what an operator asks for.
type Verb string

// Verbs about one issue.
const (
	VerbApprove  Verb = "approve"
	VerbPark     Verb = "park"
	VerbUnpark   Verb = "unpark"
	VerbRescope  Verb = "rescope"
	VerbBump     Verb = "bump"
	VerbStop     Verb = "stop"
	VerbReverify Verb = "reverify"
	VerbWish     Verb = "wish"
)

// Verbs about the whole loop, which the controller carries out itself.
const (
	VerbPause  Verb = "pause"
	VerbResume Verb = "resume"
	VerbTriage Verb = "triage"
)

// Override is an operator's command.
type Override struct {
	Verb   Verb         `json:"verb"`
	Actor  domain.Login `json:"actor"`
	Reason string       `json:"reason,omitempty"` // park: why; rescope: the guidance
	Wish   Wish         `json:"wish,omitempty"`   // empty takes a wish back
	Halt   bool         `json:"halt,omitempty"`   // taking a wish back also ends its paid turn
	// Most, if set, is all that a WishGround may spend, however many tries it takes.
	Most domain.Money `json:"most,omitempty"`
	// Digest is the pack that the approver was shown, or the start of its digest. Empty means the one on offer.
	Digest domain.Digest `json:"digest,omitempty"`
}

// Answer is what the operator is told.
type Answer struct {
	Text    string `json:"text"`
	Refused bool   `json:"refused,omitempty"`
}

func refuse(format string, args ...any) Answer {
	return Answer{Text: fmt.Sprintf(format, args...), Refused: true}
}

func (o Override) applyTo(d *decider) {
	if d.Status == Done {
		d.answer = refuse("is done: its pull request was merged")
		return
	}
	switch o.Verb {
	case VerbApprove:
		d.answer = d.approve(o)
	case VerbPark:
		d.answer = d.parkByHand(o)
	case VerbUnpark:
		d.answer = d.unpark(o)
	case VerbRescope:
		d.answer = d.rescopeByHand(o)
	case VerbBump:
		d.answer = d.bump(o)
	case VerbStop:
		d.answer = d.stop(o)
	case VerbReverify:
		d.answer = d.reverify(o)
	case VerbWish:
		d.answer = d.wish(o)
	default:
		d.answer = refuse("cannot be given the command %q", o.Verb)
	}
}

// obey logs an override that changed something.
func (d *decider) obey(o Override, text string) Answer {
	order := strings.TrimSpace(string(o.Verb) + " " + o.Reason)
	if o.Verb == VerbWish {
		order = string(o.Wish) + ", by hand"
	}
	d.note(EventOverride, o.Actor, "%s", order)
	return Answer{Text: text}
}

func (d *decider) refuseParked() Answer {
	return refuse("is parked (%s): unpark it first", d.Park)
}

func (d *decider) approve(o Override) Answer {
	switch {
	case d.Park != nil:
		return d.refuseParked()
	case d.Pack == nil || d.Pack.Offer == nil:
		return refuse("has no pack on offer: it is %s", d.Status)
	case !strings.HasPrefix(string(d.Pack.Digest), string(o.Digest)):
		return refuse("now has pack %s on offer, not %s: read that one first", d.Pack.Digest.Short(), o.Digest.Short())
	case !MayApprove(d.profile.Approval, domain.Person{Login: o.Actor, CanWrite: true}):
		return refuse("cannot be approved by %s, who is not in approval.approvers", o.Actor)
	case d.approved():
		return Answer{Text: "was already approved, by " + string(d.Pack.Approval.By)}
	}
	answer := d.obey(o, fmt.Sprintf("approved: pack %s may run for at most %s, and %s with its review rounds", d.Pack.Digest.Short(), d.Pack.Terms.Run, d.Pack.Terms.Ceiling))
	d.setApproval(&Approval{By: o.Actor, Via: ViaCommand, At: d.now})
	return answer
}

func (d *decider) parkByHand(o Override) Answer {
	if d.Park != nil && d.Park.Reason == ParkByHand && d.Park.Detail == o.Reason {
		return Answer{Text: "was already parked"}
	}
	d.park(ParkByHand, o.Reason)
	d.Park.Actor, d.ParkAfter = o.Actor, nil
	return d.obey(o, "parked")
}

func (d *decider) unpark(o Override) Answer {
	switch {
	case d.Park == nil && d.ParkAfter == nil:
		return Answer{Text: "was not parked"}
	case !d.open() && (d.Fix == nil || d.Fix.Phase != domain.PullOpen):
		return refuse("is %s upstream: reopen it first", d.Upstream.State)
	case d.Park != nil && (d.Park.Reason == ParkIssueCap || d.Park.Reason == ParkReviewRounds):
		return refuse("would only park again (%s). %s", d.Park, d.Park.Reason.WayOut())
	}
	d.free("unparked by " + string(o.Actor))
	return d.obey(o, "unparked")
}

// free lifts any park on a person's word, and clears away whatever would bring it straight back.
func (d *decider) free(why string) {
	if verdict := d.Verdict(); verdict != nil && (verdict.Tier == domain.TierN || verdict.Tier == domain.Stale) {
		verdict.Overruled = true
	}
	if d.Fix != nil && d.Fix.Phase == domain.PullClosed {
		d.Fix = nil
	}
	if d.Pack != nil && d.Fix == nil && (d.Pack.Voided || d.approved() && !d.delivering() && d.Pack.allowance() <= 0) {
		d.shelve("A new pack will come as a new pull request.")
	}
	d.ParkAfter = nil
	d.lift(why)
}

func (d *decider) rescopeByHand(o Override) Answer {
	switch {
	case d.Fix != nil && d.Fix.Phase == domain.PullOpen:
		return refuse("has an open pull request: close %s first", d.Fix.URL)
	case !d.open():
		return refuse("is %s upstream: reopen it first", d.Upstream.State)
	case d.Status == Scoped && !d.Pack.Frozen.IsZero() || d.Status == Running && d.delivering() && d.Candidate.Proof != nil:
		// Its pull request may exist already, and would be left behind with nobody watching it.
		return refuse("is being published: try again in a moment, or park it first")
	}
	d.rescope(o.Reason)
	d.free("rescoped by " + string(o.Actor))
	return d.obey(o, "will be scoped afresh")
}

func (d *decider) bump(o Override) Answer {
	if d.Park != nil {
		return d.refuseParked()
	}
	d.BumpedAt, d.Retry.NotBefore = d.now, time.Time{}
	return d.obey(o, "moved to the front of the queue")
}

func (d *decider) stop(o Override) Answer {
	if d.Park != nil || d.Turn == nil && !d.running() || d.ParkAfter != nil {
		return Answer{Text: "had nothing left to stop"}
	}
	park := d.newPark(ParkStopped, "")
	park.Actor = o.Actor
	if !d.running() {
		d.Park = park
		return d.obey(o, "stopped and parked")
	}
	d.stopTurn()
	d.ParkAfter = park
	return d.obey(o, "stopping: it publishes what it has kept, then parks")
}

func (d *decider) reverify(o Override) Answer {
	switch {
	case d.Park != nil && d.Park.By() == Human:
		return d.refuseParked()
	case d.Park == nil && d.running():
		return refuse("is running: wait for it to finish")
	case d.approved() && d.Candidate != nil:
		d.Candidate.Rejected, d.Candidate.Proof = false, nil
	case d.approved() && d.Fix != nil && d.Fix.Phase == domain.PullOpen:
		d.Candidate = &Candidate{At: d.now}
	default:
		return refuse("has no candidate to verify: it is %s", d.Status)
	}
	d.lift("verifying again")
	return d.obey(o, "will be verified again")
}

func (d *decider) wish(o Override) Answer {
	switch {
	case o.Wish == "":
		if d.Wish = ""; o.Halt {
			d.stopTurn()
		}
		return Answer{Text: "is back in the queue"}
	case d.Reached(o.Wish):
		return Answer{Text: "was already there"}
	case d.Park != nil:
		return d.refuseParked()
	}
	d.Wish, d.WishCeiling, d.Retry.NotBefore = o.Wish, 0, time.Time{}
	if o.Most > 0 {
		d.WishCeiling = d.Spent + o.Most
	}
	return d.obey(o, "taken up")
}
