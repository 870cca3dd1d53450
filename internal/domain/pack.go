package domain

// Limits on what an agent hands back.
const (
	MaxPackBytes  = 5 << 20
	MaxPackFiles  = 200
	MaxPatchBytes = 10 << 20
)

// Pack is a frozen judge for one issue, checked for shape.
type Pack struct {
	Manifest
	Source    []byte `json:"source"`     // pack.yaml as it was written
	Files     []File `json:"files"`      // what is under files/, sorted by path
	GoodPatch []byte `json:"good_patch"` // the control; a run's agent never sees it
}

// Digest identifies the pack's files, and so everything that a person approves.
func (p *Pack) Digest() Digest {
	return digestJSON(Pack{Source: p.Source, Files: p.Files, GoodPatch: p.GoodPatch})
}

// Manifest is what pack.yaml says.
type Manifest struct {
	Goal  string   `json:"goal"`
	Judge Judge    `json:"judge"`
	Ship  []string `json:"ship,omitempty"` // paths of Files that go into the fix as its regression test
}

// File is a regular file, at a clean slash-separated path relative to a checkout.
type File struct {
	Path       string `json:"path"`
	Executable bool   `json:"executable,omitempty"`
	Data       []byte `json:"data"`
}

// JudgeKind says how a judge's output is read.
type JudgeKind string

// Judge kinds.
const (
	JudgeTest    JudgeKind = "test"
	JudgeMeasure JudgeKind = "measure"
)

// Direction says which scores are better.
type Direction string

// Directions.
const (
	Lower  Direction = "lower"
	Higher Direction = "higher"
)

// Judge is the command that decides whether a goal is met.
type Judge struct {
	Kind      JudgeKind `json:"kind"`
	Run       string    `json:"run"`
	Expect    string    `json:"expect,omitempty"`
	Direction Direction `json:"direction,omitempty"`
}

// Reading sums up a judge's executions on one tree.
type Reading struct {
	Passed bool     `json:"passed"`          // a test passed, or a measure said "solved"
	Score  *float64 `json:"score,omitempty"` // a valid measure's median
	Noise  float64  `json:"noise,omitempty"` // the spread of its scores
	Runs   int      `json:"runs"`
	Output string   `json:"output,omitempty"` // the end of the last output, at most 4 KiB
}

// Proof shows a judge on a commit before and after a patch: good.patch in a selftest,
// the candidate in a verification.
type Proof struct {
	Base   Commit  `json:"base"`
	Before Reading `json:"before"`
	After  Reading `json:"after"`
	Tested bool    `json:"tested,omitempty"` // repos[].test passed too
}
