package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Snapshot is a stored issue, and the news about it, if any. An issue that is not tracked
// yet has only its Key.
type Snapshot struct {
	Issue *Issue
	News  Observation
}

// Decision is what should be stored, in one transaction, and what should be done afterwards.
type Decision struct {
	Issue   *Issue
	Events  []Event
	Effects []Effect  // most urgent first
	Wake    time.Time // when to decide again, if no news comes first
	Answer  Answer    // to an Override
}

// Decide applies the news, then the rules that hold whatever the news was. It never starts
// a paid turn, and leaves the snapshot as it found it.
func Decide(s Snapshot, p *domain.Profile, now time.Time) Decision {
	d := &decider{Issue: s.Issue.clone(), profile: p, now: now.UTC()}
	if s.News != nil {
		s.News.applyTo(d)
	}
	d.settle()
	if status := d.derive(); status != d.Status {
		event := Event{Kind: EventStatus, From: d.Status, To: status, Detail: d.lifted}
		if status == Parked {
			event.Detail = d.Park.String()
		}
		d.events = append(d.events, event)
		d.Status, d.Since = status, d.now
	}
	decision := Decision{Issue: d.Issue, Events: d.events, Effects: d.effects(), Answer: d.answer}
	if d.Retry.NotBefore.After(now) && d.Live() {
		decision.Wake = d.Retry.NotBefore
	}
	return decision
}

// decider is one call of Decide.
type decider struct {
	*Issue
	profile *domain.Profile
	now     time.Time
	events  []Event
	answer  Answer
	lifted  string // why a park was lifted
}

func (d *decider) note(kind EventKind, actor domain.Login, format string, args ...any) {
	d.events = append(d.events, Event{Kind: kind, Actor: actor, Detail: fmt.Sprintf(format, args...)})
}

// settle applies the standing rules.
func (d *decider) settle() {
	if d.derive() == Done {
		d.Park, d.ParkAfter, d.Wish, d.BumpedAt = nil, nil, "", time.Time{}
		return
	}
	if d.ParkAfter != nil && !d.running() {
		d.setPark(d.ParkAfter)
		d.ParkAfter = nil
	}
	d.liftPark()
	d.followClosure()
	d.parkOnVerdict()
	d.freezeTerms()
	d.recount()
	d.limitRounds()
	if _, known := d.profile.Repo(d.Key.Repo); !known || d.Park != nil {
		d.stopTurn()
	}
	d.grantWish()
}

// freezeTerms fixes the price before the offer is made, so that a repeated offer is the same one.
func (d *decider) freezeTerms() {
	if caps := d.profile.Caps; d.derive() == Scoped && d.Pack.Frozen.IsZero() && caps.Run > 0 {
		d.Pack.Frozen = d.now
		d.Pack.Terms = domain.Terms{Run: caps.Run, Rounds: caps.ReviewRounds, Ceiling: caps.Run * domain.Money(1+caps.ReviewRounds)}
	}
}

func (d *decider) grantWish() {
	if d.Park != nil || d.Fix != nil {
		d.Wish, d.BumpedAt = "", time.Time{}
	}
	if d.Wish == "" || d.Reached(d.Wish) || d.WishCeiling > 0 && d.Turn == nil && d.Spent >= d.WishCeiling {
		d.Wish, d.WishCeiling = "", 0
	}
}

// Reached reports whether the issue has come as far as a wish asks.
func (is *Issue) Reached(w Wish) bool {
	switch w {
	case WishGround:
		return is.Pack != nil || is.Fix != nil || is.Grounded != nil && is.Grounded.Content == is.Content && !is.Unread
	case WishScope:
		return is.Fix != nil || is.Pack != nil && is.Pack.Offer != nil
	default:
		return is.Fix != nil
	}
}

