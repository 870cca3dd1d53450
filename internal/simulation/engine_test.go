package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

// engineModel keeps internal/engine's contract in memory.
type engineModel struct {
	cluster bool // Jobs outlive the controller
	jobs    map[domain.TurnName]*job
	specs   []domain.TurnSpec // of every Job ever started
	// direct, if set, rewrites what a Job is about to do.
	direct func(domain.TurnSpec, *conduct)
}

func newEngineModel() *engineModel { return &engineModel{jobs: map[domain.TurnName]*job{}} }

func (w *world) useCluster() {
	w.engine.cluster = true
	w.push(func(p *domain.Profile) { p.Runner.Kind = domain.RunnerKubernetes })
}

type job struct {
	spec   domain.TurnSpec
	cancel context.CancelCauseFunc
	done   chan struct{}
	result *domain.TurnResult
	// expendable says that it had cost nothing when the controller last lost sight of it.
	expendable bool
}

// conduct is what a Job does if nothing gets in its way.
type conduct struct {
	calls   int
	tokens  int // of output, in each
	pause   time.Duration
	outcome domain.Outcome
}

// endAll ends every Job, or only those that die with the controller.
func (e *engineModel) endAll(onlyLocal bool) {
	for _, j := range e.jobs {
		if !onlyLocal || !e.cluster {
			j.cancel(errKilled)
		}
	}
}

func (e *engineModel) started(kind domain.TurnKind) []domain.TurnSpec {
	return slices.DeleteFunc(slices.Clone(e.specs), func(s domain.TurnSpec) bool { return s.Kind != kind })
}

// engine is one controller's way to the model.
type engine struct{ p *process }

func (w *world) runnerFault() error {
	switch {
	case w.weather.runnerDown:
		return &domain.WaitError{Obstacle: domain.RunnerDown, Err: errors.New("the cluster does not answer")}
	case w.weather.diskFull:
		return fmt.Errorf("write the turn's files: %w", syscall.ENOSPC)
	default:
		return nil
	}
}

func (e engine) Run(ctx context.Context, spec domain.TurnSpec) (domain.TurnResult, error) {
	w, label := e.p.w, "job "+string(spec.Name)
	// A stopped turn is still entered, to collect what it has kept.
	j, err := outside(e.p.ctx, e.p, label, func(luck *rand.Rand) (j *job, err error) {
		w.lock(func() { j, err = e.adoptOrStart(ctx, spec, luck) })
		return j, err
	})
	if err != nil {
		return domain.TurnResult{}, err
	}
	select {
	case <-j.done:
	case <-ctx.Done():
		if !errors.Is(context.Cause(ctx), domain.ErrStopped) {
			return domain.TurnResult{}, ctx.Err()
		}
		j.cancel(domain.ErrStopped)
		<-j.done
	}
	return outside(e.p.ctx, e.p, label+" result", func(*rand.Rand) (domain.TurnResult, error) {
		if err := w.runnerFault(); err != nil {
			w.lock(func() { w.loseSightOf(j) })
			return domain.TurnResult{}, err
		}
		return *j.result, nil
	})
}

func (e engine) adoptOrStart(ctx context.Context, spec domain.TurnSpec, luck *rand.Rand) (*job, error) {
	w := e.p.w
	if j := w.engine.jobs[spec.Name]; w.runnerFault() != nil {
		w.loseSightOf(j)
		return nil, w.runnerFault()
	} else if j != nil {
		j.expendable = false
		return j, nil
	}
	if err := w.gitFault(); err != nil {
		return nil, err
	}
	j := &job{spec: spec, done: make(chan struct{})}
	jobCtx, cancel := context.WithCancelCause(context.Background())
	if j.cancel = cancel; ctx.Err() != nil {
		cancel(context.Cause(ctx))
	} else {
		w.auditJob(e.p, spec)
	}
	switch {
	case spec.Base != "":
	case spec.Review != nil:
		j.spec.Base = w.hub.Repo(spec.Review.From).Branches()[spec.Review.Branch]
	default:
		j.spec.Base = w.head(spec.Key.Repo)
	}
	w.engine.jobs[spec.Name], w.engine.specs = j, append(w.engine.specs, spec)
	c := w.conductOf(j.spec, luck)
	go func() {
		defer close(j.done)
		result := w.work(jobCtx, j.spec, c)
		result.Base = j.spec.Base
		w.lock(func() {
			j.result = &result
			w.auditResult(j)
		})
	}()
	return j, nil
}

func (w *world) head(repo domain.Repo) domain.Commit {
	return w.hub.Repo(repo).Branches()[fakehub.DefaultBranch]
}

func (w *world) conductOf(spec domain.TurnSpec, luck *rand.Rand) conduct {
	c := conduct{tokens: 1000 + luck.IntN(6000), pause: some(luck, 10*time.Second), outcome: domain.OutcomeDone}
	if spec.Kind.Paid() {
		c.calls = 1 + luck.IntN(2)
	}
	if chance(luck, w.weather.mischief) {
		c.outcome = pick(luck, domain.OutcomeFailed, domain.OutcomeFailed, domain.OutcomeRejected, domain.OutcomeInterrupted, domain.OutcomeOutOfBudget)
	}
	if w.engine.direct != nil {
		w.engine.direct(spec, &c)
	}
	switch {
	case spec.Base == w.weather.red && (spec.Kind == domain.TurnScope || spec.Kind == domain.TurnRun):
		c.calls, c.outcome = 0, domain.OutcomeBaseRed
	case c.outcome == domain.OutcomeOutOfBudget && spec.Kind.Paid():
		c.calls, c.tokens, c.outcome = 1000, 64_000, domain.OutcomeFailed // it goes on until it is refused
	case c.outcome == domain.OutcomeOutOfBudget, c.outcome == domain.OutcomeRejected && spec.Kind == domain.TurnGround:
		c.outcome = domain.OutcomeFailed
	}
	return c
}

