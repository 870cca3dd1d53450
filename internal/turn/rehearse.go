package turn

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/pack"
	"github.com/crucible-dev/crucible/internal/runner"
)

// This file rehearses, beside the agent, the checks that the engine will make in Jobs of their own.

func (s *session) reset(ctx context.Context, w *workspace, t tree, files []domain.File) error {
	if err := w.restore(ctx, t); err != nil {
		return err
	}
	return lay(w.Dir, files)
}

func (s *session) executeOn(ctx context.Context, w *workspace, t tree, files []domain.File, command string, stdoutLast bool) judge.Execute {
	return func(int) (judge.Execution, error) {
		if err := s.reset(ctx, w, t, files); err != nil {
			return judge.Execution{}, err
		}
		return s.execute(ctx, command, stdoutLast)
	}
}

func (s *session) judgeOn(ctx context.Context, w *workspace, t tree, p *domain.Pack) judge.Execute {
	return s.executeOn(ctx, w, t, p.Files, p.Judge.Run, p.Judge.Kind == domain.JudgeMeasure)
}

// regression says how repos[].test fails on t and the shipped files, or "" if it does not.
func (s *session) regression(ctx context.Context, w *workspace, t tree, p *domain.Pack) (string, error) {
	if s.Turn.Repo.Test == "" {
		return "", nil
	}
	e, err := judge.Twice(s.executeOn(ctx, w, t, judge.Shipped(p), s.Turn.Repo.Test, false))
	return e.Regression(), err
}

// tryCommand is the argument with which a scope agent tries its pack out, while it can still correct it.
const (
	tryCommand    = "try"
	workspaceFile = "workspace.json"
)

// prepareTry records the untouched checkout, and returns the command for the prompt.
func (s *session) prepareTry(ctx context.Context) (string, error) {
	w, err := s.openWorkspace(ctx)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(w)
	if err != nil {
		return "", err
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	s.environ = append(s.environ, "CRUCIBLE_SELF="+self)
	return fmt.Sprintf(`"$CRUCIBLE_SELF" %s %s`, runner.Command, tryCommand), os.WriteFile(s.path(workspaceFile), data, 0o644)
}

func (s *session) try(ctx context.Context) (int, error) {
	var w workspace
	if err := readJSON(s.path(workspaceFile), &w); err != nil {
		return 0, err
	}
	p, err := pack.Read(s.path(runner.OutDir, AgentDir))
	if err != nil {
		s.say("the pack would be refused: %v", err)
		return 1, nil
	}
	why, err := s.selftest(ctx, &w, p)
	if err != nil || why != "" {
		s.say("the pack would be refused: %s", why)
		return 1, err
	}
	s.say("success: the pack passes its selftest")
	return 0, nil
}

func (s *session) selftest(ctx context.Context, w *workspace, p *domain.Pack) (why string, err error) {
	if err := w.restore(ctx, w.Base); err != nil {
		return "", err
	}
	g := w.git(ctx)
	g.run(string(p.GoodPatch), "apply", "--cached", "--whitespace=nowarn")
	good := g.tree()
	if g.err != nil {
		return "good.patch does not apply: " + g.err.Error(), ctx.Err()
	}
	if why, err := w.objection(ctx, judge.NewGuard(s.Turn.Repo, p), good); err != nil || why != "" {
		return "good.patch does not count: " + why, err
	}
	before, after, err := judge.Selftest(p.Judge, s.judgeOn(ctx, w, w.Base, p), s.judgeOn(ctx, w, good, p)).Run()
	if err != nil {
		return "", err
	}
	s.say("without any change, the judge gives: %s%s", before, judge.Quote(before.Output))
	if _, why = before.Unfit(); why == "" {
		if why = after.Shortfall(before); why == "" {
			why, err = s.regression(ctx, w, good, p)
		}
		if why != "" {
			why = "with good.patch, " + why
		}
	}
	if err != nil {
		return "", err
	}
	return why, s.reset(ctx, w, good, p.Files)
}
