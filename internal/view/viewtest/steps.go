package viewtest

import (
	"fmt"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Step is a point on an issue's way through the loop.
type Step int

// Steps.
const (
	Discovered Step = iota + 1
	Ranked
	Grounded
	Scoped
	Offered
	Approved
	Ran
	Proposed
	Merged
)

// What each step's turn costs.
const (
	RankCost   = domain.Money(1_234_567)
	GroundCost = 31*domain.Cent + 333
	ScopeCost  = 184*domain.Cent + 4_999_999
	RunCost    = 412*domain.Cent + 7
)

const base domain.Commit = "9f2c41d7be0a5c3e8d1f6a7b4c2e9d0f1a3b5c7d"

// Patch is every run's candidate, and every pack's control.
const Patch = `diff --git a/index/search.go b/index/search.go
--- a/index/search.go
+++ b/index/search.go
@@ -41,9 +41,7 @@ func (ix *Index) Lookup(name string) (Entry, bool) {
-	for _, entry := range ix.entries {
-		if strings.EqualFold(entry.Name, name) {
-			return entry, true
-		}
+	if i, found := ix.byName[strings.ToLower(name)]; found {
+		return ix.entries[i], true
 	}
 	return Entry{}, false
 }
`

// Pack is every scope's product.
func Pack() *domain.Pack {
	goal := "Looking up a name among 50,000 entries takes under 100 ms, with the same results."
	return &domain.Pack{
		Manifest:  domain.Manifest{Goal: goal, Judge: domain.Judge{Kind: domain.JudgeMeasure, Run: "sh measure.sh", Direction: domain.Lower}},
		Source:    []byte("goal: " + goal + "\njudge: {kind: measure, run: sh measure.sh, direction: lower}\n"),
		Files:     []domain.File{{Path: "fixture.bin", Data: []byte{0, 0xff}}, {Path: "measure.sh", Data: []byte("go run ./bench # <b>timed</b>\n")}},
		GoodPatch: []byte(Patch),
	}
}

func score(value float64) domain.Reading { return domain.Reading{Score: &value, Noise: 4, Runs: 5} }

// Turn is a whole turn: its start, its bill and its result.
func (w *World) Turn(key domain.Key, kind domain.TurnKind, result domain.TurnResult) {
	w.Write(func(*state.Tx) error {
		name := w.Start(key, kind)
		if kind.Paid() {
			w.Bill(name, map[domain.TurnKind]domain.Money{domain.TurnRank: RankCost, domain.TurnGround: GroundCost, domain.TurnScope: ScopeCost, domain.TurnRun: RunCost}[kind])
		}
		w.Pass(map[domain.TurnKind]time.Duration{domain.TurnGround: 50 * time.Second, domain.TurnScope: 4 * time.Minute, domain.TurnRun: 11 * time.Minute}[kind])
		w.End(key, name, result)
		return nil
	})
}

// Judge is a rank or a ground turn with a verdict.
func (w *World) Judge(key domain.Key, kind domain.TurnKind, tier domain.Tier) {
	verdict := domain.Verdict{Tier: tier, Confidence: domain.High, Rationale: "The report names an input and the expected result, so a judge can decide it."}
	if kind == domain.TurnGround {
		verdict = domain.Verdict{Tier: tier, Rationale: "Lookup scans every entry on each call.", Evidence: []string{"index/search.go:42"}}
	}
	switch tier {
	case domain.Stale:
		verdict.Rationale = "The default branch already does this, and has a test for it."
	case domain.TierN:
		verdict.Rationale = "It asks for a design decision, and names no result that could be checked."
	default:
	}
	w.Turn(key, kind, domain.TurnResult{Outcome: domain.OutcomeDone, Verdict: &verdict})
}

// Add discovers an issue, and takes it as far as a step.
func (w *World) Add(key domain.Key, title string, to Step) {
	w.Write(func(*state.Tx) error {
		w.List(w.Listing(key, title))
		w.Advance(key, Discovered, to)
		return nil
	})
}

// Advance takes an issue on from the step that it has reached.
func (w *World) Advance(key domain.Key, from, to Step) {
	proof := &domain.Proof{Base: base, Before: score(840), After: score(62)}
	for step := from + 1; step <= to; step++ {
		switch step {
		case Ranked:
			w.Judge(key, domain.TurnRank, domain.T1)
		case Grounded:
			w.Judge(key, domain.TurnGround, domain.T1)
		case Scoped:
			w.Turn(key, domain.TurnScope, domain.TurnResult{Outcome: domain.OutcomeDone, Pack: Pack(), Base: base})
			w.Turn(key, domain.TurnSelftest, domain.TurnResult{Outcome: domain.OutcomeDone, Proof: proof})
		case Offered:
			w.Tell(key, reconcile.Offered{Pack: w.Issue(key).Pack.Name, Pull: w.pull(key.Repo)}, nil)
		case Approved:
			w.Remark(key, domain.RemarkApproval)
		case Ran:
			w.Turn(key, domain.TurnRun, domain.TurnResult{
				Outcome: domain.OutcomeDone, Patch: []byte(Patch), Base: base, Summary: "Index the entries by lower-cased name when the index is built.",
				Iterations: []domain.Iteration{
					{Reading: score(610), Kept: true}, {Reading: score(705), Note: "worse than the best so far"},
					{Reading: score(240), Kept: true}, {Reading: score(58), Kept: true},
				},
			})
		case Proposed:
			proof.After, proof.Tested = score(58), true
			w.Turn(key, domain.TurnVerify, domain.TurnResult{Outcome: domain.OutcomeDone, Proof: proof})
			w.Tell(key, reconcile.Published{Candidate: *w.Issue(key).Candidate, Pull: w.pull(key.Repo), Held: true}, nil)
		default:
			w.Watch(key, func(s *domain.PullState) { s.Phase, s.MergedBy = domain.PullMerged, maintainer })
		}
	}
}

var maintainer = domain.Person{Login: "maintainer", CanWrite: true}

func (w *World) pull(repo domain.Repo) domain.Pull {
	w.pulls++
	return domain.Pull{Key: domain.Key{Repo: repo, Number: w.pulls}, URL: fmt.Sprintf("https://forge.example/%s/pull/%d", repo, w.pulls), Head: base, PushedAt: w.Now}
}

// Watch reports a change to the issue's open pull request.
func (w *World) Watch(key domain.Key, change func(*domain.PullState)) {
	pull := w.Issue(key).Watched()
	news := reconcile.Watched{Pull: pull.Key, State: domain.PullState{Phase: domain.PullOpen, Head: pull.Head}}
	change(&news.State)
	w.Tell(key, news, nil)
}

// Remark is a maintainer's review of the issue's open pull request.
func (w *World) Remark(key domain.Key, kind domain.RemarkKind) {
	w.Watch(key, func(s *domain.PullState) {
		s.Remarks = []domain.Remark{{ID: domain.RemarkID(kind), Kind: kind, By: maintainer, At: w.Now}}
	})
}

// Override is a maintainer's command.
func (w *World) Override(key domain.Key, verb reconcile.Verb, reason string) {
	w.Tell(key, reconcile.Override{Verb: verb, Actor: maintainer.Login, Reason: reason}, nil)
}
