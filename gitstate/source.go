// Package gitstate follows the config repo, and commits the rendered manifests back to it.
package gitstate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/location"
	"github.com/crucible-dev/crucible/internal/schema"
)

// Options say which profile to follow, and where.
type Options struct {
	// Location is a folder or a git URL. URL//FOLDER names a sub-folder, and ?ref=BRANCH a branch.
	Location string
	Profile  string
	// StateDir is where Current remembers a plain folder's last whole profile. It may be empty.
	StateDir string
	Env      domain.Env
	// Token is asked for an HTTP remote's token when CRUCIBLE_CONFIG_TOKEN is unset. It may be nil, and may return "".
	Token func(ctx context.Context, url string) (domain.Secret, error)
}

// InvalidError says that a revision was read, and cannot take force.
type InvalidError struct {
	Revision domain.Revision
	Err      error
}

func (e *InvalidError) Error() string { return e.Err.Error() }

func (e *InvalidError) Unwrap() error { return e.Err }

// Source is a config repo. It is safe for concurrent use.
type Source struct {
	opts Options
	dir  string // empty for a remote

	// One of these is set.
	repo   repository
	folder *folder

	mu     sync.Mutex
	loaded struct {
		digest domain.Digest
		config domain.Config
		err    error
	}
}

// repository is a git repo, here or elsewhere.
type repository interface {
	// head reads the newest commit of the config branch.
	head(ctx context.Context) (*snapshot, error)
	// base reads the commit on which manifests go: the tip of their branch, or head while there is none.
	base(ctx context.Context, head *snapshot, p *domain.Profile) (*snapshot, error)
	// advance commits manifests on base. Its error is domain.ErrMoved if a branch has moved meanwhile.
	advance(ctx context.Context, head, base *snapshot, cfg domain.Config, files map[string][]byte) (domain.Commit, error)
}

// LocalDir returns the folder that a location names, if it names one that exists.
func LocalDir(loc string) (dir string, ok bool) {
	where, _ := location.Parse(loc) // Open reports what is wrong with it
	if info, err := os.Stat(where.Base); where.Scheme != "" || err != nil || !info.IsDir() {
		return "", false
	}
	return filepath.Clean(where.Base), true
}

// Open finds out what kind of source a location is. It uses no network, and writes nothing.
func Open(opts Options) (*Source, error) {
	where, err := location.Parse(opts.Location)
	if err != nil {
		return nil, fmt.Errorf("the config repo's location %w", err)
	}
	if err := profile.CheckName(opts.Profile); err != nil {
		return nil, err
	}
	s, paths := &Source{opts: opts}, layout{folder: where.Folder, profile: opts.Profile}
	if where.Scheme != "" {
		s.repo = &remote{where: where, layout: paths, opts: opts}
		return s, nil
	}
	dir, ok := LocalDir(opts.Location)
	if !ok {
		return nil, schema.Refuse(where.Base, 0, "is not a folder: --config takes the folder that holds %s/, or a git URL such as https://HOST/OWNER/REPO.git", profile.Dir)
	}
	if s.dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("open config repo: %w", err)
	}
	switch _, err := findGit(s.dir); {
	case err == nil:
		s.repo = &checkout{dir: s.dir, branch: where.Branch, profile: opts.Profile}
	case !errors.Is(err, errNoGit):
		return nil, fmt.Errorf("open config repo: %w", err)
	case where.Branch != "":
		return nil, fmt.Errorf("%s is not a git repository, so it has no branch %s: remove ?ref=", dir, where.Branch)
	default:
		s.folder = newFolder(s.dir, opts)
	}
	return s, nil
}

// URL is the remote's URL, without branch or sub-folder. It is empty for a local source.
func (s *Source) URL() string {
	if r, ok := s.repo.(*remote); ok {
		return r.where.Base
	}
	return ""
}

// Tree is the config folder that Preview reads, for looking at all its profiles.
func (s *Source) Tree(ctx context.Context) (fs.FS, error) {
	if s.dir != "" && !isBare(s.dir) {
		return os.DirFS(s.dir), nil
	}
	head, err := s.repo.head(ctx)
	if err != nil {
		return nil, err
	}
	return head.files, nil
}

// Preview loads the working tree's profile, or that at the head of a repo without one. It writes nothing.
// The Revision is the commit's if the profile is as committed, and otherwise a digest.
func (s *Source) Preview(ctx context.Context) (domain.Config, error) {
	if s.dir == "" || isBare(s.dir) {
		return s.Current(ctx)
	}
	files, err := profile.Read(os.DirFS(s.dir), s.opts.Profile)
	revision := digestRevision(files, err)
	if s.repo != nil && err == nil {
		// A repo that has no commit yet can be previewed all the same.
		if head, err := s.repo.head(ctx); err == nil {
			if committed, err := profile.Read(head.files, s.opts.Profile); err == nil && committed.Digest() == files.Digest() {
				revision = head.revision
			}
		}
	}
	return s.load(revision, files, err)
}

// Uncommitted reports whether a checkout's working tree holds an edit to the profile that Current does not see.
func (s *Source) Uncommitted(ctx context.Context) bool {
	if local, ok := s.repo.(*checkout); !ok || local.branch != "" {
		return false
	}
	committed, _ := s.Current(ctx) // an invalid profile has a revision too
	edited, _ := s.Preview(ctx)
	return committed.Revision != "" && edited.Revision != "" && committed.Revision != edited.Revision
}

// Current loads the profile that should be in force. An *InvalidError comes with a Config that has only its
// Name and Revision. Any other error says that the source cannot be read, and comes with the Name alone.
func (s *Source) Current(ctx context.Context) (domain.Config, error) {
	if s.folder != nil {
		return s.folder.current(ctx, s.load)
	}
	head, err := s.repo.head(ctx)
	if err != nil {
		return domain.Config{Name: s.opts.Profile}, err
	}
	return s.loadCommit(head)
}

func (s *Source) loadCommit(head *snapshot) (domain.Config, error) {
	files, err := profile.Read(head.files, s.opts.Profile)
	if err != nil && s.dir != "" {
		err = fmt.Errorf("%w\nIn a git repository only commits take force: commit the profile if you have not", err)
	}
	return s.load(head.revision, files, err)
}

// load validates what profile.Read returned, once for as long as it stays the same.
func (s *Source) load(revision domain.Revision, files profile.Files, err error) (domain.Config, error) {
	cfg := domain.Config{Name: s.opts.Profile}
	if _, invalid := errors.AsType[schema.Faults](err); err != nil && !invalid {
		return cfg, err
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if digest := files.Digest(); digest != s.loaded.digest {
			s.loaded.digest = digest
			s.loaded.config, s.loaded.err = files.Load(s.opts.Env)
		}
		cfg, err = s.loaded.config, s.loaded.err
	}
	if cfg.Revision = revision; err != nil {
		return domain.Config{Name: s.opts.Profile, Revision: revision}, &InvalidError{revision, err}
	}
	return cfg, nil
}

// digestRevision names what profile.Read found outside git.
func digestRevision(files profile.Files, err error) domain.Revision {
	if err != nil {
		return domain.Revision(domain.DigestOf([]byte(err.Error())))
	}
	return domain.Revision(files.Digest())
}
