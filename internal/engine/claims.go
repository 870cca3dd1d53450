package engine

import (
	"context"
	"sync"

	"github.com/crucible-dev/crucible/internal/domain"
)

// claims tracks who is using what, by name. A name that nobody uses takes no memory.
type claims struct {
	mu    sync.Mutex
	names map[string]*claim
}

type claim struct {
	users map[*context.CancelCauseFunc]bool
	lock  chan struct{}
}

// join marks a name as in use until leave is called. stop, which may be nil, is how to end that use.
func (c *claims) join(name string, stop context.CancelCauseFunc) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.names == nil {
		c.names = map[string]*claim{}
	}
	if c.names[name] == nil {
		c.names[name] = &claim{users: map[*context.CancelCauseFunc]bool{}, lock: make(chan struct{}, 1)}
	}
	users := c.names[name].users
	users[&stop] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if delete(users, &stop); len(users) == 0 {
			delete(c.names, name)
		}
	}
}

// lock waits for sole use of a name that the caller has joined.
func (c *claims) lock(ctx context.Context, name string) (unlock func(), err error) {
	c.mu.Lock()
	lock := c.names[name].lock
	c.mu.Unlock()
	select {
	case lock <- struct{}{}:
		return func() { <-lock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *claims) stop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for stop := range c.names[name].users {
		if *stop != nil {
			(*stop)(domain.ErrStopped)
		}
	}
}

// ifUnused calls do, which must be quick, if nobody uses the name. Nobody can join meanwhile.
func (c *claims) ifUnused(name string, do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.names[name] == nil {
		do()
	}
}
