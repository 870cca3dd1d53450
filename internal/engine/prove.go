package engine

import (
	"context"
	"errors"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

// thesis is what is to be proven: that a patch satisfies the pack's judge, and breaks nothing.
type thesis struct {
	patch   []byte
	subject string // the patch, in a sentence
	refusal domain.Rejection
	trial   func(j domain.Judge, before, after judge.Execute) judge.Trial
}

func (t *task) selftest(ctx context.Context) (domain.TurnResult, error) {
	return t.prove(ctx, thesis{t.spec.Pack.GoodPatch, "good.patch", domain.RejectSelftest, judge.Selftest})
}

func (t *task) verify(ctx context.Context) (domain.TurnResult, error) {
	return t.prove(ctx, thesis{t.spec.Patch, "the candidate", domain.RejectUnverified, judge.Verification})
}

// prove gives every execution a Job of its own, with a fresh tree and no token. So the patched code can
// speak for the execution that it is part of, as any code under test can, and for no other.
func (t *task) prove(ctx context.Context, th thesis) (domain.TurnResult, error) {
	var none domain.TurnResult
	patched, err := t.apply(ctx, th)
	if err != nil {
		return none, err
	}
	w, err := t.workshop(ctx)
	if err != nil {
		return none, err
	}
	defer w.close()
	before, after, err := th.trial(t.spec.Pack.Judge, w.judgeOn(ctx, "before", t.root()), w.judgeOn(ctx, "after", patched)).Run()
	if err != nil {
		return none, err
	}
	proof := &domain.Proof{Base: t.root(), Before: before.Reading(), After: after.Reading()}
	refuse := func(format string, args ...any) (domain.TurnResult, error) {
		e := reject(th.refusal, format, args...)
		e.Proof = proof
		return none, e
	}
	if _, why := before.Unfit(); why != "" {
		return refuse("%s", why)
	}
	if why := after.Shortfall(before); why != "" {
		return refuse("with %s, %s", th.subject, why)
	}
	if test := t.spec.Repo.Test; test != "" {
		// The tests see the tree that would be pushed: frozen files that are not shipped cannot prop it up.
		e, err := judge.Twice(w.executeOn(ctx, "test", patched, turn.Task{Shell: test, Files: judge.Shipped(t.spec.Pack)}))
		if err != nil {
			return none, err
		}
		if e.Failure != "" {
			// The patch is to blame only if the tests pass without it.
			if err := w.requireGreen(ctx); err != nil {
				return none, err
			}
			return refuse("with %s, %s", th.subject, e.Regression())
		}
		proof.Tested = true
	}
	return domain.TurnResult{Outcome: domain.OutcomeDone, Proof: proof}, nil
}

// apply commits the patch in the mirror, where none of it runs, and holds it to the guard.
func (t *task) apply(ctx context.Context, th thesis) (domain.Commit, error) {
	if len(th.patch) == 0 && t.spec.Review != nil {
		return t.spec.Base, nil // an open pull request is being verified again as it stands
	}
	applied, err := t.opts.Mirror.Apply(ctx, t.spec.Key.Repo, t.spec.Base, th.patch, nil)
	switch {
	case errors.Is(err, mirror.ErrPatch):
		return "", reject(th.refusal, "%s: %v", th.subject, err)
	case err != nil:
		return "", err
	case len(applied.Changes) == 0:
		return "", reject(th.refusal, "%s changes nothing", th.subject)
	}
	guard, err := t.guard(ctx)
	if err != nil {
		return "", err
	}
	for _, change := range applied.Changes {
		if why := guard.Objection(change.Path, change.Added); why != "" {
			return "", reject(th.refusal, "%s does not count: %s", th.subject, why)
		}
	}
	return applied.Commit, nil
}

func (w *workshop) judgeOn(ctx context.Context, name string, commit domain.Commit) judge.Execute {
	p := w.spec.Pack
	return w.executeOn(ctx, name, commit, turn.Task{Shell: p.Judge.Run, Files: p.Files, StdoutLast: p.Judge.Kind == domain.JudgeMeasure})
}

func (w *workshop) executeOn(ctx context.Context, name string, commit domain.Commit, inside turn.Task) judge.Execute {
	return func(n int) (judge.Execution, error) {
		layers, err := w.layers(ctx, commit)
		if err != nil {
			return judge.Execution{}, err
		}
		limit := w.spec.Deadlines.Judge
		return w.shell(ctx, runner.Job{Step: step(name, n), Layers: layers, Network: runner.None, Deadline: limit.Std()}, inside, judge.Late(limit))
	}
}
