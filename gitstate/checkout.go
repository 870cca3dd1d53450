package gitstate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/crucible-dev/crucible/internal/domain"
)

// renderedBranch is the only ref that we write in a local repository.
const renderedBranch plumbing.ReferenceName = "refs/heads/crucible/rendered"

var (
	errNoGit    = errors.New("not in a git repository")
	errNoCommit = errors.New("only commits take force")
)

// gitDirs are the folders of a local repository. They differ in a linked worktree.
type gitDirs struct {
	own, common string
	folder      string // of the config, in the repository's tree
}

func findGit(dir string) (gitDirs, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return gitDirs{}, err
	}
	if isBare(dir) {
		return gitDirs{own: dir, common: dir}, nil
	}
	for top := dir; ; top = filepath.Dir(top) {
		own := filepath.Join(top, ".git")
		if _, err := os.Lstat(own); err == nil {
			own = pointsTo(own, "gitdir: ", own)
			folder, err := filepath.Rel(top, dir)
			return gitDirs{own, pointsTo(filepath.Join(own, "commondir"), "", own), filepath.ToSlash(folder)}, err
		}
		if top == filepath.Dir(top) {
			return gitDirs{}, errNoGit
		}
	}
}

// pointsTo reads one of git's files that hold a path, if there is such a file.
func pointsTo(file, prefix, otherwise string) string {
	data, err := os.ReadFile(file)
	if err != nil {
		return otherwise
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(file), target)
}

func isBare(dir string) bool {
	return exists(filepath.Join(dir, "HEAD")) && exists(filepath.Join(dir, "objects")) && exists(filepath.Join(dir, "refs"))
}

func exists(path string) bool { _, err := os.Stat(path); return err == nil }

// checkout is a local repository. It is opened afresh for each use, since git repacks it beside us.
type checkout struct {
	dir     string
	branch  domain.Branch // empty for whatever is checked out
	profile string
}

type openCheckout struct {
	gitDirs
	layout layout
	store  *filesystem.Storage
}

func (c *checkout) open() (openCheckout, error) {
	dirs, err := findGit(c.dir)
	if err != nil {
		return openCheckout{}, fmt.Errorf("open %s: %w", c.dir, err)
	}
	files := dotgit.NewRepositoryFilesystem(osfs.New(dirs.own), osfs.New(dirs.common))
	store := filesystem.NewStorageWithOptions(files, cache.NewObjectLRUDefault(), filesystem.Options{AlternatesFS: osfs.New("/")})
	if config, err := store.Config(); err == nil {
		extensions := config.Raw.Section("extensions")
		if extensions.Option("objectformat") == "sha256" || extensions.Option("refstorage") == "reftable" {
			return openCheckout{}, fmt.Errorf("%s uses SHA-256 or reftable, which Crucible cannot read: use a repository in git's classic format", c.dir)
		}
	}
	return openCheckout{dirs, layout{dirs.folder, c.profile}, store}, nil
}

func (c *checkout) tip(o openCheckout) (*plumbing.Reference, error) {
	name := plumbing.HEAD
	if c.branch != "" {
		name = plumbing.NewBranchReferenceName(string(c.branch))
	}
	tip, err := storer.ResolveReference(o.store, name)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return nil, fmt.Errorf("%s has no commit on %s, and %w: commit the profile with `git add -A && git commit`", c.dir, name.Short(), errNoCommit)
	}
	return tip, err
}

func (c *checkout) head(context.Context) (*snapshot, error) {
	o, err := c.open()
	if err != nil {
		return nil, err
	}
	tip, err := c.tip(o)
	if err != nil {
		return nil, err
	}
	return o.read(tip)
}

func (o openCheckout) read(tip *plumbing.Reference) (*snapshot, error) {
	s, err := o.layout.read(o.store, tip)
	if err != nil {
		return nil, fmt.Errorf("read commit %.12s of %s: %w", tip.Hash(), o.own, err)
	}
	return s, nil
}

func (c *checkout) base(_ context.Context, head *snapshot, _ *domain.Profile) (*snapshot, error) {
	o, err := c.open()
	if err != nil {
		return nil, err
	}
	tip, err := o.store.Reference(renderedBranch)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return head, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", renderedBranch.Short(), err)
	}
	return o.read(tip)
}

func (c *checkout) advance(_ context.Context, _, base *snapshot, cfg domain.Config, files map[string][]byte) (domain.Commit, error) {
	o, err := c.open()
	if err != nil {
		return "", err
	}
	if o.usesRenderedBranch() {
		return "", fmt.Errorf("%s is checked out, and a commit would change it under its files: switch to another branch", renderedBranch.Short())
	}
	commit, err := o.layout.commit(o.store, base.commit, cfg, files)
	if err == nil {
		err = o.moveRenderedBranch(base, commit)
	}
	if err != nil {
		return "", fmt.Errorf("commit to %s: %w", renderedBranch.Short(), err)
	}
	return domain.Commit(commit.String()), nil
}

// usesRenderedBranch reports whether any worktree has the branch checked out, or is rebasing it.
func (o openCheckout) usesRenderedBranch() bool {
	fsys := os.DirFS(o.common)
	for _, pattern := range []string{"HEAD", "rebase-*/head-name", "worktrees/*/HEAD", "worktrees/*/rebase-*/head-name"} {
		names, _ := fs.Glob(fsys, pattern) // it fails only for a bad pattern
		for _, name := range names {
			if data, _ := fs.ReadFile(fsys, name); strings.TrimPrefix(strings.TrimSpace(string(data)), "ref: ") == string(renderedBranch) {
				return true
			}
		}
	}
	return false
}

// moveRenderedBranch takes git's own lock, which go-git does not: so it cannot undo a person's commit,
// and a kill cannot leave the ref empty.
func (o openCheckout) moveRenderedBranch(base *snapshot, to plumbing.Hash) (err error) {
	ref := filepath.Join(o.common, filepath.FromSlash(string(renderedBranch)))
	if _, err := o.store.Reference("refs/heads/crucible"); err == nil {
		return errors.New("a branch named crucible is in the way: rename it")
	}
	if err := os.MkdirAll(filepath.Dir(ref), 0o777); err != nil {
		return err
	}
	lock, err := os.OpenFile(ref+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return &domain.WaitError{Obstacle: domain.Outage, Err: fmt.Errorf("%s.lock exists: remove it if no git is running", ref)}
	} else if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(lock.Name()) // the first error is the one that matters
		}
	}()
	_, err = fmt.Fprintln(lock, to)
	if err := errors.Join(err, lock.Sync(), lock.Close()); err != nil {
		return err
	}
	switch now, err := o.store.Reference(renderedBranch); {
	case err != nil && !errors.Is(err, plumbing.ErrReferenceNotFound):
		return err
	case (now != nil) != (base.branch == renderedBranch), now != nil && now.Hash() != base.commit:
		return domain.ErrMoved
	}
	return os.Rename(lock.Name(), ref)
}
