package mirror

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	useLock   = "use.lock"
	fetchLock = "fetch.lock"

	shared    = syscall.LOCK_SH
	exclusive = syscall.LOCK_EX
)

var errBusy = syscall.EWOULDBLOCK

// tryLock returns the store with one more lock held, or errBusy.
//
// Every git process inherits the store's locks. If we are killed, they stay held until the last
// orphan has gone, so whoever gets one knows that any lock file of git's under it is stale.
func (s *store) tryLock(name string, mode int) (locked *store, unlock func(), err error) {
	file, err := os.OpenFile(s.path(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, nil, err
	}
	if err := syscall.Flock(int(file.Fd()), mode|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, nil, err
	}
	next := *s
	next.locks = append(slices.Clip(s.locks), file)
	return &next, func() {
		// Closing is not enough while a child that another goroutine is starting shares the descriptor.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		file.Close()
	}, nil
}

// lock is tryLock that waits.
func (s *store) lock(ctx context.Context, name string, mode int) (locked *store, unlock func(), err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if locked, unlock, err = s.tryLock(name, mode); !errors.Is(err, errBusy) {
			return locked, unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