func (d *decider) effects() []Effect {
	var effects []Effect
	want := func(e Effect, wanted bool) {
		if wanted {
			effects = append(effects, e)
		}
	}
	want(EffectTurn, d.Turn != nil && d.Turn.Cleared)
	if _, known := d.profile.Repo(d.Key.Repo); !known {
		return effects
	}
	if !d.Retry.NotBefore.After(d.now) {
		free := d.Turn == nil && d.Park == nil && d.Status != Done
		want(EffectSelftest, free && d.Status == New && d.Pack != nil)
		want(EffectVerify, free && d.delivering() && d.Candidate.Proof == nil)
		want(EffectCheck, d.Turn != nil && !d.Turn.Cleared)
		// The last offer is closed before the next is made, so that an issue never has two open.
		want(EffectOffer, d.Status == Scoped && !d.Pack.Frozen.IsZero() && len(d.Outbox) == 0)
		want(EffectPublish, free && d.delivering() && d.Candidate.Proof != nil)
		want(EffectRelease, d.Fix != nil && d.Fix.Release && d.Fix.Phase == domain.PullOpen && !d.running())
		want(EffectRead, d.needsRead())
		want(EffectNotify, len(d.Outbox) > 0)
		want(EffectTrace, d.Stray)
		want(EffectFlag, d.Status == AwaitingApproval && d.Content != cmp.Or(d.Pack.Flagged, d.Pack.Content))
	}
	want(EffectWatch, d.Watched() != nil)
	return effects
}

// MaxFailures is how many failures in a row park an issue.
const MaxFailures = 5

// fail counts a failure, and backs off from one discovery cadence upwards.
func (d *decider) fail(cause string) {
	d.Retry.Failures++
	d.Retry.Cause = cause
	d.Retry.NotBefore = d.now.Add(doubled(d.profile.Cadence.Discovery.Std(), d.Retry.Failures, 30*time.Minute))
	d.note(EventFailure, "", "failure %d of %d: %s", min(d.Retry.Failures, MaxFailures), MaxFailures, cause)
	if d.Retry.Failures >= MaxFailures && d.Park == nil && d.derive() != Done {
		d.park(ParkFailures, cause)
	}
}

// postpone waits out an obstacle without using a retry.
func (d *decider) postpone(cause string, after time.Duration) {
	d.Retry.Deferrals++
	d.Retry.Cause = cause
	d.Retry.NotBefore = d.now.Add(max(after, probeDelay(d.Retry.Deferrals)))
}

// probeDelay keeps an outage probed at least once a minute.
func probeDelay(strikes int) time.Duration { return doubled(time.Second, strikes, time.Minute) }

func doubled(first time.Duration, n int, most time.Duration) time.Duration {
	for ; n > 1 && first < most; n-- {
		first *= 2
	}
	return min(first, most)
}

func (f Failed) applyTo(d *decider) {
	if f.Effect == EffectCheck && d.Turn != nil && !d.Turn.Cleared {
		d.Turn = nil
	}
	cause := fmt.Sprintf("%s: %s", f.Effect, f.Cause)
	switch {
	case f.Obstacle != "":
		d.postpone(cause, f.After)
	case f.Effect != EffectNotify && f.Effect != EffectTrace && f.Effect != EffectRelease:
		d.fail(cause)
	case d.Retry.Refusals+1 < maxRefusals:
		d.Retry.Refusals++
		d.postpone(cause, d.profile.Cadence.Discovery.Std())
	default:
		d.drop(f)
	}
}

// maxRefusals is how often the forge may refuse a chore that the work does not rest on.
const maxRefusals = 3

// drop gives such a chore up. A locked conversation, say, is no reason to park the work.
func (d *decider) drop(f Failed) {
	d.Retry.Refusals = 0
	switch {
	case f.Effect == EffectTrace:
		d.note(EventFailure, "", "could not look for a pull request that was left behind: %s", f.Cause)
		d.Stray = false
	case f.Effect == EffectRelease && d.Fix != nil:
		d.note(EventFailure, "", "could not release CI on %s: %s", d.Fix.Key, f.Cause)
		d.Fix.Release = false
		d.tell(domain.Notice{ID: "ready", Pull: d.Fix.Key, Text: "The CI marker could not be taken off. Comment `/crucible ready` to try again.", Quote: f.Cause})
	case f.Effect == EffectNotify && len(d.Outbox) > 0:
		d.note(EventFailure, "", "could not comment on %s: %s", d.Outbox[0].Pull, f.Cause)
		d.Outbox = d.Outbox[1:]
	}
}

// tell queues a comment, in place of an undelivered one that it would overwrite anyway.
func (d *decider) tell(n domain.Notice) {
	d.Outbox = slices.DeleteFunc(d.Outbox, func(o domain.Notice) bool { return o.ID == n.ID && o.Pull == n.Pull })
	d.Outbox = append(d.Outbox, n)
}

func (n Notified) applyTo(d *decider) {
	d.Retry.Refusals = 0
	d.Outbox = slices.DeleteFunc(d.Outbox, func(o domain.Notice) bool { return o == n.Notice })
}
