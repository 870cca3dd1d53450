// Package disk tells a full disk from a failure of the work, so that it is a wait and never an issue's fault.
package disk

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Programs fail in their own words when a write does, and free a little as they exit. So a disk
// counts as full somewhat before it is, which also leaves room for the database.
const (
	leastBytes = 64 << 20
	leastFiles = 1000
)

// Check returns a *domain.WaitError if the disk that holds dir is nearly full.
func Check(dir string) error {
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil || fs.Blocks == 0 {
		return nil //nolint:nilerr // a disk that tells nothing is left to fail by itself
	}
	free := fs.Bavail * uint64(fs.Bsize)
	if free >= leastBytes && (fs.Files == 0 || fs.Ffree >= leastFiles) {
		return nil
	}
	return wait(fmt.Errorf("the state folder's disk is nearly full, with room for %d MiB and %d files: make room for at least %d MiB", free>>20, fs.Ffree, leastBytes>>20))
}

// Excuse turns a refused write into a *domain.WaitError, and returns any other error as it is.
func Excuse(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return wait(err)
	}
	return err
}

func wait(err error) error { return &domain.WaitError{Obstacle: domain.RunnerDown, Err: err} }
