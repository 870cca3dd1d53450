package engine

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

func (t *task) run(ctx context.Context) (domain.TurnResult, error) {
	report, err := t.agentInWorkshop(ctx, func(w *workshop, inside *turn.Task) (err error) {
		if inside.Guard, err = t.guard(ctx); err != nil {
			return err
		}
		switch j := t.spec.Pack.Judge; {
		case t.spec.Review == nil:
			return w.requireGreen(ctx)
		case j.Kind == domain.JudgeMeasure:
			inside.Root, err = judge.Sample(j, 1, w.judgeOn(ctx, "before", t.root()))
		}
		return err
	})
	if err != nil {
		return domain.TurnResult{}, err
	}
	return t.vetRun(report), nil
}

// vetRun takes from a run's report, which its agent could have written, only what a run may say.
func (t *task) vetRun(report domain.TurnResult) domain.TurnResult {
	result := domain.TurnResult{Outcome: domain.OutcomeFailed, Detail: t.words(report.Detail), Summary: t.words(report.Summary)}
	for _, it := range report.Iterations[:min(len(report.Iterations), max(t.spec.Iterations, 0))] {
		it.Note, it.Reading.Output = t.words(it.Note), judge.Excerpt(t.words(it.Reading.Output))
		result.Iterations = append(result.Iterations, it)
	}
	rejections := []domain.Rejection{domain.RejectAlreadyPasses, domain.RejectSelftest, domain.RejectNoImprovement}
	switch {
	case report.Outcome == domain.OutcomeRejected && slices.Contains(rejections, report.Rejection):
		result.Outcome, result.Rejection = report.Outcome, report.Rejection
	case report.Outcome == domain.OutcomeFailed:
	case report.Outcome != domain.OutcomeDone || len(report.Patch) == 0 || len(report.Patch) > domain.MaxPatchBytes:
		result.Detail = "the run's report is malformed"
	case turn.NewMask(t.spec.Token).Apply(report.Patch):
		result.Detail = "the agent wrote its gateway token into the change"
	default:
		result.Outcome, result.Patch = domain.OutcomeDone, report.Patch
	}
	return result
}

// guard returns what the turn's change may not touch.
func (t *task) guard(ctx context.Context) (judge.Guard, error) {
	g := judge.NewGuard(t.spec.Repo, t.spec.Pack)
	if t.spec.Review == nil {
		return g, nil
	}
	head, err := t.checkout(ctx, t.spec.Base)
	if err != nil {
		return g, err
	}
	root, err := t.checkout(ctx, t.root())
	if err != nil {
		return g, err
	}
	err = fs.WalkDir(os.DirFS(filepath.Join(head, runner.RepoDir)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == ".git":
			return fs.SkipDir
		case !entry.IsDir() && g.Protects(name):
			if _, err := os.Lstat(filepath.Join(root, runner.RepoDir, name)); os.IsNotExist(err) {
				g.Ours = append(g.Ours, name)
			}
		}
		return nil
	})
	return g, err
}
