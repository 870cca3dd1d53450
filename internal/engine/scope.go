package engine

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/pack"
	"github.com/crucible-dev/crucible/internal/turn"
)

func (t *task) scope(ctx context.Context) (domain.TurnResult, error) {
	report, err := t.agentInWorkshop(ctx, func(w *workshop, _ *turn.Task) error { return w.requireGreen(ctx) })
	if err != nil {
		return domain.TurnResult{}, err
	}
	// The agent could have replaced its folder with a link to one of ours.
	dir := t.path(workDir, "out", turn.AgentDir)
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return domain.TurnResult{}, reject(domain.RejectBadPack, "the agent removed or replaced the folder CRUCIBLE_OUT")
	}
	p, err := pack.Read(dir)
	switch _, absent := os.Lstat(t.path(workDir, "out", turn.AgentDir, pack.ManifestFile)); {
	case err == nil && t.holdsToken(p):
		return domain.TurnResult{}, end(domain.OutcomeFailed, "the agent wrote its gateway token into the pack")
	case err == nil:
		return domain.TurnResult{Outcome: domain.OutcomeDone, Pack: p}, nil
	case report.Outcome != domain.OutcomeDone:
		return domain.TurnResult{}, end(domain.OutcomeFailed, "%s", t.words(report.Detail))
	case absent != nil:
		return domain.TurnResult{}, reject(domain.RejectBadPack, "the agent wrote no %s%s", pack.ManifestFile, judge.Quote(t.words(report.Summary)))
	default:
		return domain.TurnResult{}, reject(domain.RejectBadPack, "%s", t.words(strings.ReplaceAll(err.Error(), dir+"/", "")))
	}
}

func (t *task) holdsToken(p *domain.Pack) bool {
	mask := turn.NewMask(t.spec.Token)
	return mask.Apply(p.Source) || mask.Apply(p.GoodPatch) || slices.ContainsFunc(p.Files, func(f domain.File) bool { return mask.Apply(f.Data) })
}
