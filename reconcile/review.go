package reconcile

import (
	"fmt"
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
)

func (p Published) applyTo(d *decider) {
	if d.Fix != nil && d.Fix.Head == p.Pull.Head {
		return
	}
	d.Retry = Retry{}
	if d.Fix == nil {
		d.Fix = &Fix{Pull: Pull{Phase: domain.PullOpen}, Root: p.Candidate.Base}
	}
	first := d.Fix.Key.IsZero()
	d.Fix.Pull.Pull, d.Fix.Held = p.Pull, p.Held
	d.Fix.Patches = append(d.Fix.Patches, p.Candidate.Patch)
	d.note(EventPublish, "", "pushed %s to %s", p.Pull.Head.Short(), p.Pull.URL)
	if !first {
		text := "Pushed " + string(p.Pull.Head) + " for this feedback. It is verified against the same frozen judge."
		if p.Held {
			text += " CI is held for it: comment `/crucible ready` once you have read it."
		}
		d.Fix.Release = false // whoever asked had not read this commit
		d.answerRound(text, p.Candidate.Summary)
		return
	}
	d.Candidate = nil
	if d.inTurn(domain.TurnRun, domain.TurnVerify) {
		d.Turn = nil
	}
	if d.unshelve(); d.Pack != nil {
		d.Pack.RoundSpent = 0
		d.closeOffer(fixIsAt(p.Pull))
	}
}

func fixIsAt(pull domain.Pull) string {
	return "The run is finished, and its fix is at " + pull.URL + "."
}

// unshelve takes back a pack that was given up too late to stop its fix, since review rounds need its judge.
func (d *decider) unshelve() {
	if d.Pack == nil && d.Shelved != nil && d.Shelved.Approval != nil {
		d.Pack, d.Shelved, d.Stray, d.Guidance = copyOf(d.Shelved), nil, false, ""
		d.Pack.RoundSpent = 0
	}
}

// answerRound ends a review round with its one comment.
func (d *decider) answerRound(text, quote string) {
	d.Fix.Rounds++
	d.tell(domain.Notice{ID: fmt.Sprintf("round-%d", d.Fix.Rounds), Pull: d.Fix.Key, Text: text, Quote: quote})
	// Remarks made during the round were passed over; without the cursor they are read again.
	d.Candidate, d.Fix.Feedback, d.Fix.Cursor = nil, nil, ""
	if d.Pack != nil {
		d.Pack.RoundSpent = 0
	}
}

// The patch is verified again on top of the person's commits, which costs no model call.
func (Moved) applyTo(d *decider) {
	if d.Fix != nil && d.Candidate != nil {
		d.note(EventReview, "", "the branch moved, so the change is verified again on top")
		d.Candidate.Base, d.Candidate.Proof = "", nil
	}
}

func (r Released) applyTo(d *decider) {
	if d.Fix == nil || !d.Fix.Release {
		return
	}
	d.Fix.Pull.Pull, d.Fix.Held, d.Fix.Release, d.Retry = r.Pull, false, false, Retry{}
	d.note(EventPublish, "", "CI released at %s", r.Pull.Head.Short())
	text := "The CI marker is off, and checks will run."
	if !r.Clean {
		text = "Checks will run. This branch holds someone else's commits, so nothing was rewritten: if you squash, delete the CI skip marker from the message."
	}
	d.tell(domain.Notice{ID: "ready", Pull: d.Fix.Key, Text: text})
}

func (d *decider) watchFix(state domain.PullState) {
	d.Fix.Phase, d.Fix.Cursor = state.Phase, state.Cursor
	switch state.Phase {
	case domain.PullMerged:
		d.note(EventReview, state.MergedBy.Login, "merged %s", d.Fix.URL)
		d.Turn, d.Candidate, d.Fix.Feedback = nil, nil, nil
	case domain.PullClosed:
		d.shelve("")
		d.ParkAfter, d.Fix.Feedback = nil, nil
		d.park(ParkPullClosed, d.Fix.URL)
	case domain.PullOpen:
		if !d.running() {
			d.hearWriters(state.Remarks)
		}
	}
}

// hearWriters acts on the writers' remarks that no round has dealt with.
func (d *decider) hearWriters(all []domain.Remark) {
	var feedback []domain.Remark
	asking := map[domain.Login]bool{}
	for _, r := range all {
		writer := !r.By.Bot && r.By.CanWrite || MayApprove(d.profile.Approval, r.By)
		// What was said before a lost database's last push has had its answer.
		answered := !d.approved() && r.At.Before(d.Fix.PushedAt)
		if !writer || answered || slices.Contains(d.Fix.Handled, r.ID) {
			continue
		}
		switch command, _ := commandOf(r); {
		case command == CommandReady:
			d.Fix.Handled = append(d.Fix.Handled, r.ID)
			if d.Fix.Held && !r.At.Before(d.Fix.PushedAt) {
				d.Fix.Release = true
				d.note(EventReview, r.By.Login, "let CI run")
			}
			continue
		case command == CommandRevise, r.Kind == domain.RemarkChanges:
			asking[r.By.Login] = true
		case r.Kind == domain.RemarkApproval:
			delete(asking, r.By.Login)
		}
		r.Body = clip(r.Body)
		feedback = append(feedback, r)
	}
	// Talk alone starts nothing, but it goes to the agent with the next request.
	if len(asking) == 0 && len(d.Fix.Feedback) == 0 {
		return
	}
	for _, r := range feedback {
		d.Fix.Handled, d.Fix.Feedback = append(d.Fix.Handled, r.ID), append(d.Fix.Feedback, r)
		if asking[r.By.Login] {
			delete(asking, r.By.Login)
			d.note(EventReview, r.By.Login, "asked for changes")
		}
	}
}

// limitRounds keeps a run that could not be admitted from waiting for ever.
func (d *decider) limitRounds() {
	if d.Stage() != StageApproved {
		return
	}
	switch {
	case !d.approved():
		// It takes no round's number, which would overwrite the answer that the lost database gave.
		d.Fix.Feedback = nil
		d.tell(domain.Notice{
			ID: "unfunded", Pull: d.Fix.Key,
			Text: "No change was pushed: this pull request was made with a database that has since been lost, and with it the approved price.",
		})
	case d.Fix != nil && d.Fix.Rounds >= d.profile.Caps.ReviewRounds:
		d.park(ParkReviewRounds, fmt.Sprintf("%d used", d.Fix.Rounds))
		d.tell(domain.Notice{
			ID: fmt.Sprintf("round-%d", d.Fix.Rounds+1), Pull: d.Fix.Key,
			Text: "This feedback is waiting: the pull request has used its review rounds. Raising `caps.review_rounds` starts another.",
		})
	case d.Pack.allowance() <= 0:
		d.giveUpRun(ParkPriceSpent, d.Pack.Spent.String()+" spent")
	}
}
