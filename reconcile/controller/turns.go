package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// runTurn starts or adopts an issue's current turn, unless it is already running here.
func (c *Controller) runTurn(is *reconcile.Issue) {
	name, p := is.Turn.Name, c.profile()
	if _, running := c.turns[name]; running {
		return
	}
	ctx, stop := context.WithCancelCause(c.ctx)
	if c.turns[name] = stop; is.Turn.Stop {
		stop(domain.ErrStopped)
	}
	inherited := c.inherited[name]
	delete(c.inherited, name)
	c.beside(issueKey(is.Key), func(context.Context) task {
		defer stop(nil)
		for {
			end := c.carryOutTurn(ctx, is, p, inherited)
			if !end.outOfReach {
				return func() error { return c.commit(end.apply) }
			}
			obstruct := func() error { return c.commit(func(ch *change) error { return ch.obstruct(is.Key.Repo, end.wait) }) }
			if c.Mode == Once {
				return obstruct // the next pass adopts it
			}
			c.post(admissionKey, obstruct)
			select {
			case <-time.After(max(end.wait.After, reachAgain)):
			case <-ctx.Done():
			}
		}
	})
}

// reachAgain is how soon a turn that is out of reach is asked after again.
const reachAgain = 15 * time.Second

// turnEnd is a finished turn on its way to the database.
type turnEnd struct {
	key    domain.Key
	name   domain.TurnName
	recipe domain.Digest
	result domain.TurnResult
	wait   *domain.WaitError
	// outOfReach says that it has not ended: an obstacle hides work that has been paid for, and may be finished.
	outOfReach bool
}

func (c *Controller) carryOutTurn(ctx context.Context, is *reconcile.Issue, p *domain.Profile, inherited bool) turnEnd {
	end := turnEnd{key: is.Key, name: is.Turn.Name}
	adopted := is.Turn.Kind != domain.TurnRank && c.Engine.Started(end.name)
	var row state.Turn
	var spec domain.TurnSpec
	err := c.Store.View(func(r state.Reader) (err error) {
		if row, err = r.Turn(end.name); err == nil {
			spec, err = c.specOf(r, is, row, p)
		}
		return err
	})
	switch {
	case err != nil:
	case !adopted && (inherited || row.Revoked):
		// Whatever it paid for died with the last controller, and its approval may have been
		// withdrawn since. A new turn has a whole cap, and is checked afresh.
		end.result.Outcome = domain.OutcomeInterrupted
	case spec.Kind == domain.TurnRank:
		end.result, err = c.rank(ctx, spec, row.Terms.Model)
	default:
		end.result, err = c.Engine.Run(ctx, spec)
		if end.wait = obstacle(err); end.wait != nil && ctx.Err() == nil && c.hasSpent(end.name) {
			end.outOfReach = true
			return end
		}
		if end.result.Outcome == domain.OutcomeInterrupted && !adopted {
			// No restart explains this, so it may well happen again, and must not do so at full speed.
			end.wait = &domain.WaitError{Obstacle: domain.RunnerDown, Err: fmt.Errorf("%s was lost: %s", end.name, inert.Head(end.result.Detail, 4<<10))}
		}
	}
	// A Job outlives a controller that is shutting down, so its open calls are left to finish.
	if c.ctx.Err() == nil || spec.Kind == domain.TurnRank || spec.Runner.Kind != domain.RunnerKubernetes {
		c.Gateway.Forget(end.name)
	}
	if err != nil {
		end.result = domain.TurnResult{Outcome: domain.OutcomeFailed, Detail: err.Error()}
	}
	if end.wait != nil && (err != nil || !spec.Kind.Paid()) {
		end.result.Outcome = domain.OutcomeDeferred
	}
	end.recipe, end.result = spec.Recipe, excuse(end.result, spec.Kind, c.calls.take(end.name), adopted)
	end.result.Detail = inert.Head(end.result.Detail, 4<<10)
	return end
}

func (c *Controller) hasSpent(name domain.TurnName) bool {
	row, err := state.Query(c.Store, func(r state.Reader) (state.Turn, error) { return r.Turn(name) })
	return err != nil || row.Spent > 0
}

func (c *Controller) rank(ctx context.Context, spec domain.TurnSpec, model domain.Model) (domain.TurnResult, error) {
	ctx, cancel := context.WithTimeout(ctx, spec.Deadlines.Rank.Std())
	defer cancel()
	verdict, err := c.Gateway.Rank(ctx, spec.Token, model, spec.Key, spec.Text)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
		// One short call cannot take that long for any reason of the issue's.
		c.Ledger().Called(domain.Grant{Turn: spec.Name, Model: model}, &domain.WaitError{Obstacle: domain.Outage, Err: fmt.Errorf("no answer within %s", spec.Deadlines.Rank)})
	}
	if err != nil {
		return domain.TurnResult{Outcome: domain.OutcomeFailed, Detail: err.Error()}, nil // the gateway reports obstacles itself
	}
	return domain.TurnResult{Outcome: domain.OutcomeDone, Verdict: &verdict}, nil
}