var rejections = map[domain.TurnKind]domain.Rejection{
	domain.TurnScope: domain.RejectBadPack, domain.TurnSelftest: domain.RejectSelftest,
	domain.TurnRun: domain.RejectNoImprovement, domain.TurnVerify: domain.RejectUnverified,
}

const ownFault = "its own fault"

func (w *world) work(ctx context.Context, spec domain.TurnSpec, c conduct) domain.TurnResult {
	answered, failed := 0, false
	for answered < c.calls && !failed {
		if failed = !w.askModel(ctx, spec, c.tokens); !failed {
			answered++
		}
	}
	w.rest(ctx, spec.Name, c.pause)
	stopped := errors.Is(context.Cause(ctx), domain.ErrStopped)
	switch {
	case stopped && spec.Kind == domain.TurnRun && answered > 0 && c.outcome == domain.OutcomeDone:
	case stopped:
		return domain.TurnResult{Outcome: domain.OutcomeStopped}
	case ctx.Err() != nil:
		return domain.TurnResult{Outcome: domain.OutcomeInterrupted}
	case failed:
		return domain.TurnResult{Outcome: domain.OutcomeFailed, Detail: "the agent gave up on its model"}
	case c.outcome == domain.OutcomeRejected:
		return domain.TurnResult{Outcome: c.outcome, Rejection: rejections[spec.Kind], Detail: ownFault}
	case c.outcome != domain.OutcomeDone:
		return domain.TurnResult{Outcome: c.outcome, Detail: ownFault}
	}
	return product(spec)
}

func product(spec domain.TurnSpec) domain.TurnResult {
	r := domain.TurnResult{Outcome: domain.OutcomeDone}
	switch spec.Kind {
	case domain.TurnGround:
		r.Verdict = verdictOn(spec.Text.String(), spec.Kind)
	case domain.TurnScope:
		r.Pack = &domain.Pack{Manifest: domain.Manifest{Goal: spec.Text.Title}, Source: []byte(spec.Name), GoodPatch: []byte("good")}
	case domain.TurnRun:
		r.Patch, r.Summary = []byte(spec.Name), "Mended."
	default:
		r.Proof = &domain.Proof{Base: spec.Base, After: domain.Reading{Passed: true}}
	}
	return r
}

func (w *world) rest(ctx context.Context, name domain.TurnName, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	w.pass("agent " + string(name))
}

const agentPrompt = "In %s write %d tokens."

// askModel calls whichever gateway is up, and retries as agents do.
func (w *world) askModel(ctx context.Context, spec domain.TurnSpec, tokens int) bool {
	body := fmt.Sprintf(`{"model":%q,"max_tokens":%d,"stream":true,"messages":[{"role":"user","content":%q}]}`,
		spec.Agent.Model.Model, tokens+4000, fmt.Sprintf(agentPrompt, spec.Name, tokens))
	for _, backoff := range []time.Duration{time.Millisecond, 3 * time.Second, 40 * time.Second} {
		if w.rest(ctx, spec.Name, backoff); ctx.Err() != nil {
			break
		}
		p := w.process
		if p == nil || p.dead || p.exited || !p.serving {
			continue
		}
		r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1:3/v1/messages", strings.NewReader(body))
		r.Header.Set("X-Api-Key", spec.Token.Reveal())
		r.Header.Set("Anthropic-Version", "2023-06-01")
		res, err := p.gateway.RoundTrip(r)
		if err != nil {
			continue
		}
		_, err = io.Copy(io.Discard, res.Body)
		if res.Body.Close(); !p.dead && err == nil && res.StatusCode < http.StatusTooManyRequests {
			return res.StatusCode == http.StatusOK
		}
	}
	return false
}

func (e engine) Started(name domain.TurnName) (started bool) {
	e.p.w.lock(func() { started = e.p.w.engine.jobs[name] != nil })
	return started
}

func (e engine) Remove(ctx context.Context, name domain.TurnName) ([]byte, error) {
	w := e.p.w
	return outside(ctx, e.p, "remove "+string(name), func(*rand.Rand) (log []byte, _ error) {
		w.lock(func() {
			if j := w.engine.jobs[name]; j != nil {
				w.auditRemoval(j)
				j.cancel(errKilled)
				delete(w.engine.jobs, name)
				log = []byte("The end of the log.")
			}
		})
		return log, nil
	})
}

func (e engine) Turns() (names []domain.TurnName, _ error) {
	e.p.w.lock(func() { names = slices.Sorted(maps.Keys(e.p.w.engine.jobs)) })
	return names, nil
}

func (e engine) Head(ctx context.Context, repo domain.Repo) (domain.Commit, error) {
	return outside(ctx, e.p, "head "+string(repo), func(*rand.Rand) (domain.Commit, error) { return e.p.w.head(repo), e.p.w.gitFault() })
}
