package reconcile

import (
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Observation is one piece of news about an issue. Any of them may come twice, late or never.
type Observation interface{ applyTo(*decider) }

// Listed is a row of a poll.
type Listed struct{ Listing domain.Listing }

// Unlisted says that a full sweep did not list an issue that we hold to be open.
type Unlisted struct{}

// Claimed names someone else's open pull request for the issue, or 0 for none.
type Claimed struct{ Rival int }

// Read is the issue's whole text, fetched when Upstream.Version was Version.
type Read struct {
	Version  int
	Listing  domain.Listing
	Comments []domain.Comment
}

// Text is what the content hash covers.
func (r Read) Text() domain.IssueText {
	return domain.IssueText{Title: r.Listing.Title, Body: r.Listing.Body, Comments: r.Comments}
}

// Admitted says that a turn's row and reservation are being committed.
type Admitted struct {
	Name domain.TurnName
	Kind domain.TurnKind
	Cap  domain.Money
}

// Exhausted says that Plan found the issue's next turn too dear for what is left of issue_usd.
type Exhausted struct{}

// Checked is the forge's last word before a turn spends. Pull is set for a run.
type Checked struct {
	Turn domain.TurnName
	Read Read
	Pull *Watched
}

// Ended is a turn's result, with all its calls booked.
type Ended struct {
	Turn   domain.TurnName
	Result domain.TurnResult
	Cost   domain.Money
}

// Offered is the pull request of the pack with this name.
type Offered struct {
	Pack domain.TurnName
	Pull domain.Pull
}

// Watched is a changed state of one of our pull requests.
type Watched struct {
	Pull  domain.Key
	State domain.PullState
}

// Flagged says that the offer now has our comment on this text.
type Flagged struct{ Content domain.Digest }

// Published is the pull request that holds a candidate.
type Published struct {
	Candidate Candidate
	Pull      domain.Pull
	Held      bool
}

// Moved says that a person pushed to the fix branch while we built on it.
type Moved struct{}

// Released says that CI is free to run; Clean, that no commit carries the marker any more.
type Released struct {
	Pull  domain.Pull
	Clean bool
}

// Notified says that a notice has been delivered.
type Notified struct{ Notice domain.Notice }

// Failed says that an effect went wrong. With an Obstacle, that is nobody's fault.
type Failed struct {
	Effect   Effect
	Cause    string
	Obstacle domain.Obstacle
	After    time.Duration
}

// Adopted is our earlier work on the issue, found on the forge by a new database.
type Adopted struct{ Trace domain.Trace }

// Traced is what the forge holds of our work on the issue, which may be nothing.
type Traced struct{ Trace domain.Trace }

// Effect is slow work that the issue calls for. Each is safe to repeat: Decide asks for it
// again and again until an Observation says that it is done.
type Effect string

// Effects.
const (
	EffectRead     Effect = "read"     // answered by Read
	EffectCheck    Effect = "check"    // Checked
	EffectTurn     Effect = "turn"     // start or adopt the current turn; Ended
	EffectSelftest Effect = "selftest" // Admitted, in the same transaction
	EffectVerify   Effect = "verify"   // likewise
	EffectOffer    Effect = "offer"    // Offered
	EffectFlag     Effect = "flag"     // Flagged
	EffectPublish  Effect = "publish"  // Published or Moved
	EffectRelease  Effect = "release"  // Released
	EffectNotify   Effect = "notify"   // Notified, for the first in the outbox
	EffectWatch    Effect = "watch"    // Watched; due once every cadence.reviews
	EffectTrace    Effect = "trace"    // Traced
)

// Writes reports whether an effect changes anything on the forge.
func (e Effect) Writes() bool {
	return e == EffectOffer || e == EffectFlag || e == EffectPublish || e == EffectRelease || e == EffectNotify
}

// EventKind classifies an entry of the event log.
type EventKind string

// Event kinds. The last five concern no single issue.
const (
	EventStatus    EventKind = "status"
	EventUpstream  EventKind = "upstream"
	EventVerdict   EventKind = "verdict"
	EventTurnStart EventKind = "turn-start"
	EventTurnEnd   EventKind = "turn-end"
	EventApproval  EventKind = "approval"
	EventReview    EventKind = "review"
	EventPublish   EventKind = "publish"
	EventFailure   EventKind = "failure"
	EventOverride  EventKind = "override"

	EventConfig   EventKind = "config"
	EventRejected EventKind = "config-rejected"
	EventRendered EventKind = "rendered"
	EventHold     EventKind = "hold"
	EventBudget   EventKind = "budget" // once a day, when daily_usd first stops the loop
)

// Event is something worth remembering.
type Event struct {
	Kind   EventKind       `json:"kind"`
	From   Status          `json:"from,omitempty"`
	To     Status          `json:"to,omitempty"`
	Turn   domain.TurnName `json:"turn,omitempty"`
	Actor  domain.Login    `json:"actor,omitempty"`
	Detail string          `json:"detail,omitempty"`
}
