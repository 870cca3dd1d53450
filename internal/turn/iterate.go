package turn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/crucible-dev/crucible/internal/agent"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/judge"
)

// loop is a run: the agent edits, the judge measures, and the edit is kept or undone. The agent shares its
// sandbox and could fool it, which would only waste the turn: verification takes nothing from here but the patch.
type loop struct {
	*driver
	work     *workspace
	best     tree
	standing *judge.Series // of best
	attempts []agent.Attempt
	result   domain.TurnResult
}

func (d *driver) iterate(ctx context.Context) error {
	l := &loop{driver: d}
	err := l.rounds(ctx)
	switch {
	case l.result.Patch != nil:
		if err != nil {
			d.say("ending with the best candidate so far: %v", err)
		}
	case errors.Is(err, d.late):
		l.end(domain.OutcomeFailed, "", "the run "+d.late.Error())
	case err != nil:
		return err
	}
	return d.report(l.result)
}

// end gives the outcome of a run that has kept nothing.
func (l *loop) end(outcome domain.Outcome, rejection domain.Rejection, detail string) {
	if l.result.Patch == nil {
		l.result.Outcome, l.result.Rejection, l.result.Detail = outcome, rejection, detail
	}
}

func (l *loop) rounds(ctx context.Context) (err error) {
	if l.work, err = l.openWorkspace(ctx); err != nil {
		return err
	}
	l.best = l.work.Base
	if l.standing, err = l.measure(ctx, l.best); err != nil {
		return err
	}
	if rejection, why := l.standing.Unfit(); why != "" && l.Turn.Review == nil {
		l.end(domain.OutcomeRejected, rejection, why)
		return nil
	}
	if err := l.work.learnLitter(ctx); err != nil {
		return err
	}
	// The agent is stopped a little early, so that its last edit can still be measured.
	deadline, _ := ctx.Deadline()
	agentCtx, cancel := context.WithDeadlineCause(ctx, deadline.Add(-Deadline(*l.Turn)/10), l.late)
	defer cancel()

	l.end(domain.OutcomeRejected, domain.RejectNoImprovement, "caps.run_iterations allows no attempt")
	for n, more := 1, true; more && n <= l.Turn.Iterations; n++ {
		l.say("attempt %d of %d", n, l.Turn.Iterations)
		if more, err = l.round(ctx, agentCtx, n); err != nil {
			return err
		}
	}
	return nil
}

// round makes one attempt, and reports whether another is worth its cost.
func (l *loop) round(ctx, agentCtx context.Context, n int) (more bool, err error) {
	if err := l.reset(ctx, l.work, l.best, l.Files); err != nil {
		return false, err
	}
	standing := l.standing.String() + judge.Quote(l.standing.Output)
	a, err := l.ask(agentCtx, agent.Brief{Standing: standing, Attempts: l.attempts})
	if err != nil {
		return false, err
	}
	tampered := l.tampered()
	candidate, err := l.work.save(ctx, l.Guard.Frozen)
	if err != nil {
		return false, err
	}
	idle := candidate == l.best
	it := domain.Iteration{Reading: l.standing.Reading(), Note: "it changed nothing"}
	if !idle {
		if it, err = l.weigh(ctx, candidate); err != nil {
			return false, err
		}
	}
	if tampered != "" && !it.Kept {
		it.Note = fmt.Sprintf("its change to %q, one of the judge's frozen files, was discarded; without that, %s", tampered, it.Note)
	}
	l.record(n, a, it)

	deadline, _ := agentCtx.Deadline()
	spent := l.relay.refused.Load() || !time.Now().Before(deadline)
	switch {
	case it.Kept:
		solved := it.Reading.Passed || l.Turn.Review != nil
		return !solved && !spent, l.report(l.result)
	case l.relay.refused.Load():
		l.end(domain.OutcomeFailed, "", "the budget ran out before any attempt was kept; the last was undone because "+it.Note)
	case a.failure != "" && (idle || spent):
		l.end(domain.OutcomeFailed, "", a.failure)
	default:
		l.end(domain.OutcomeRejected, domain.RejectNoImprovement, fmt.Sprintf("no attempt was kept (%d made); the last was undone because %s", n, it.Note))
		// With the judge satisfied, an agent that changes nothing has no more to offer.
		satisfied := l.result.Patch != nil || l.Turn.Review != nil
		return !spent && (!idle || !satisfied), nil
	}
	return false, nil
}

func (l *loop) record(n int, a attempt, it domain.Iteration) {
	if it.Kept {
		l.say("attempt %d is kept: %s", n, l.standing)
	} else {
		l.say("attempt %d is undone: %s", n, it.Note)
	}
	if it.Kept || l.result.Patch == nil {
		l.result.Summary = a.account
	}
	l.result.Iterations = append(l.result.Iterations, it)
	l.attempts = append(l.attempts, agent.Attempt{Number: n, Kept: it.Kept, Account: inert.Head(a.account, 2<<10), Note: it.Note})
}

// weigh makes candidate the best if it deserves it, and otherwise says why not.
func (l *loop) weigh(ctx context.Context, candidate tree) (it domain.Iteration, err error) {
	if it.Note, err = l.work.objection(ctx, l.Guard, candidate); err != nil || it.Note != "" {
		return it, err
	}
	patch, err := l.work.diff(ctx, candidate)
	switch {
	case err != nil:
		return it, err
	case len(patch) == 0:
		return domain.Iteration{Note: "it took back everything that was kept"}, nil
	case len(patch) > domain.MaxPatchBytes:
		return domain.Iteration{Note: fmt.Sprintf("its patch is over the limit of %d MiB", domain.MaxPatchBytes>>20)}, nil
	}
	series, err := l.measure(ctx, candidate)
	if err != nil {
		return it, err
	}
	bar := l.standing
	if l.Root != nil {
		bar = l.Root
	}
	if it.Reading, it.Note = series.Reading(), series.Shortfall(bar); it.Note != "" {
		return it, nil
	}
	if it.Note, err = l.regression(ctx, l.work, candidate, l.Turn.Pack); err != nil || it.Note != "" {
		return it, err
	}
	l.best, l.standing, it.Kept = candidate, series, true
	l.result = domain.TurnResult{Outcome: domain.OutcomeDone, Patch: patch, Iterations: l.result.Iterations}
	return it, nil
}

func (l *loop) measure(ctx context.Context, t tree) (*judge.Series, error) {
	return judge.Sample(l.Turn.Pack.Judge, 1, l.judgeOn(ctx, l.work, t, l.Turn.Pack))
}

// tampered names a frozen file that is no longer as it was laid.
func (l *loop) tampered() string {
	for _, f := range l.Files {
		if data, err := ReadOutput(l.work.Dir, f.Path, domain.MaxPackBytes); err != nil || !bytes.Equal(data, f.Data) {
			return f.Path
		}
	}
	return ""
}
