package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// configLoop is the worker's memory of the config repo.
type configLoop struct {
	poked     bool // a watcher saw a change
	lookedAt  time.Time
	newest    domain.Revision // as last read, and why it is not in force
	rejection error
	announced domain.Revision
	reporting bool
	// A refused commit-back of this revision is not tried again before this time.
	refused      domain.Revision
	refusedUntil time.Time
}

// startConfig puts the newest revision in force, or failing that the last good one.
func (c *Controller) startConfig() error {
	last, err := state.Query(c.Store, state.ConfigFact.Get)
	if err != nil {
		return err
	}
	c.config.lookedAt = time.Now()
	next, rejection := c.readConfig(c.ctx)
	if rejection == nil {
		c.force.Store(&inForce{Config: last})
	} else if last.Profile == nil || last.Name != next.Name {
		return rejection
	} else if force, err := c.connect(last); err == nil {
		c.force.Store(force)
	} else {
		return err
	}
	return c.applyConfig(next, rejection)
}

func (c *Controller) readConfig(ctx context.Context) (*inForce, error) {
	cfg, err := c.Config.Current(ctx)
	if err != nil {
		return &inForce{Config: cfg}, err
	}
	return c.connect(cfg)
}

func (c *Controller) connect(cfg domain.Config) (force *inForce, err error) {
	force = &inForce{Config: cfg}
	force.forge, force.publisher, err = c.Connect(cfg.Profile)
	return force, err
}

// reconcileConfig looks at the config repo when a watcher or the cadence says to.
func (c *Controller) reconcileConfig() {
	if c.Mode == Once || c.busy[configKey] {
		return
	}
	if next := c.config.lookedAt.Add(c.profile().Cadence.Config.Std()); !c.config.poked && next.After(time.Now()) {
		c.wakeAt(configKey, next)
		return
	}
	c.config.poked, c.config.lookedAt = false, time.Now()
	c.Ring() // in case a ring was lost
	c.chore(configKey, func(ctx context.Context) task {
		next, rejection := c.readConfig(ctx)
		return func() error {
			old := c.force.Load()
			if err := c.applyConfig(next, rejection); err != nil {
				return err
			}
			if c.reportBack(); c.force.Load() == old {
				return nil
			}
			return c.wakeAll()
		}
	})
}

// applyConfig makes a revision take force whole, or records why it does not.
func (c *Controller) applyConfig(next *inForce, rejection error) error {
	return c.commit(func(ch *change) error {
		old, err := state.ConfigTroubleFact.Get(ch.Reader)
		if err != nil {
			return err
		}
		trouble := state.ConfigTrouble{Render: old.Render}
		if rejection != nil {
			trouble.Rejected, trouble.Error = next.Revision, rejection.Error()
			// While the remote is down the words of the error may vary; that is still one outage.
			if trouble.Rejected != old.Rejected || old.Error == "" {
				err = ch.record(domain.Key{}, reconcile.Event{Kind: reconcile.EventRejected, Detail: describeRejection(trouble)})
			}
		} else if changed := !sameConfig(*ch.config, next.Config); changed || c.force.Load().forge == nil {
			ch.then(func() { c.force.Store(next) })
			if changed {
				ch.config = &next.Config
				detail := strings.Join(append([]string{fmt.Sprintf("profile %s at %s is in force", next.Name, next.Revision.Short())}, next.Overrides...), "; ")
				err = errors.Join(ch.SetConfig(next.Config), ch.record(domain.Key{}, reconcile.Event{Kind: reconcile.EventConfig, Detail: detail}))
			}
		}
		if trouble != old {
			err = errors.Join(err, state.ConfigTroubleFact.Set(ch.Tx, trouble))
		}
		ch.then(func() { c.config.newest, c.config.rejection = next.Revision, rejection })
		return err
	})
}

func describeRejection(t state.ConfigTrouble) string {
	if t.Rejected == "" {
		return "the config repo cannot be read, so the last good profile stays in force: " + t.Error
	}
	return fmt.Sprintf("revision %s is rejected, and the last good profile stays in force: %s", t.Rejected.Short(), t.Error)
}

// sameConfig compares as the database would store them.
func sameConfig(a, b domain.Config) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && string(x) == string(y)
}

// refusedPause is how long a refused commit-back rests, unless a new revision comes.
const refusedPause = 5 * time.Minute

// reportBack tells the config repo what became of its newest revision, and commits the
// manifests. Neither can fail anything else.
func (c *Controller) reportBack() {
	loop, cfg := &c.config, c.InForce()
	if c.Mode == ByHand || loop.reporting {
		return
	}
	newest, rejection := loop.newest, loop.rejection
	announce := newest != "" && newest != loop.announced && !c.silenced(configKey)
	render := cfg.Profile.Deploy != nil && rejection == nil && (loop.refused != cfg.Revision || !loop.refusedUntil.After(time.Now()))
	if !announce && !render {
		return
	}
	loop.reporting = true
	c.beside(configKey, func(ctx context.Context) task {
		var commit domain.Commit
		var announceErr, renderErr error
		if render {
			commit, renderErr = c.Config.CommitBack(ctx, cfg)
		}
		if announce {
			if announceErr = c.Config.Announce(ctx, newest, rejection); announceErr != nil && ctx.Err() == nil {
				c.Log.Warn("cannot set the config commit's status", "revision", newest.Short(), "error", announceErr)
			}
		}
		return func() error {
			if loop.reporting = false; announce && obstacle(announceErr) == nil {
				loop.announced = newest
			}
			if renderErr != nil && obstacle(renderErr) == nil {
				loop.refused, loop.refusedUntil = cfg.Revision, time.Now().Add(refusedPause)
			}
			if render {
				if err := c.commit(func(ch *change) error { return ch.rendered(commit, renderErr) }); err != nil {
					return err
				}
			}
			if loop.newest != newest {
				c.reportBack()
			}
			return nil
		}
	})
}

func (ch *change) rendered(commit domain.Commit, failure error) error {
	old, err := state.ConfigTroubleFact.Get(ch.Reader)
	trouble := old
	if trouble.Render = ""; failure != nil {
		trouble.Render = failure.Error()
	}
	switch {
	case err != nil:
	case commit != "":
		err = ch.record(domain.Key{}, reconcile.Event{Kind: reconcile.EventRendered, Detail: "committed the manifests as " + commit.Short()})
	case failure != nil && old.Render == "":
		err = ch.record(domain.Key{}, reconcile.Event{Kind: reconcile.EventFailure, Detail: "the manifests cannot be committed: " + trouble.Render})
	}
	if err == nil && trouble != old {
		err = state.ConfigTroubleFact.Set(ch.Tx, trouble)
	}
	return err
}
