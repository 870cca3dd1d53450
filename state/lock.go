package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked says that a state folder already has its controller.
var ErrLocked = errors.New("another controller is using it")

const lockFile = "controller.lock"

// Attended reports whether a controller holds a state folder. It creates nothing.
func Attended(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Lock creates the state folder if need be, and makes the caller its one controller until the
// lock is closed or the process ends.
func Lock(dir string) (io.Closer, error) {
	if err := create(dir); err != nil {
		return nil, fmt.Errorf("create the state folder (choose another with --state): %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}

// create makes a state folder that no `git add -A` can commit. One that exists is the user's own.
func create(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}
