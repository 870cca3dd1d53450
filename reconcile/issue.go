// Package reconcile is the pure core. Decide says what happens next to one issue, and Plan
// says which paid turns start. Neither does I/O or reads a clock: the caller persists, then acts.
package reconcile

import (
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Issue is all that is stored about one issue. Its JSON form is part of the database format.
type Issue struct {
	Key    domain.Key `json:"key"`
	Status Status     `json:"status"`
	Since  time.Time  `json:"since"` // when Status was entered
	// Spent is the ledger's total for the issue, open holds included. Decide only reads it.
	Spent domain.Money `json:"-"`

	Upstream Upstream `json:"upstream"`
	Rival    int      `json:"rival,omitempty"` // someone else's open pull request for this issue

	// Content is the hash of the text as last read; it is empty until the comments have been fetched.
	Content  domain.Digest `json:"content,omitempty"`
	Unread   bool          `json:"unread,omitempty"`   // upstream has moved since Content was read
	Unlisted bool          `json:"unlisted,omitempty"` // a sweep did not find it among the open issues
	EditedAt time.Time     `json:"edited_at,omitzero"` // when we saw Content change

	Ranked   *Judgement `json:"ranked,omitempty"`
	Grounded *Judgement `json:"grounded,omitempty"`

	BumpedAt time.Time `json:"bumped_at,omitzero"`
	Wish     Wish      `json:"wish,omitempty"`
	// WishCeiling, if set, is the most that Spent may reach for the sake of a WishGround.
	WishCeiling domain.Money `json:"wish_ceiling,omitempty"`
	Park        *Park        `json:"park,omitempty"`
	// ParkAfter takes effect once a stopped run has published what it kept.
	ParkAfter *Park `json:"park_after,omitempty"`
	Retry     Retry `json:"retry,omitzero"`

	Turn      *Turn           `json:"turn,omitempty"` // the current one; any other's result is only booked
	Guidance  string          `json:"guidance,omitempty"`
	Pack      *Pack           `json:"pack,omitempty"`
	Shelved   *Pack           `json:"shelved,omitempty"` // the last pack that was given up, for people to read
	Candidate *Candidate      `json:"candidate,omitempty"`
	Fix       *Fix            `json:"fix,omitempty"`
	Outbox    []domain.Notice `json:"outbox,omitempty"`
	// Stray says that Shelved was given up while a pull request was being opened for it, which
	// may exist though its reply never came.
	Stray bool `json:"stray,omitempty"`
}

// Upstream is the issue as the forge last listed it.
type Upstream struct {
	State     domain.IssueState `json:"state"`
	Title     string            `json:"title"`
	Author    domain.Login      `json:"author"`
	URL       string            `json:"url"`
	Labels    []domain.Label    `json:"labels,omitempty"`
	Comments  int               `json:"comments,omitempty"`
	UpdatedAt time.Time         `json:"updated_at"`
	Text      domain.Digest     `json:"text"` // of title and body alone
	// Version counts the changes seen. Timestamps are whole seconds, so they cannot tell
	// whether a read began before or after a change.
	Version int `json:"version,omitempty"`
}

// Judgement is a verdict on one state of an issue's text.
type Judgement struct {
	domain.Verdict
	Content   domain.Digest `json:"content"`
	Overruled bool          `json:"overruled,omitempty"` // a person unparked the issue in spite of it
}

// Wish is how far a person has asked for an issue to be taken, ahead of the queue.
type Wish string

// Wishes.
const (
	WishGround Wish = "ground"
	WishScope  Wish = "scope"
	WishFix    Wish = "fix"
)

// Retry is the state of an issue's backoff.
type Retry struct {
	Failures  int       `json:"failures,omitempty"`
	Deferrals int       `json:"deferrals,omitempty"` // these lengthen the wait, but never park
	Refusals  int       `json:"refusals,omitempty"`  // of a chore that is dropped sooner than park the work
	NotBefore time.Time `json:"not_before,omitzero"`
	Cause     string    `json:"cause,omitempty"`
}

// Turn is an issue's current turn.
type Turn struct {
	Name domain.TurnName `json:"name"`
	Kind domain.TurnKind `json:"kind"`
	Cap  domain.Money    `json:"cap"`
	// Cleared is set once the forge has confirmed that the turn is still wanted. Nothing is spent before.
	Cleared bool          `json:"cleared,omitempty"`
	Content domain.Digest `json:"content,omitempty"` // the text that it works from
	Stop    bool          `json:"stop,omitempty"`    // it should end, and hand back what it has kept
}

// Pack is one revision of an issue's judge, from its scope turn to its approval.
type Pack struct {
	Name    domain.TurnName `json:"name"`
	Digest  domain.Digest   `json:"digest"`
	Goal    string          `json:"goal"`
	Content domain.Digest   `json:"content"` // the frozen text
	Base    domain.Commit   `json:"base"`
	Proof   *domain.Proof   `json:"proof,omitempty"` // the selftest's

	Terms   domain.Terms  `json:"terms,omitzero"`
	Frozen  time.Time     `json:"frozen,omitzero"`
	Offer   *Pull         `json:"offer,omitempty"`
	Flagged domain.Digest `json:"flagged,omitempty"` // the text that our comment on the offer last described
	Voided  bool          `json:"voided,omitempty"`

	Approval *Approval `json:"approval,omitempty"`
	// Approvers is the profile's list as it was when the votes were last counted.
	Approvers []domain.Login `json:"approvers,omitempty"`
	// Objections are the requests for changes and dismissals seen so far.
	Objections []domain.RemarkID `json:"objections,omitempty"`

	Spent      domain.Money `json:"spent,omitempty"`       // by all its runs
	RoundSpent domain.Money `json:"round_spent,omitempty"` // by the tries at the present round
}

// Pull is a pull request of ours and what we last saw of it.
type Pull struct {
	domain.Pull
	Phase  domain.PullPhase   `json:"phase"`
	Cursor domain.WatchCursor `json:"cursor,omitempty"`
	Hinted domain.RemarkID    `json:"hinted,omitempty"` // the last command that we said we could not follow
}

// Candidate is a run's patch on its way to a pull request.
type Candidate struct {
	Patch    domain.Digest `json:"patch,omitempty"` // empty when an open pull request is only being verified again
	Base     domain.Commit `json:"base,omitempty"`
	Summary  string        `json:"summary,omitempty"`
	At       time.Time     `json:"at"`
	Proof    *domain.Proof `json:"proof,omitempty"`
	Rejected bool          `json:"rejected,omitempty"` // kept only for `reverify`
}

// Fix is the draft pull request and its review loop.
type Fix struct {
	Pull
	Root    domain.Commit   `json:"root"`
	Patches []domain.Digest `json:"patches,omitempty"` // the first run's, then each round's
	Held    bool            `json:"held,omitempty"`    // our commits carry the CI skip marker
	Release bool            `json:"release,omitempty"` // a writer has asked for the marker to come off

	Rounds   int               `json:"rounds,omitempty"`   // answered so far
	Feedback []domain.Remark   `json:"feedback,omitempty"` // what the next round is to address
	Handled  []domain.RemarkID `json:"handled,omitempty"`
}

// Tier is the newest verdict's tier; "stale" leaves the ranker's standing.
func (is *Issue) Tier() domain.Tier {
	grounded := is.Grounded != nil && is.Grounded.Tier != domain.Stale
	if grounded && (is.Ranked == nil || is.Grounded.Content == is.Content || is.Grounded.Content == is.Ranked.Content) {
		return is.Grounded.Tier
	}
	if is.Ranked != nil {
		return is.Ranked.Tier
	}
	return ""
}

// Verdict is the best judgement of the present text, if there is one.
func (is *Issue) Verdict() *Judgement {
	for _, j := range []*Judgement{is.Grounded, is.Ranked} {
		if j != nil && j.Content == is.Content {
			return j
		}
	}
	return nil
}

// PackOutdated reports whether the issue's text has changed since its pack was written.
func (is *Issue) PackOutdated() bool {
	return is.Pack != nil && is.Fix == nil && is.Pack.Content != is.Content
}

// Blobs lists the texts, packs and patches that must be stored for as long as the issue is as it is.
func (is *Issue) Blobs() []domain.Digest {
	all := []domain.Digest{is.Upstream.Text, is.Content}
	if is.Turn != nil {
		all = append(all, is.Turn.Content)
	}
	for _, pack := range []*Pack{is.Pack, is.Shelved} {
		if pack != nil {
			all = append(all, pack.Digest, pack.Content)
		}
	}
	if is.Candidate != nil {
		all = append(all, is.Candidate.Patch)
	}
	if is.Fix != nil {
		all = append(all, is.Fix.Patches...)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(d domain.Digest) bool { return d == "" })
}

func (is *Issue) open() bool { return is.Upstream.State == domain.IssueOpen }

func (is *Issue) inTurn(kinds ...domain.TurnKind) bool {
	return is.Turn != nil && slices.Contains(kinds, is.Turn.Kind)
}

func (is *Issue) approved() bool { return is.Pack != nil && is.Pack.Approval != nil }

// delivering reports whether a candidate is on its way through verification to a pull request.
func (is *Issue) delivering() bool {
	return is.Candidate != nil && !is.Candidate.Rejected && is.approved()
}

func (is *Issue) running() bool {
	return is.inTurn(domain.TurnRun, domain.TurnVerify) || is.delivering()
}

// clone copies all that Decide may write to.
func (is *Issue) clone() *Issue {
	c := *is
	c.Ranked, c.Grounded, c.Turn, c.Candidate = copyOf(c.Ranked), copyOf(c.Grounded), copyOf(c.Turn), copyOf(c.Candidate)
	c.Outbox = slices.Clone(c.Outbox)
	if c.Pack = copyOf(c.Pack); c.Pack != nil {
		c.Pack.Offer = copyOf(c.Pack.Offer)
	}
	if c.Fix = copyOf(c.Fix); c.Fix != nil {
		c.Fix.Patches, c.Fix.Feedback, c.Fix.Handled = slices.Clip(c.Fix.Patches), slices.Clip(c.Fix.Feedback), slices.Clip(c.Fix.Handled)
	}
	return &c
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	c := *p
	return &c
}
