package domain

import (
	"strings"
	"time"
)

// Login is a forge account's name.
type Login string

// Is compares logins as the forge does, ignoring letter case.
func (l Login) Is(other Login) bool { return strings.EqualFold(string(l), string(other)) }

// Marker opens the hidden comment in every text that we write to the forge. We know our own
// words by it, since a maintainer may share our login.
const Marker = "<!-- crucible:"

// IssueState is an issue's state upstream.
type IssueState string

// Issue states.
const (
	IssueOpen        IssueState = "open"
	IssueClosed      IssueState = "closed"
	IssueTransferred IssueState = "transferred"
	IssueDeleted     IssueState = "deleted"
)

// Listing is an issue as the forge lists it. A transferred or deleted one has only Key and State.
type Listing struct {
	Key       Key
	State     IssueState
	Title     string
	Body      string
	Author    Login
	URL       string
	Labels    []Label
	Comments  int // of anyone, bots included
	UpdatedAt time.Time
}

// Comment is a person's comment on an issue.
type Comment struct {
	Author Login  `json:"author"`
	Body   string `json:"body"`
}

// IssueText is what an issue says: all that its content hash covers.
type IssueText struct {
	Title    string    `json:"title"`
	Body     string    `json:"body"`
	Comments []Comment `json:"comments,omitempty"`
}

// Bytes is the stored form of t, as JSON.
func (t IssueText) Bytes() []byte { return mustJSON(t) }

// String is t as a person reads it.
func (t IssueText) String() string {
	parts := []string{t.Title, t.Body}
	for _, c := range t.Comments {
		parts = append(parts, string(c.Author)+" commented:", c.Body)
	}
	return strings.Join(parts, "\n\n") + "\n"
}

// Digest is the content hash.
func (t IssueText) Digest() Digest { return DigestOf(t.Bytes()) }

// Claim says which issues of its repository someone else's pull request would close.
// A closed pull request claims none.
type Claim struct {
	Pull   int
	Issues []int
}

// PollCursor is where a repository's poll resumes. Only the forge client reads it.
type PollCursor struct {
	RepoID    int64     `json:"repo_id,omitempty"`
	Watermark time.Time `json:"watermark,omitzero"` // server time
	ETag      string    `json:"etag,omitempty"`
}

// Page is one page of a poll. The last one carries the new cursor, which must commit with its rows.
type Page struct {
	Issues []Listing
	Claims []Claim
	Cursor *PollCursor
}

// RepoInfo is what the forge says of a repository. Name differs from the one asked for after a rename.
type RepoInfo struct {
	ID            int64
	Name          Repo
	CloneURL      string
	DefaultBranch Branch
	Archived      bool
}

// Remote is how git reaches a repository now.
type Remote struct {
	URL           string
	DefaultBranch Branch
	Token         Secret
}

// Tier says what a judge for an issue would need. The zero Tier is "not ranked".
type Tier string

// Tiers, best first. Stale is a grounded verdict only, and never an issue's tier.
const (
	T0    Tier = "T0"
	T1    Tier = "T1"
	T2    Tier = "T2"
	T3    Tier = "T3"
	TierN Tier = "N"
	Stale Tier = "stale"
)

// ParseTier reads a tier or "stale" in any letter case.
func ParseTier(s string) (Tier, bool) {
	for _, t := range []Tier{T0, T1, T2, T3, TierN, Stale} {
		if strings.EqualFold(strings.TrimSpace(s), string(t)) {
			return t, true
		}
	}
	return "", false
}

// Confidence is how sure the ranker is.
type Confidence string

// Confidences.
const (
	High   Confidence = "high"
	Medium Confidence = "medium"
	Low    Confidence = "low"
)

// Verdict is the ranker's or the grounding agent's judgement of an issue.
type Verdict struct {
	Tier       Tier       `json:"tier"`
	Confidence Confidence `json:"confidence,omitempty"`
	Rationale  string     `json:"rationale"`
	Evidence   []string   `json:"evidence,omitempty"` // path:line, each known to exist
}
