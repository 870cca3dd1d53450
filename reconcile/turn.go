package reconcile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

func (a Admitted) applyTo(d *decider) {
	d.Turn = &Turn{Name: a.Name, Kind: a.Kind, Cap: a.Cap, Content: d.Content}
	// A rank costs less than the request that would confirm it.
	d.Turn.Cleared = !a.Kind.Paid() || a.Kind == domain.TurnRank && d.Content != ""
	detail := string(a.Kind)
	if a.Kind.Paid() {
		detail += ", at most " + a.Cap.String()
	}
	d.events = append(d.events, Event{Kind: EventTurnStart, Turn: a.Name, Detail: detail})
}

// A turn is cleared only if the issue, as the forge shows it now, would have been given it.
func (c Checked) applyTo(d *decider) {
	if d.Turn == nil || d.Turn.Name != c.Turn || d.Turn.Cleared {
		return
	}
	turn, fresh := d.Turn, c.Read.Version == d.Upstream.Version
	d.Turn = nil
	c.Read.applyTo(d)
	if c.Pull != nil {
		c.Pull.applyTo(d)
	}
	d.settle()
	repo, _ := d.profile.Repo(d.Key.Repo)
	if _, wanted := repo.Labels.Weigh(d.Upstream.Labels); !d.Stage().Admits() || !wanted && d.Wish == "" {
		return
	}
	if kind, _ := d.next(d.profile); fresh && kind == turn.Kind && (kind == domain.TurnRun || turn.Content == "" || turn.Content == d.Content) {
		turn.Cleared, turn.Content = true, d.Content
		d.Turn = turn
	}
}

// stopTurn ends the current turn early. What it has already made is still applied.
func (d *decider) stopTurn() {
	switch {
	case d.Turn == nil:
	case !d.Turn.Cleared:
		d.Turn = nil
	case d.Turn.Kind.Paid() || d.Park != nil:
		d.Turn.Stop = true
	}
}

func (e Ended) applyTo(d *decider) {
	r := e.Result
	detail := fmt.Sprintf("%s, cost %s", r.Outcome, e.Cost)
	if r.Detail != "" {
		detail += ": " + r.Detail
	}
	d.events = append(d.events, Event{Kind: EventTurnEnd, Turn: e.Turn, Detail: detail})
	if d.Turn == nil || d.Turn.Name != e.Turn {
		return
	}
	turn := *d.Turn
	d.Turn = nil
	if turn.Kind == domain.TurnRun {
		d.Pack.Spent += e.Cost
		d.Pack.RoundSpent += e.Cost
	}
	if turn.Stop && d.Fix != nil {
		d.Fix.Cursor = "" // so that remarks made during the turn are read again, though no round is answered
	}
	switch {
	case r.Outcome == domain.OutcomeDone:
		d.Retry = Retry{}
		d.accept(turn, r)
	case turn.Stop:
	case r.Outcome == domain.OutcomeRejected:
		d.reject(r)
	case r.Outcome == domain.OutcomeOutOfBudget && turn.Kind == domain.TurnRun:
		d.giveUpRun(ParkPriceSpent, "the run kept nothing within "+turn.Cap.String())
	case r.Outcome == domain.OutcomeOutOfBudget:
		d.park(ParkTurnCap, fmt.Sprintf("the %s turn needed more than %s", turn.Kind, turn.Cap))
		if d.Park.Reason == ParkTurnCap {
			d.Park.Cap = turn.Cap
		}
	case r.Outcome == domain.OutcomeFailed:
		d.fail(fmt.Sprintf("%s: %s", turn.Kind, r.Detail))
	case r.Outcome != domain.OutcomeInterrupted && r.Outcome != domain.OutcomeStopped && !turn.Kind.Paid():
		// A paid turn waits for the Hold on its obstacle to clear; this one is ours to restart.
		d.postpone(fmt.Sprintf("%s: %s", turn.Kind, r.Detail), 0)
	}
}

func (d *decider) accept(turn Turn, r domain.TurnResult) {
	switch turn.Kind {
	case domain.TurnRank:
		d.Ranked = d.judged("ranked", turn, r.Verdict)
	case domain.TurnGround:
		d.Grounded = d.judged("grounded", turn, r.Verdict)
	case domain.TurnScope:
		d.Pack = &Pack{Name: turn.Name, Digest: r.Pack.Digest(), Goal: r.Pack.Goal, Content: turn.Content, Base: r.Base}
	case domain.TurnSelftest:
		d.Pack.Proof, d.Guidance = r.Proof, ""
	case domain.TurnRun:
		d.Candidate = &Candidate{Patch: domain.DigestOf(r.Patch), Base: r.Base, Summary: r.Summary, At: d.now}
	case domain.TurnVerify:
		if d.Candidate.Patch == "" {
			d.reportRecheck("Verified again: the judge fails before this change and passes after it.", "")
			return
		}
		d.Candidate.Base, d.Candidate.Proof = cmp.Or(r.Base, d.Candidate.Base), r.Proof
	}
}

func (d *decider) judged(how string, turn Turn, v *domain.Verdict) *Judgement {
	change := string(v.Tier)
	if old := d.Tier(); old != "" && old != v.Tier {
		change += " (was " + string(old) + ")"
	}
	d.events = append(d.events, Event{Kind: EventVerdict, Turn: turn.Name, Detail: strings.TrimSpace(fmt.Sprintf("%s %s: %s", how, change, v.Rationale))})
	return &Judgement{Verdict: *v, Content: turn.Content}
}

func (d *decider) reject(r domain.TurnResult) {
	switch r.Rejection {
	case domain.RejectBadPack, domain.RejectSelftest:
		d.shelve("")
		d.Guidance = "The last pack was rejected: " + r.Detail
		if r.Rejection == domain.RejectBadPack {
			d.park(ParkBadPack, r.Detail)
		} else {
			d.park(ParkSelftest, r.Detail)
		}
	case domain.RejectAlreadyPasses:
		d.giveUpRun(ParkAlreadyPasses, r.Detail)
	case domain.RejectNoImprovement:
		d.giveUpRun(ParkNoImprovement, r.Detail)
	default:
		d.giveUpRun(ParkUnverified, r.Detail)
	}
}

// giveUpRun parks a first run that has nothing to publish, and answers a review round that has not.
func (d *decider) giveUpRun(reason Reason, detail string) {
	switch {
	case d.Fix != nil && d.Candidate != nil && d.Candidate.Patch == "":
		d.reportRecheck("Verified again, and this time it failed.", detail)
	case d.Fix != nil:
		d.answerRound("No change was pushed for this feedback: "+reason.Meaning()+".", detail)
	default:
		if d.Candidate != nil {
			d.Candidate.Rejected = true
		}
		d.park(reason, detail)
		if d.Pack != nil && d.Pack.Offer != nil {
			text := "The run ended without a pull request: " + reason.Meaning() + ". Comment `/crucible rescope` for a new pack, or close this to leave the issue alone."
			d.tell(domain.Notice{ID: "outcome", Pull: d.Pack.Offer.Key, Text: text, Quote: detail})
		}
	}
}

func (d *decider) reportRecheck(text, detail string) {
	d.Candidate, d.Fix.Cursor = nil, ""
	d.note(EventReview, "", "%s", strings.TrimSpace(text+" "+detail))
	d.tell(domain.Notice{ID: "reverify", Pull: d.Fix.Key, Text: text, Quote: detail})
}
