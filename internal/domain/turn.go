package domain

import "strings"

// TurnName names a turn's row, folder and Jobs: "scope-17-ab12cd", at most 40 characters of
// a DNS label. Its last part is the database's own, so that no two databases share a name.
type TurnName string

// Kind is the name's first part.
func (n TurnName) Kind() TurnKind { kind, _, _ := strings.Cut(string(n), "-"); return TurnKind(kind) }

// TurnKind is a stage of paid or slow work.
type TurnKind string

// Turn kinds.
const (
	TurnRank     TurnKind = "rank"
	TurnGround   TurnKind = "ground"
	TurnScope    TurnKind = "scope"
	TurnSelftest TurnKind = "selftest"
	TurnRun      TurnKind = "run"
	TurnVerify   TurnKind = "verify"
)

// Paid reports whether turns of this kind call a model.
func (k TurnKind) Paid() bool { return k != TurnSelftest && k != TurnVerify }

// TurnSpec is all that the engine needs to carry out a turn other than rank.
type TurnSpec struct {
	Name TurnName `json:"name"`
	Kind TurnKind `json:"kind"`
	Key  Key      `json:"key"`

	Repo       RepoProfile `json:"repo"`
	Recipe     Digest      `json:"recipe"`
	Agent      Agent       `json:"agent"`
	Runner     Runner      `json:"runner"`
	Sandbox    Sandbox     `json:"sandbox"`
	Deadlines  Deadlines   `json:"deadlines"`
	Iterations int         `json:"iterations"`

	Budget Money  `json:"budget"` // for the prompt; the gateway enforces it
	Token  Secret `json:"-"`      // the turn's gateway token

	// Base is the commit to work on. Empty means the head of the default branch, or of Review's branch.
	Base     Commit    `json:"base,omitempty"`
	Text     IssueText `json:"text"`
	Verdict  *Verdict  `json:"verdict,omitempty"`  // scope: what ranking and grounding found
	Guidance string    `json:"guidance,omitempty"` // scope: why the last pack was bounced
	Pack     *Pack     `json:"pack,omitempty"`     // selftest, run, verify
	Patch    []byte    `json:"patch,omitempty"`    // verify: the candidate, against Base
	Review   *Review   `json:"review,omitempty"`   // run, verify: set in a review round
}

// NewTurnSpec fills in what a turn takes from the profile.
func NewTurnSpec(p *Profile, repo RepoProfile, name TurnName, kind TurnKind, key Key) TurnSpec {
	return TurnSpec{
		Name: name, Kind: kind, Key: key, Repo: repo, Recipe: p.Recipe(repo), Agent: p.Agent,
		Runner: p.Runner, Sandbox: p.Sandbox, Deadlines: p.Deadlines, Iterations: p.Caps.RunIterations,
	}
}

// Review is the setting of a review round: a run on top of our own pull request.
type Review struct {
	From   Repo   `json:"from"` // the repository that holds Branch
	Branch Branch `json:"branch"`
	// Root is the default-branch commit that the pull request grew from. Setup runs there,
	// and a verification's "before" is read there.
	Root     Commit   `json:"root"`
	Feedback []Remark `json:"feedback,omitempty"`
}

// Outcome is how a turn ended.
type Outcome string

// Outcomes. The engine gives the first seven; the controller knows the rest from the gateway and the forge.
const (
	OutcomeDone        Outcome = "done"         // the turn made its product
	OutcomeRejected    Outcome = "rejected"     // a mechanical check said no; trying again would not help
	OutcomeFailed      Outcome = "failed"       // worth another try
	OutcomeStopped     Outcome = "stopped"      // by ErrStopped, with nothing kept
	OutcomeInterrupted Outcome = "interrupted"  // it died with the controller or its node
	OutcomeBaseRed     Outcome = "base-red"     // repos[].test fails on Base
	OutcomeSetupFailed Outcome = "setup-failed" // repos[].setup fails on Base
	OutcomeOutOfBudget Outcome = "out-of-budget"
	OutcomeDeferred    Outcome = "deferred" // an obstacle or a lowered cap; it uses no retry
)

// Rejection says which mechanical check said no.
type Rejection string

// Rejections.
const (
	RejectBadPack       Rejection = "bad-pack"       // check
	RejectSelftest      Rejection = "selftest"       // the judge does not discriminate
	RejectAlreadyPasses Rejection = "already-passes" // the judge no longer fails on the base
	RejectNoImprovement Rejection = "no-improvement" // the run kept nothing
	RejectUnverified    Rejection = "unverified"     // the candidate failed verification
)

// TurnResult is what a turn hands back. Every text in it is an agent's, and bounded.
type TurnResult struct {
	Outcome   Outcome   `json:"outcome"`
	Rejection Rejection `json:"rejection,omitempty"`
	Detail    string    `json:"detail,omitempty"` // for a person: the cause, and the way out
	Base      Commit    `json:"base,omitempty"`

	Verdict    *Verdict    `json:"verdict,omitempty"`    // rank, ground
	Pack       *Pack       `json:"pack,omitempty"`       // scope
	Proof      *Proof      `json:"proof,omitempty"`      // selftest, verify
	Patch      []byte      `json:"patch,omitempty"`      // run: the best candidate, as a git diff against Base
	Summary    string      `json:"summary,omitempty"`    // run: the agent's account of its change
	Iterations []Iteration `json:"iterations,omitempty"` // run
}

// Iteration is one round of edit and measure in a run.
type Iteration struct {
	Reading Reading `json:"reading"`
	Kept    bool    `json:"kept"`
	Note    string  `json:"note,omitempty"` // why it was restored
}
