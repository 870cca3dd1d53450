package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

const (
	// leaseTerm is how long a commit outlives its last use. It is far longer than any turn,
	// and spans a pause between a run and its publication.
	leaseTerm = 14 * 24 * time.Hour
	tidyEvery = 24 * time.Hour
	maxPacks  = 50
	tidyStamp = "tidied"
)

// lease keeps a commit for leaseTerm from now, whatever becomes of the branch that held it.
func (s *store) lease(commit domain.Commit) error { return touch(s.path("leases", string(commit))) }

func touch(path string) error { return os.WriteFile(path, nil, 0o600) }

// tidy drops every object that neither the default branch nor a lease reaches. It needs the
// mirror to itself, and leaves a busy one for the next time.
func (m *Mirror) tidy(ctx context.Context, repo domain.Repo) error {
	s, err := m.locate(repo)
	if err != nil || !s.untidy() {
		return err
	}
	s, unlock, err := s.tryLock(useLock, exclusive)
	if errors.Is(err, errBusy) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	return wrap(s.collect(ctx), "tidy the mirror in %s, which is safe to delete", s.root)
}

// leftovers are the files of a transfer or a repack that is under way or was killed.
func (s *store) leftovers() (paths []string, packs int) {
	dir := s.path("git", "objects", "pack")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !strings.HasPrefix(name, "pack-"), strings.HasSuffix(name, ".keep"):
			paths = append(paths, filepath.Join(dir, name))
		case strings.HasSuffix(name, ".pack"):
			packs++
		}
	}
	return paths, packs
}

func (s *store) untidy() bool {
	if !exists(s.path("git")) {
		return false
	}
	leftovers, packs := s.leftovers()
	stamp, err := os.Stat(s.path(tidyStamp))
	return err != nil || time.Since(stamp.ModTime()) > tidyEvery || len(leftovers) > 0 || packs > maxPacks
}

func (s *store) collect(ctx context.Context) error {
	leftovers, _ := s.leftovers()
	for _, path := range append(leftovers, s.path("tmp"), s.path("git", "refs", "leased")) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if err := errors.Join(os.Mkdir(s.path("tmp"), 0o700), s.removeStaleLocks()); err != nil {
		return err
	}
	refs, err := s.expireLeases()
	if err != nil {
		return err
	}
	for _, step := range []*command{
		s.git("update-ref", "--stdin").input(refs),
		s.git("repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index"),
		s.git("prune", "--expire=now"),
	} {
		if _, err := step.run(ctx); err != nil {
			return err
		}
	}
	return touch(s.path(tidyStamp))
}

// expireLeases removes old leases, and returns the ref updates that show git the rest.
func (s *store) expireLeases() ([]byte, error) {
	leases, err := os.ReadDir(s.path("leases"))
	if err != nil {
		return nil, err
	}
	refs := []byte("delete " + otherRef + "\n")
	for _, lease := range leases {
		info, err := lease.Info()
		if err != nil {
			return nil, err
		}
		if time.Since(info.ModTime()) < leaseTerm && commitPattern.MatchString(lease.Name()) {
			refs = fmt.Appendf(refs, "update refs/leased/%s %[1]s\n", lease.Name())
		} else if err := os.Remove(s.path("leases", lease.Name())); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// removeStaleLocks clears what a killed git left. The caller is the only writer of refs.
func (s *store) removeStaleLocks() error {
	for _, name := range []string{defaultRef + ".lock", otherRef + ".lock", "packed-refs.lock", "packed-refs.new"} {
		if err := os.Remove(s.path("git", name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