// excuse gives the true outcome of a turn that made nothing because its calls were turned away,
// or because the controller that served them was killed.
func excuse(r domain.TurnResult, kind domain.TurnKind, refusal error, adopted bool) domain.TurnResult {
	emptyHanded := r.Outcome == domain.OutcomeFailed || r.Rejection == domain.RejectBadPack || r.Rejection == domain.RejectNoImprovement
	over, _ := errors.AsType[*domain.OverCapError](refusal)
	switch {
	case !emptyHanded:
	case over != nil && over.Cap == domain.CapTurn && kind != domain.TurnRank:
		r.Outcome, r.Rejection, r.Detail = domain.OutcomeOutOfBudget, "", refusal.Error()
	case refusal != nil:
		r.Outcome, r.Rejection, r.Detail = domain.OutcomeDeferred, "", refusal.Error()
	case adopted && r.Outcome == domain.OutcomeFailed:
		r.Outcome = domain.OutcomeInterrupted
	}
	return r
}

func (c *Controller) specOf(r state.Reader, is *reconcile.Issue, row state.Turn, p *domain.Profile) (spec domain.TurnSpec, err error) {
	repo, _ := p.Repo(is.Key.Repo)
	repo.Name = is.Key.Repo // a turn is adopted, to be stopped, even if its repository has left the profile
	spec = domain.NewTurnSpec(p, repo, row.Name, row.Kind, is.Key)
	spec.Budget = row.Cap
	if row.Kind.Paid() {
		spec.Token, spec.Agent.Model = c.identity.Token(row.Name), row.Terms.Model
	}
	if is.Pack == nil {
		if spec.Guidance = is.Guidance; is.Verdict() != nil {
			spec.Verdict = &is.Verdict().Verdict
		}
		spec.Text, err = r.Text(is.Key, is.Turn.Content)
		return spec, err
	}
	// From the pack onwards only the frozen text is used, whatever the issue says by now.
	offer, err := offerOf(r, is)
	spec.Pack, spec.Text = offer.Pack, offer.Text
	if is.Fix != nil {
		spec.Review = &domain.Review{From: is.Fix.From, Branch: is.Fix.Branch, Root: is.Fix.Root, Feedback: is.Fix.Feedback}
	}
	switch {
	case row.Kind == domain.TurnSelftest:
		spec.Base = is.Pack.Base
	case row.Kind == domain.TurnVerify && is.Candidate.Patch != "" && err == nil:
		spec.Base = is.Candidate.Base
		spec.Patch, err = r.Blob(is.Key, is.Candidate.Patch)
	}
	return spec, err
}

func (end turnEnd) apply(ch *change) error {
	result, blobs := end.result, state.Blobs{}
	if result.Patch != nil {
		blobs.AddBytes(result.Patch)
	}
	if result.Pack != nil {
		if err := blobs.AddPack(result.Pack); err != nil {
			return err
		}
	}
	cost, err := ch.EndTurn(end.name, result, ch.now)
	if err != nil {
		return err
	}
	ch.then(func() {
		delete(ch.c.turns, end.name)
		ch.c.cleanUp(end.name)
	})
	if _, err := ch.tell(end.key, reconcile.Ended{Turn: end.name, Result: result, Cost: cost}, blobs); err != nil {
		return err
	}
	repo := end.key.Repo
	switch {
	case end.wait != nil:
		return ch.obstruct(repo, end.wait)
	case result.Outcome == domain.OutcomeBaseRed || result.Outcome == domain.OutcomeSetupFailed:
		return ch.place(reconcile.BaseHold(repo, end.recipe, result, ch.now), "")
	case result.Outcome != domain.OutcomeDone || end.name.Kind() == domain.TurnRank:
		return nil
	case end.name.Kind() == domain.TurnScope || end.name.Kind() == domain.TurnRun:
		if h, held := ch.c.hold(reconcile.HoldBase(repo)); held && (h.Commit == result.Base || h.Recipe != end.recipe || !h.Until.IsZero()) {
			return ch.lift("", reconcile.HoldRunner, reconcile.HoldCheckout(repo), h.Scope)
		}
	}
	return ch.lift("", reconcile.HoldRunner, reconcile.HoldCheckout(repo))
}

// cleanUp removes a finished turn's Jobs and files, now that its result is stored.
func (c *Controller) cleanUp(name domain.TurnName) {
	if name.Kind() == domain.TurnRank {
		return
	}
	c.beside(admissionKey, func(ctx context.Context) task {
		tail, err := c.Engine.Remove(ctx, name)
		if err != nil && ctx.Err() == nil {
			c.Log.Warn("a finished turn's files stay until the next start", "turn", name, "error", err)
		}
		if len(tail) == 0 {
			return nothing
		}
		return func() error { return c.commit(func(ch *change) error { return ch.SaveLog(name, tail) }) }
	})
}

// endStrayTurns ends the turns that were being disowned when the last controller died, and notes the rest.
func (c *Controller) endStrayTurns() error {
	return c.commit(func(ch *change) error {
		live, err := ch.LiveTurns()
		for _, turn := range live {
			is, err := ch.Issue(turn.Key)
			if err == nil && (is.Turn == nil || is.Turn.Name != turn.Name) {
				_, err = ch.EndTurn(turn.Name, domain.TurnResult{Outcome: domain.OutcomeStopped}, ch.now)
			} else if err == nil && turn.Kind.Paid() && is.Turn.Cleared {
				c.inherited[turn.Name] = true
			}
			if err != nil {
				return err
			}
		}
		return err
	})
}

func (c *Controller) removeStrayFiles() error {
	if c.Mode == ByHand {
		return nil
	}
	live, err := state.Query(c.Store, state.Reader.LiveTurns)
	if err != nil {
		return err
	}
	names, err := c.Engine.Turns()
	for _, name := range names {
		if !slices.ContainsFunc(live, func(t state.Turn) bool { return t.Name == name }) {
			c.cleanUp(name)
		}
	}
	return err
}
