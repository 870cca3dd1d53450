package domain

import "time"

// Pull is a pull request of ours.
type Pull struct {
	Key    Key    `json:"key"` // its base repository and number
	URL    string `json:"url"`
	From   Repo   `json:"from"` // the repository that holds Branch
	Branch Branch `json:"branch"`
	Head   Commit `json:"head"` // the commit that we last pushed
	// PushedAt is the server's time of that push. An older remark is not about Head.
	PushedAt time.Time `json:"pushed_at"`
}

// PullPhase is whether a pull request is still open.
type PullPhase string

// Pull request phases.
const (
	PullOpen   PullPhase = "open"
	PullMerged PullPhase = "merged"
	PullClosed PullPhase = "closed"
)

// WatchCursor lets the next look at a pull request be conditional. Only the forge client reads it.
type WatchCursor string

// PullState is a pull request as it stands on the forge.
type PullState struct {
	Phase PullPhase
	Head  Commit
	// Rewritten says that the branch has been force-pushed at some time, whatever Head is now.
	Rewritten bool
	MergedBy  Person
	Remarks   []Remark // oldest first
	Cursor    WatchCursor
}

// Person is who made a remark.
type Person struct {
	Login    Login `json:"login"`
	Bot      bool  `json:"bot,omitempty"`
	CanWrite bool  `json:"can_write,omitempty"` // by the forge's permission check, never by association
}

// RemarkKind is the form that a remark takes.
type RemarkKind string

// Remark kinds.
const (
	RemarkComment   RemarkKind = "comment" // in the conversation, or a review without a vote
	RemarkInline    RemarkKind = "inline"
	RemarkApproval  RemarkKind = "approval"
	RemarkChanges   RemarkKind = "changes"
	RemarkDismissed RemarkKind = "dismissed"
)

// RemarkID is unique among a pull request's reviews and comments: "review-12", "comment-7", "inline-9".
type RemarkID string

// Remark is a submitted review or a comment on a pull request. Ours are never among them.
type Remark struct {
	ID     RemarkID   `json:"id"`
	Kind   RemarkKind `json:"kind"`
	By     Person     `json:"by"`
	At     time.Time  `json:"at"` // server time
	Body   string     `json:"body,omitempty"`
	Edited bool       `json:"edited,omitempty"`
	Commit Commit     `json:"commit,omitempty"` // a review's commit_id, which the forge may rewrite
	Path   string     `json:"path,omitempty"`   // inline only
	Line   int        `json:"line,omitempty"`
}
