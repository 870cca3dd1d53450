package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

const (
	verdictFile  = "verdict.json"
	maxVerdict   = 64 << 10
	maxRationale = 2 << 10
	maxEvidence  = 10
)

func (t *task) ground(ctx context.Context) (domain.TurnResult, error) {
	report, err := t.agentJob(ctx, func(*turn.Task) ([]string, error) {
		checkout, err := t.checkout(ctx, t.spec.Base)
		return []string{checkout}, err
	})
	if err != nil {
		return domain.TurnResult{}, err
	}
	data, err := turn.ReadOutput(t.path(workDir, "out"), path.Join(turn.AgentDir, verdictFile), maxVerdict)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the agent wrote no %s%s", verdictFile, judge.Quote(report.Summary))
	}
	var verdict domain.Verdict
	if err == nil {
		verdict, err = parseVerdict(data)
	}
	switch {
	case err != nil && report.Outcome != domain.OutcomeDone:
		return domain.TurnResult{}, end(domain.OutcomeFailed, "%s", t.words(report.Detail))
	case err != nil:
		return domain.TurnResult{}, end(domain.OutcomeFailed, "no verdict: %s", t.words(err.Error()))
	}
	verdict.Rationale = inert.Head(t.words(verdict.Rationale), maxRationale)
	// The verdict is paid for: a stop that comes now does not throw it away.
	if err := t.checkEvidence(context.WithoutCancel(ctx), &verdict); err != nil {
		return domain.TurnResult{}, err
	}
	return domain.TurnResult{Outcome: domain.OutcomeDone, Verdict: &verdict}, nil
}

// parseVerdict reads verdict.json. The evidence is still only the agent's word.
func parseVerdict(data []byte) (domain.Verdict, error) {
	var file struct {
		Verdict   string   `json:"verdict"`
		Rationale string   `json:"rationale"`
		Evidence  []string `json:"evidence"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &file); err != nil {
		return domain.Verdict{}, fmt.Errorf(`%s is not {"verdict": "T0", "rationale": "...", "evidence": ["path:line"]}: %w`, verdictFile, err)
	}
	tier, known := domain.ParseTier(file.Verdict)
	if !known {
		return domain.Verdict{}, fmt.Errorf("%s gives the verdict %q, which is not T0, T1, T2, T3, N or stale", verdictFile, inert.Head(file.Verdict, 40))
	}
	return domain.Verdict{Tier: tier, Rationale: file.Rationale, Evidence: file.Evidence[:min(len(file.Evidence), maxEvidence)]}, nil
}

// checkEvidence keeps the places that exist in the commit. Stale takes an issue out of the queue,
// so it must cite at least one, and none that is made up.
func (t *task) checkEvidence(ctx context.Context, v *domain.Verdict) error {
	cited := v.Evidence
	v.Evidence = nil
	for _, citation := range cited {
		file, line, exists := parsePlace(citation)
		if exists {
			data, err := t.opts.Mirror.ReadFile(ctx, t.spec.Key.Repo, t.spec.Base, file)
			if err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			exists = len(data) > 0 && line <= 1+bytes.Count(data[:len(data)-1], []byte("\n"))
		}
		switch place := fmt.Sprintf("%s:%d", file, line); {
		case !exists && v.Tier == domain.Stale:
			return end(domain.OutcomeFailed, "no verdict: the agent said stale and cited %q, which is not a path:line in %s", t.words(inert.Head(citation, 200)), t.spec.Base.Short())
		case exists && !slices.Contains(v.Evidence, place):
			v.Evidence = append(v.Evidence, place)
		}
	}
	if v.Tier == domain.Stale && v.Evidence == nil {
		return end(domain.OutcomeFailed, "no verdict: the agent said stale, and cited no path:line as evidence")
	}
	return nil
}

// placePattern allows a range or a column after the line, and a remark after that.
var placePattern = regexp.MustCompile(`^(.+?):L?(\d{1,9})(?:[-:]L?\d+)?(?::?\s.*)?$`)

func parsePlace(citation string) (file string, line int, ok bool) {
	match := placePattern.FindStringSubmatch(strings.TrimSpace(citation))
	if match == nil {
		return "", 0, false
	}
	file = path.Clean(strings.TrimPrefix(match[1], path.Join(runner.Root, runner.RepoDir)+"/"))
	line, _ = strconv.Atoi(match[2])
	return file, line, line > 0 && file != "." && fs.ValidPath(file) && inert.Text(file) == file
}
