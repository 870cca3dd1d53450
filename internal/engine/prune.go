package engine

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/runner"
)

// A repository keeps its most recently used setups, and any that a turn is using. The others can be made again.
const (
	setupsKept = 3
	setupLife  = 14 * 24 * time.Hour
)

// prune keeps the disk's use flat. Failing to is worth a warning, not a turn.
func (e *Engine) prune() {
	root := filepath.Join(e.opts.Dir, "setup")
	// A repository's folder has a "+" in its name, so it cannot be this one.
	trash := filepath.Join(root, "trash")
	repos, _ := os.ReadDir(root)
	for _, repo := range repos {
		if dir := filepath.Join(root, repo.Name()); dir != trash {
			for _, folder := range oldSetups(dir) {
				// One rename, so that a kill cannot leave half a setup that looks whole.
				e.setups.ifUnused(folder, func() {
					_ = os.MkdirAll(trash, 0o700)
					e.warn(os.Rename(folder, filepath.Join(trash, rand.Text())))
				})
			}
		}
	}
	dead, _ := os.ReadDir(trash)
	for _, entry := range dead {
		e.warn(runner.RemoveAll(filepath.Join(trash, entry.Name())))
	}
}

func (e *Engine) warn(err error) {
	if err != nil && !os.IsNotExist(err) {
		e.opts.Log.Warn("cannot delete an old setup", "error", err)
	}
}

func oldSetups(dir string) (old []string) {
	entries, _ := os.ReadDir(dir)
	var setups []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			setups = append(setups, info)
		}
	}
	slices.SortFunc(setups, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range setups {
		if i >= setupsKept || time.Since(info.ModTime()) > setupLife {
			old = append(old, filepath.Join(dir, info.Name()))
		}
	}
	return old
}
