package engine

import (
	"context"
	"encoding/json"
	"time"

	"github.com/crucible-dev/crucible/internal/agent"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

const (
	// windDown lets a Job that has met its own deadline write its report before the runner ends it.
	windDown = 30 * time.Second
	// A report holds a patch in base64, and a bounded note for each iteration.
	maxReport      = 2 * domain.MaxPatchBytes
	maxAgentOutput = 100 << 20
)

// agentJob runs the turn's one paid Job, or adopts it, and returns its report. Without a report the turn has ended.
// prepare is called only for a Job that has never been started, and returns its layers.
func (t *task) agentJob(ctx context.Context, prepare func(*turn.Task) ([]string, error)) (domain.TurnResult, error) {
	var job runner.Job
	started, err := load(t.path(agentFile), &job)
	if err == nil && !started {
		job, err = t.newAgentJob(ctx, prepare)
	}
	if err != nil {
		return domain.TurnResult{}, err
	}
	job.AdoptOnly, job.Output = started, t.path(workDir, "out")
	job.Secrets = map[domain.EnvName]domain.Secret{turn.EnvToken: t.spec.Token}
	t.say("agent: %s, model %s", t.spec.Agent.Kind, t.spec.Agent.Model.Model)
	last := &runner.Tail{Limit: judge.MaxOutput}
	result, err := t.watch(ctx, job, last)
	if err != nil {
		return domain.TurnResult{}, err
	}

	var report domain.TurnResult
	if data, err := turn.ReadOutput(job.Output, turn.ReportFile, maxReport); err == nil && json.Unmarshal(data, &report) == nil {
		return report, nil
	}
	switch result.Ending {
	case runner.Stopped:
		return report, end(domain.OutcomeStopped, "")
	case runner.Lost:
		return report, end(domain.OutcomeInterrupted, "the agent's Job was lost: %s", result.Reason)
	case runner.Killed:
		return report, end(domain.OutcomeFailed, "the agent's Job was killed: %s", result.Reason)
	case runner.TimedOut:
		return report, end(domain.OutcomeFailed, "the agent's Job ran out of its %s (deadlines.%s)", turn.Deadline(t.spec), t.spec.Kind)
	default:
		return report, end(domain.OutcomeFailed, "the agent's Job ended with status %d and no report%s", result.Exit, judge.Quote(last.String()))
	}
}

func (t *task) newAgentJob(ctx context.Context, prepare func(*turn.Task) ([]string, error)) (runner.Job, error) {
	if err := t.requireAgent(ctx); err != nil {
		return runner.Job{}, err
	}
	shown := t.spec
	shown.Patch = nil
	inside := turn.Task{Turn: &shown, Secrets: []domain.EnvName{turn.EnvToken}}
	if shown.Pack = nil; t.spec.Kind == domain.TurnRun {
		shown.Pack = &domain.Pack{Manifest: t.spec.Pack.Manifest, Files: t.spec.Pack.Files}
		inside.Files = t.spec.Pack.Files
	}
	layers, err := prepare(&inside)
	if err != nil {
		return runner.Job{}, err
	}
	job, err := t.job(runner.Job{
		Step: "agent", Layers: layers, ReadOnly: t.spec.Kind == domain.TurnGround, Network: runner.Gateway,
		Deadline: turn.Deadline(t.spec) + windDown, MaxOutput: maxAgentOutput, Programs: agent.Programs(t.spec.Agent),
	}, inside)
	if err != nil {
		return job, err
	}
	if err := ctx.Err(); err != nil {
		return job, err
	}
	// From here on, a restart adopts the Job or gives the turn up. It never pays for a second.
	return job, save(t.path(agentFile), job)
}

// agentInWorkshop is agentJob on a commit that has been set up.
func (t *task) agentInWorkshop(ctx context.Context, prepare func(*workshop, *turn.Task) error) (domain.TurnResult, error) {
	release := func() {}
	defer func() { release() }()
	return t.agentJob(ctx, func(inside *turn.Task) ([]string, error) {
		w, err := t.workshop(ctx)
		if err != nil {
			return nil, err
		}
		release = w.close
		if err := prepare(w, inside); err != nil {
			return nil, err
		}
		return w.layers(ctx, t.spec.Base)
	})
}

// words makes an agent's text fit to keep: inert, bounded, and without its token.
func (t *task) words(s string) string { return prose(turn.NewMask(t.spec.Token).Text(s)) }
