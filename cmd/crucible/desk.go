package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/user"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/app"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

// desk is where a command leaves its requests. A running daemon answers them; when there is
// none, or it goes away, the desk takes the lock and runs a controller of its own.
type desk struct {
	*state.Store
	opts  app.Options
	actor domain.Login

	triedAt time.Time
	own     *app.App
	stop    context.CancelFunc
	stopped chan error
}

// atDesk runs do at a desk. An offline one needs no credential, and can only record overrides.
func (c *cli) atDesk(ctx context.Context, offline bool, do func(*desk) error) error {
	opts, err := c.appOptions(slog.LevelError)
	if err != nil {
		return err
	}
	// Queries would show that daemon, so its operator would take this for an order to it.
	if c.env(serverEnv) != "" && !state.Attended(opts.StateDir) {
		return fmt.Errorf("nothing was done: $%s sends only queries to a daemon, and none is running on %s. "+
			"Run this where the daemon runs (with `kubectl exec`, say), or unset the variable to work here", serverEnv, opts.StateDir)
	}
	opts.Mode, opts.Offline = controller.ByHand, offline
	d := &desk{opts: opts, actor: c.actor()}
	defer d.close()
	for d.Store == nil {
		if err := d.staff(ctx); err != nil {
			return err
		}
		if err := d.open(); err != nil {
			return err
		}
		if d.Store == nil {
			err = pause(ctx, 50*time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	if !offline {
		c.warnUncommitted(ctx)
	}
	return do(d)
}

// actor is who an override is logged under.
func (c *cli) actor() domain.Login {
	name := c.env("USER")
	if u, err := user.Current(); name == "" && err == nil {
		name = u.Username
	}
	return domain.Login(cmp.Or(name, "operator"))
}

// open leaves Store nil while another controller is still creating the database.
func (d *desk) open() error {
	store, err := state.OpenBeside(d.opts.StateDir)
	if err != nil {
		return err
	}
	cfg, err := state.Query(store, state.ConfigFact.Get)
	if err != nil || cfg.Profile == nil {
		return errors.Join(err, store.Close())
	}
	d.Store = store
	return nil
}

// staff sees to it that some controller is answering.
func (d *desk) staff(ctx context.Context) error {
	if d.own != nil || time.Since(d.triedAt) < 500*time.Millisecond {
		select {
		case err := <-d.stopped:
			d.stopped = nil
			return cmp.Or(err, errors.New("the controller has stopped"))
		default:
			return nil
		}
	}
	d.triedAt = time.Now()
	own, err := app.Open(ctx, d.opts)
	if errors.Is(err, state.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	// It outlasts an interrupt, so that the command can still take its wishes back.
	ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	d.own, d.stopped = own, stopped
	go func() { stopped <- own.Run(ctx) }()
	return nil
}

func (d *desk) close() {
	if d.Store != nil {
		d.Close()
	}
	if d.own == nil {
		return
	}
	if d.stop(); d.stopped != nil {
		if err := <-d.stopped; err != nil {
			d.opts.Log.Error("the controller did not stop cleanly", "error", err)
		}
	}
	d.own.Close()
}

// await calls done until it says so, at first often and then less so.
func (d *desk) await(ctx context.Context, done func() (bool, error)) error {
	for wait := time.Millisecond; ; wait = min(wait*2, 25*time.Millisecond) {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if err := errors.Join(pause(ctx, wait), d.staff(ctx)); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}

// ask makes one request for each key, or one for the whole loop if there are none, and returns the answers.
func (d *desk) ask(ctx context.Context, o reconcile.Override, keys ...domain.Key) ([]reconcile.Answer, error) {
	o.Actor = cmp.Or(o.Actor, d.actor)
	// Whoever answers this may go away before the work is done, and then the desk must carry it on.
	if o.Wish != "" || o.Verb == reconcile.VerbReverify {
		d.opts.Focus = append(d.opts.Focus, keys...)
	} else if o.Verb == reconcile.VerbWish {
		d.opts.Focus = slices.DeleteFunc(slices.Clone(d.opts.Focus), func(k domain.Key) bool { return slices.Contains(keys, k) })
	}
	requests := make([]state.Request, max(1, len(keys)))
	for i := range requests {
		if requests[i].Override = o; len(keys) > 0 {
			requests[i].Key = keys[i]
		}
	}
	ids, err := d.Submit(requests, time.Now())
	if err != nil {
		return nil, fmt.Errorf("leave a request for the controller: %w", err)
	}
	var answers []reconcile.Answer
	err = d.await(ctx, func() (bool, error) {
		err := d.View(func(r state.Reader) error {
			for _, id := range ids[len(answers):] {
				answer, err := r.AnswerTo(id)
				if answer == nil {
					return err
				}
				answers = append(answers, *answer)
			}
			return nil
		})
		return len(answers) == len(ids), err
	})
	if err != nil {
		return answers, errors.Join(err, d.Withdraw(ids))
	}
	return answers, nil
}

// insist is ask for one request whose refusal is an error.
func (d *desk) insist(ctx context.Context, o reconcile.Override, keys ...domain.Key) (string, error) {
	answers, err := d.ask(ctx, o, keys...)
	if err != nil {
		return "", err
	}
	text := answers[0].Text
	if len(keys) > 0 {
		text = keys[0].String() + " " + text
	}
	if answers[0].Refused {
		return "", errors.New(text)
	}
	return text, nil
}

func (d *desk) inForce() (*domain.Profile, error) {
	cfg, err := state.Query(d.Store, state.ConfigFact.Get)
	return cfg.Profile, err
}

func (d *desk) issue(key domain.Key) (*reconcile.Issue, error) {
	return state.Query(d.Store, func(r state.Reader) (*reconcile.Issue, error) { return r.Issue(key) })
}
