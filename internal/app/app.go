// Package app wires the parts into a running controller, for the commands and the demo alike.
package app

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/crucible-dev/crucible/gitstate"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/notify"
	"github.com/crucible-dev/crucible/internal/rank"
	"github.com/crucible-dev/crucible/internal/runner/local"
	"github.com/crucible-dev/crucible/internal/web"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

// Options say what to run, and where.
type Options struct {
	Config, Profile, StateDir string
	Env                       domain.Env
	Log                       *slog.Logger
	Mode                      controller.Mode

	// Focus is controller.Deps.Focus.
	Focus []domain.Key
	// Offline is for a controller that only records overrides, and so needs no credential.
	Offline bool
	// Listen and GatewayListen are the addresses of the fleet page, and of the gateway for pods.
	Listen, GatewayListen string
	// LocalRunner makes the runner for `runner.kind: local`. Nothing that a user types can set it.
	LocalRunner func(local.Options) *local.Runner
}

// App is a controller that holds its state folder's lock.
type App struct {
	Store      *state.Store
	Controller *controller.Controller
	Web        *web.Server // nil without Options.Listen

	opts    Options
	source  *gitstate.Source
	runners *runners
	closers []io.Closer
}

// Open takes the lock, or fails with state.ErrLocked, and puts a profile in force.
func Open(ctx context.Context, opts Options) (_ *App, err error) {
	lock, err := state.Lock(opts.StateDir)
	if err != nil {
		return nil, err
	}
	a := &App{opts: opts, closers: []io.Closer{lock}}
	defer func() {
		if err != nil {
			a.Close()
		}
	}()
	if a.Store, err = state.Open(opts.StateDir); err != nil {
		return nil, err
	}
	a.closers = append(a.closers, a.Store)
	last, err := state.Query(a.Store, state.ConfigFact.Get)
	if err != nil {
		return nil, err
	}
	link := newForgeLink(opts.Env, last.Profile)
	if a.source, err = link.openSource(opts); err != nil {
		return nil, err
	}
	if a.runners, err = newRunners(opts); err != nil {
		return nil, err
	}
	a.closers = append(a.closers, a.runners)
	shop := newWorkshop(opts, link, a.runners)
	deps := controller.Deps{Mode: opts.Mode, Store: a.Store, Config: configRepo{a.source, link, opts.Profile}, Engine: shop, Connect: shop.connect, Log: opts.Log, Focus: opts.Focus}
	if opts.Offline {
		deps.Connect = func(*domain.Profile) (controller.Forge, controller.Publisher, error) { return nil, nil, nil }
	}
	a.Controller = controller.New(deps)
	ledger := a.Controller.Ledger()
	gate := gateway.New(gateway.Options{Ledger: ledger, Observer: ledger, Env: opts.Env, Log: opts.Log})
	a.Controller.Gateway, a.runners.gateway, a.runners.inForce = Models{gate}, gate, a.Controller.InForce
	if err := a.Controller.Start(ctx); err != nil {
		return nil, err
	}
	if opts.Listen != "" {
		a.Web, err = web.Listen(web.Options{
			Addr: opts.Listen, Token: opts.Env.Secret("CRUCIBLE_SERVER_TOKEN"), Store: a.Store,
			Stats: a.Controller.Stats, RateLimit: link.rateLimit, Log: opts.Log,
		})
	}
	return a, err
}

// Run runs the controller and all that serves it, until it returns or one of them fails.
func (a *App) Run(ctx context.Context) error {
	parent := ctx
	ctx, finished := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer finished()
		return a.Controller.Run(ctx)
	})
	group.Go(func() error { return a.Store.Listen(ctx, a.Controller.Ring) })
	group.Go(func() error { return a.runners.serve(ctx) })
	if a.Web != nil {
		group.Go(func() error { return a.Web.Serve(ctx) })
	}
	if a.opts.Mode == controller.Daemon {
		group.Go(func() error {
			if err := a.source.Watch(ctx, a.Controller.ConfigChanged); err != nil && ctx.Err() == nil {
				a.opts.Log.Warn("the config repo cannot be watched, so changes wait for cadence.config", "error", err)
			}
			return nil
		})
	}
	if a.opts.Mode != controller.ByHand {
		group.Go(func() error {
			notify.Follow(ctx, a.Store, a.opts.Env, a.opts.Log)
			return nil
		})
	}
	err := group.Wait()
	if a.opts.Mode == controller.Once {
		notify.Flush(parent, a.Store, a.opts.Env, a.opts.Log)
	}
	return err
}

// Close releases everything, the lock last.
func (a *App) Close() (err error) {
	for i := len(a.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, a.closers[i].Close())
	}
	return err
}

// Models is the controller's way to the models.
type Models struct{ *gateway.Gateway }

// Rank makes the ranker's one call.
func (m Models) Rank(ctx context.Context, token domain.Secret, model domain.Model, key domain.Key, text domain.IssueText) (domain.Verdict, error) {
	return rank.Rank(ctx, m.Gateway, token, model, key, text)
}
