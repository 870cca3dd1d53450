package simulation

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/rank"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

var (
	errKilled   = errors.New("killed")
	errDiskFull = errors.New("database or disk is full")
)

func env(name string) string {
	return map[string]string{"GITHUB_TOKEN": fakehub.Token, "ANTHROPIC_API_KEY": providerKey}[name]
}

// process is one life of the controller. Go cannot kill goroutines, so a killed process unwinds
// instead, while every commit and outside call of its fails without effect.
type process struct {
	w *world
	*controller.Controller
	gateway *gateway.Gateway
	ctx     context.Context
	cancel  context.CancelFunc

	born        int       // the audit's tick
	silentUntil time.Time // by a rate limit that an earlier life recorded
	serving     bool
	dead        bool
	exited      bool
	err         error
}

// start starts a controller, and starts another whenever that one ends.
func (w *world) start() {
	store, err := state.Open(w.dir)
	require.NoError(w.t, err)
	p := &process{w: w, born: w.nextTick(), silentUntil: w.books.silentUntil}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	store.AroundCommit = p.aroundCommit
	p.Controller = controller.New(controller.Deps{
		Mode: w.mode, Store: store, Config: configRepo{p}, Engine: engine{p}, Connect: p.connect, Log: slog.New(workerLog{p}),
	})
	p.gateway = gateway.New(gateway.Options{Ledger: p.Ledger(), Observer: p.Ledger(), Env: env, Transport: transport(p.callModel)})
	p.Gateway = models{p, p.gateway}
	w.process, w.restartAt = p, time.Time{}
	w.note("START in mode %d", w.mode)
	go p.live()
}

func (p *process) live() {
	var err error
	defer p.w.nudge()
	defer func() {
		panicked := recover()
		p.w.lock(func() {
			if p.exited, p.err = true, err; panicked != nil {
				p.w.forbid(true, survives, "the controller panicked: %v\n%s", panicked, debug.Stack())
			}
		})
	}()
	if err = p.Start(p.ctx); err == nil {
		p.w.lock(func() { p.serving = true })
		err = p.Run(p.ctx)
	}
}

// supervise does what a kubelet would.
func (w *world) supervise() {
	if p := w.process; p != nil && (p.dead || p.exited) {
		w.forbid(p.err != nil && p.ctx.Err() == nil && !errors.Is(p.err, errDiskFull) && !errors.Is(p.err, errBadConfig), survives, "the controller ended: %v", p.err)
		w.kill()
		w.restartAt = time.Now().Add(w.downtime())
	}
	if w.process == nil && !w.restartAt.IsZero() && !time.Now().Before(w.restartAt) {
		w.start()
	}
}

// die is SIGKILL. The caller is the director, or holds mu.
func (p *process) die() {
	if !p.dead && !p.exited {
		p.w.kills++
		p.w.note("KILLED")
	}
	p.dead = true
	p.cancel()
	p.w.engine.endAll(true)
}

// kill ends the controller until start is called.
func (w *world) kill() {
	p := w.process
	if w.restartAt = (time.Time{}); p == nil {
		return
	}
	w.lock(p.die)
	for w.release() || !p.exited {
		if len(w.waiting) == 0 && !p.exited {
			w.awaitGate()
		}
	}
	p.Store.Close()
	w.process = nil
}

func (w *world) awaitGate() {
	select {
	case <-w.arrived:
	case <-time.After(time.Hour):
		panic("the controller does not shut down")
	}
}

// terminate is SIGTERM.
func (w *world) terminate() {
	if p := w.process; p != nil {
		w.note("SIGTERM")
		p.cancel()
		for w.release() {
		}
		w.forbid(!p.exited, survives, "the controller waits for something after SIGTERM")
	}
	w.kill()
}

// tearEventLog cuts events.ndjson short, as a power cut may.
func (w *world) tearEventLog() {
	path := filepath.Join(w.dir, state.EventsFile)
	if info, err := os.Stat(path); err == nil {
		require.NoError(w.t, os.Truncate(path, max(0, info.Size()-w.random.Int64N(400))))
	}
}

// crashPoint is a moment at which the fuse may run out.
func (p *process) crashPoint() (err error) {
	p.w.lock(func() {
		if !p.dead {
			if p.w.points++; p.w.points == p.w.fuse {
				p.die()
			}
		}
		if p.dead {
			err = errKilled
		}
	})
	return err
}

// aroundCommit has no gate: it holds the store's mutex, on which no goroutine can come to a stand.
func (p *process) aroundCommit(commit func() error) error {
	if err := p.crashPoint(); err != nil {
		return err
	}
	if p.w.weather.diskFull {
		return errDiskFull
	}
	if err := p.auditCommit(commit); err != nil {
		return err
	}
	return p.crashPoint()
}

// outside makes a call to the world: it may be slow, and the controller may die on either side of it.
func outside[T any](ctx context.Context, p *process, label string, call func(luck *rand.Rand) (T, error)) (v T, err error) {
	luck, err := p.travel(ctx, label)
	if err != nil {
		return v, err
	}
	result, callErr := call(luck)
	if _, err := p.travel(ctx, label+" answered"); err != nil {
		return v, err
	}
	return result, callErr
}

func (p *process) travel(ctx context.Context, label string) (*rand.Rand, error) {
	if p.dead {
		return nil, errKilled
	}
	luck := p.w.pass(label)
	if chance(luck, p.w.weather.slow) {
		select {
		case <-time.After(some(luck, 20*time.Second)):
			p.w.pass(label)
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
	}
	if err := p.crashPoint(); err != nil {
		return nil, err
	}
	return luck, ctx.Err()
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func (p *process) connect(profile *domain.Profile) (controller.Forge, controller.Publisher, error) {
	client, err := forge.New(profile.Forge, env, forge.Options{Transport: transport(p.callHub)})
	return client, newPublisher(p, client), err
}

type models struct {
	p *process
	*gateway.Gateway
}

func (m models) Rank(ctx context.Context, token domain.Secret, model domain.Model, key domain.Key, text domain.IssueText) (domain.Verdict, error) {
	return outside(ctx, m.p, "rank "+key.String(), func(*rand.Rand) (domain.Verdict, error) {
		m.p.w.lock(func() { m.p.w.beginWork(turnOf(token), text) })
		return rank.Rank(ctx, m.Gateway, token, model, key, text)
	})
}

// workerLog is the one place where the worker can be stopped with no lock held: after a commit
// and before its effects. So others get to act in between, and their news piles up.
type workerLog struct{ p *process }

func (workerLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (l workerLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l workerLog) WithGroup(string) slog.Handler                  { return l }

func (l workerLog) Handle(_ context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if err, ok := a.Value.Any().(error); ok && r.Level >= slog.LevelError && !errors.Is(err, errKilled) && !errors.Is(err, errDiskFull) {
			l.p.w.lock(func() { l.p.w.forbid(true, survives, "%s: %v", r.Message, err) })
		}
		return true
	})
	if !l.p.dead && r.Level < slog.LevelError {
		l.p.w.pass("log")
	}
	return nil
}
