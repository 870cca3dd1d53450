package domain

import "time"

// Terms are the price that freezes when a pack is offered.
type Terms struct {
	Run     Money `json:"run_usd"` // the most for the run, and for each review round
	Rounds  int   `json:"review_rounds"`
	Ceiling Money `json:"ceiling_usd"` // the most for all of them together
}

// Offer is a pack as it is put to a person. Publishing the same Offer twice makes one commit
// and one pull request.
type Offer struct {
	Key   Key
	Name  TurnName  // the scope turn; the branch derives from it
	At    time.Time // the commit's date
	Pack  *Pack
	Text  IssueText
	Proof Proof
	Terms Terms
}

// Proposal is a verified candidate on its way to a draft pull request. Publishing the same
// Proposal twice makes one commit and one pull request.
type Proposal struct {
	Offer    Offer // what was approved
	PackPull Pull
	Approver Login
	At       time.Time // the commit's date
	Base     Commit    // what Patch applies to
	Patch    []byte
	Summary  string
	Proof    Proof
	Spent    Money // on this issue so far
	// Onto is the pull request that a review round adds to, and Round its number; nil opens one.
	Onto  *Pull
	Round int
}

// Notice is a comment of ours on one of our pull requests. A second Notice with the same ID
// edits the first.
type Notice struct {
	ID   string `json:"id"`
	Pull Key    `json:"pull"`
	// Text is ours, in Markdown. Quote is anyone else's, and is shown below it as inert text.
	Text  string `json:"text"`
	Quote string `json:"quote,omitempty"`
	Close bool   `json:"close,omitempty"` // close the pull request afterwards
}

// Trace is what the forge remembers of our work on an issue: enough to adopt it after a lost database.
type Trace struct {
	Key      Key
	Offer    *Offer // nil when the pack cannot be read back, or no longer matches its digest
	PackPull *Pull
	FixPull  *Pull
	Root     Commit    // the default-branch commit that FixPull grew from
	Phase    PullPhase // of FixPull, or else of PackPull; empty for a branch with no pull request
}
