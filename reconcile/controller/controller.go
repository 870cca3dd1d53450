// Package controller is the shell around the pure core: a work queue, the sources that feed it,
// and the carrying out of effects.
//
// One worker commits every transition, and waits for nothing but the database. Slow work runs
// beside it and hands back a task, which the worker does under the same key. All that a task
// knows is also known to the forge or the engine, so a crash that loses it costs only time.
package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Controller runs the loop over one database.
type Controller struct {
	Deps
	identity state.Identity
	queue    workqueue.TypedRateLimitingInterface[work]
	mail     *mailbox
	meter    meter
	calls    callWatch

	// The worker writes these, and anyone reads them.
	force atomic.Pointer[inForce]
	holds atomic.Pointer[reconcile.Holds]

	polls, reads chan struct{} // semaphores: GitHub asks for few requests at once
	helpers      sync.WaitGroup

	// The rest belongs to the worker.
	ctx     context.Context
	busy    map[work]bool // keys with a chore beside the worker
	pending int           // chores and turns whose task has not been done
	turns   map[domain.TurnName]context.CancelCauseFunc
	// inherited are the turns that an earlier controller cleared to spend, who knows how long ago.
	inherited map[domain.TurnName]bool
	watched   map[domain.Key]lastWatch
	repos     map[domain.Repo]*repoPoll
	lifting   map[domain.Key]bool // parked on a cap, and not yet decided under the profile in force
	focus     map[domain.Key]bool // ByHand
	triages   map[state.RequestID]*triage
	config    configLoop
}

// inForce is a profile and the forge that it names.
type inForce struct {
	domain.Config
	forge     Forge
	publisher Publisher
}

// New returns a controller that has not started. Its Gateway may be set afterwards, since a
// gateway needs the controller's Ledger.
func New(deps Deps) *Controller {
	c := &Controller{
		Deps: deps, mail: newMailbox(), polls: make(chan struct{}, 4), reads: make(chan struct{}, 2),
		busy: map[work]bool{}, turns: map[domain.TurnName]context.CancelCauseFunc{}, watched: map[domain.Key]lastWatch{},
		repos: map[domain.Repo]*repoPoll{}, lifting: map[domain.Key]bool{}, focus: map[domain.Key]bool{}, triages: map[state.RequestID]*triage{},
		inherited: map[domain.TurnName]bool{},
	}
	c.queue = newQueue(c.mail.urgent)
	return c
}

// Start puts a profile in force and takes up what the last controller left. The Ledger works
// once it has returned.
func (c *Controller) Start(ctx context.Context) (err error) {
	c.ctx = ctx
	defer func() {
		if err != nil {
			c.queue.ShutDown() // no Run will follow
		}
	}()
	if c.identity, err = state.Query(c.Store, state.Reader.Identity); err != nil {
		return err
	}
	if err := c.loadHolds(); err != nil {
		return err
	}
	if err := c.startConfig(); err != nil {
		return err
	}
	if err := c.commit((*change).expireProbes); err != nil {
		return err
	}
	return c.endStrayTurns()
}

// Run works until ctx ends or, in Once mode, until there is nothing to do. It follows a
// successful Start, and leaves nothing running behind it.
func (c *Controller) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	c.ctx = ctx
	context.AfterFunc(ctx, c.queue.ShutDown)
	c.helpers.Go(c.followEvents)
	c.queue.Add(requestsKey)
	c.queue.Add(configKey)
	c.reportBack()
	err := errors.Join(c.wakeAll(), c.removeStrayFiles())
	for err == nil && (c.Mode != Once || c.pending > 0 || c.queue.Len() > 0) {
		w, closed := c.queue.Get()
		if closed || ctx.Err() != nil {
			break
		}
		err = c.process(w)
	}
	cancel()
	c.queue.ShutDown()
	c.helpers.Wait()
	return errors.Join(err, c.Store.SyncEventLog())
}

// Ring says that a request may be waiting.
func (c *Controller) Ring() { c.queue.Add(requestsKey) }

// ConfigChanged says that the config repo may have a new revision.
func (c *Controller) ConfigChanged() {
	c.post(configKey, func() error {
		c.config.poked = true
		return nil
	})
}

// InForce is the profile in force.
func (c *Controller) InForce() domain.Config { return c.force.Load().Config }

func (c *Controller) profile() *domain.Profile { return c.force.Load().Profile }

// process does a key's tasks and then reconciles it. An error here is the database's, not an
// issue's: the daemon keeps the tasks and tries again, while a command gives up and says why.
func (c *Controller) process(w work) error {
	defer c.queue.Done(w)
	done := c.meter.begin()
	err := c.mail.drain(w)
	if err == nil {
		err = c.reconcile(w)
	}
	done(err)
	switch {
	case err == nil:
		c.queue.Forget(w)
	case c.Mode == Daemon:
		c.Log.Error("cannot record; will try again", "work", w, "error", err)
		c.queue.AddRateLimited(w)
	default:
		return fmt.Errorf("%s: %w", w, err)
	}
	return nil
}

func (c *Controller) reconcile(w work) error {
	switch w.kind {
	case issueWork:
		return c.reconcileIssue(w.key)
	case repoWork:
		return c.reconcileRepo(w.key.Repo)
	case configWork:
		c.reconcileConfig()
		return nil
	case requestsWork:
		return c.serveRequests()
	default:
		return c.admit()
	}
}

// wakeAll enqueues everything that a new profile or a restart may concern.
func (c *Controller) wakeAll() error {
	if c.Mode == ByHand {
		for _, key := range c.Focus {
			c.focus[key] = true
			c.queue.Add(issueKey(key))
			c.queue.Add(admissionKey)
		}
		return nil
	}
	keys, err := state.Query(c.Store, state.Reader.LiveKeys)
	parked, parkedErr := state.Query(c.Store, state.Reader.ParkedOnCaps)
	for _, key := range parked {
		c.lifting[key] = true
	}
	for _, repo := range c.profile().RepoNames() {
		c.queue.Add(repoKey(repo))
	}
	c.queue.Add(admissionKey)
	for _, key := range keys {
		c.queue.Add(issueKey(key))
	}
	return errors.Join(err, parkedErr)
}

// wakeAt enqueues a key later. A single pass waits for no timer.
func (c *Controller) wakeAt(w work, at time.Time) {
	if c.Mode != Once && !at.IsZero() {
		c.queue.AddAfter(w, time.Until(at))
	}
}

// beside runs slow work off the worker. The task that it returns is then done under w,
// unless the controller is shutting down, when whatever the work saw may be our own doing.
func (c *Controller) beside(w work, slow func(ctx context.Context) task) {
	c.pending++
	c.helpers.Go(func() {
		finish := slow(c.ctx)
		if c.ctx.Err() != nil {
			return
		}
		c.post(w, func() error {
			err := finish()
			if err == nil {
				c.pending--
			}
			return err
		})
	})
}

// chore is beside for work of which a key has one at a time.
func (c *Controller) chore(w work, slow func(ctx context.Context) task) {
	c.busy[w] = true
	c.beside(w, func(ctx context.Context) task {
		finish := slow(ctx)
		return func() error {
			err := finish()
			if err == nil {
				delete(c.busy, w)
			}
			return err
		}
	})
}

func (c *Controller) post(w work, t task) {
	c.mail.put(w, t)
	c.queue.Add(w)
}

// acquire takes a place in a semaphore, and returns what gives it back.
func acquire(semaphore chan struct{}) (release func()) {
	semaphore <- struct{}{}
	return func() { <-semaphore }
}
