// Package mirror keeps a bare copy of each repository, and makes checkouts and commits from it.
//
// It runs the git program, and only on folders that no agent has been able to write.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/crucible-dev/crucible/internal/disk"
	"github.com/crucible-dev/crucible/internal/domain"
)

// Remotes says how git reaches a repository. It is asked before each transfer, since tokens expire.
type Remotes interface {
	Remote(ctx context.Context, repo domain.Repo) (domain.Remote, error)
}

// Mirror is a folder of bare repositories. Goroutines and processes may share it.
type Mirror struct {
	dir     string
	remotes Remotes
	env     domain.Env
}

// New returns the mirrors under dir. Each is made when it is first used.
func New(dir string, remotes Remotes, env domain.Env) *Mirror {
	return &Mirror{dir: dir, remotes: remotes, env: env}
}

// store is one repository's mirror, open for one operation. Its folder holds:
//
//	git/        the bare repository
//	leases/     a file for each commit in use, dated by its last use
//	tmp/        scratch files
//	use.lock    shared by every operation; tidying takes it alone
//	fetch.lock  held by whoever writes refs
type store struct {
	*Mirror
	repo  domain.Repo
	root  string
	locks []*os.File
}

func (s *store) path(parts ...string) string {
	return filepath.Join(append([]string{s.root}, parts...)...)
}

// with runs do on repo's mirror, once it holds the commits that do needs.
func with[T any](ctx context.Context, m *Mirror, repo domain.Repo, needs []domain.Commit, do func(*store) (T, error)) (result T, err error) {
	s, err := m.locate(repo)
	if err != nil {
		return result, err
	}
	s, unlock, err := s.lock(ctx, useLock, shared)
	if err != nil {
		return result, err
	}
	defer unlock()
	// Under the lock, since tidying replaces this folder.
	if err := os.MkdirAll(s.path("tmp"), 0o700); err != nil {
		return result, err
	}
	if err := s.create(ctx); err != nil {
		return result, err
	}
	for _, commit := range needs {
		if err := s.need(ctx, commit); err != nil {
			return result, err
		}
	}
	return do(s)
}

func (m *Mirror) locate(repo domain.Repo) (*store, error) {
	repo, err := domain.ParseRepo(string(repo))
	if err != nil {
		return nil, err
	}
	root, err := filepath.Abs(filepath.Join(m.dir, repo.Owner(), repo.Name()))
	if err != nil {
		return nil, err
	}
	return &store{Mirror: m, repo: repo, root: root}, os.MkdirAll(root, 0o700)
}

// create makes the bare repository aside and renames it, so that it is whole or absent.
func (s *store) create(ctx context.Context) error {
	if exists(s.path("git")) {
		return nil
	}
	s, unlock, err := s.lock(ctx, fetchLock, exclusive)
	if err != nil {
		return err
	}
	defer unlock()
	if exists(s.path("git")) {
		return nil
	}
	aside, err := os.MkdirTemp(s.path("tmp"), "init")
	if err != nil {
		return err
	}
	if _, err := s.git("init", "--quiet", "--bare", "--template=").env("GIT_DIR=" + aside).run(ctx); err != nil {
		return err
	}
	// Only here is leases/ made, under the lock: an older repository's would vouch for commits that this one lacks.
	if err := errors.Join(os.RemoveAll(s.path("leases")), os.Mkdir(s.path("leases"), 0o700), touch(s.path(tidyStamp))); err != nil {
		return err
	}
	return os.Rename(aside, s.path("git"))
}

var commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)

// need leases a commit. One that is not here, as after a restore on a new disk, is fetched by name.
func (s *store) need(ctx context.Context, commit domain.Commit) error {
	if !commitPattern.MatchString(string(commit)) {
		return fmt.Errorf("%q is not a commit's full name", commit)
	}
	if !exists(s.path("leases", string(commit))) {
		// A fetch lands as one pack, and we write a commit after its tree: a commit that is here is whole.
		if _, err := s.git("cat-file", "-e", string(commit)+"^{commit}").run(ctx); err != nil {
			_, err = s.fetch(ctx, s.repo, string(commit))
			return wrap(err, "find commit %s", commit.Short())
		}
	}
	return s.lease(commit)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// wrap names the operation that failed, if it did.
func wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), disk.Excuse(err))
}
