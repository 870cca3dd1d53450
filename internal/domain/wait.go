package domain

import (
	"errors"
	"time"
)

// Obstacle is a condition outside an issue that stops work for a while.
type Obstacle string

// Obstacles.
const (
	RateLimited   Obstacle = "rate-limit"
	Outage        Obstacle = "outage"
	BadCredential Obstacle = "credential"
	SpendLimit    Obstacle = "provider-spend-limit"
	RunnerDown    Obstacle = "runner"
)

// WaitError says that a failure is nobody's fault and will clear: it uses no retry and parks nothing.
type WaitError struct {
	Obstacle Obstacle
	// After is how long the service asked us to stay silent; zero leaves it to our backoff.
	After time.Duration
	Err   error
}

func (e *WaitError) Error() string { return e.Err.Error() }

func (e *WaitError) Unwrap() error { return e.Err }

// Sentinel errors that cross package boundaries.
var (
	// ErrStopped is the cause of a turn's cancelled context when the turn should end and
	// hand back what it has kept. Any other cause means that the controller is shutting down.
	ErrStopped = errors.New("stopped")
	// ErrMoved says that a branch is no longer at the commit we built on.
	ErrMoved = errors.New("someone else has pushed to the branch")
	// ErrNotFound says that the forge has no such thing, or hides it from our credential.
	ErrNotFound = errors.New("not found")
)
