package gitstate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
)

// maxAttempts bounds how often one CommitBack starts again on top of someone's push.
const maxAttempts = 5

// CommitBack makes rendered/PROFILE/ hold exactly these files, which were rendered from cfg. It returns no
// commit when nothing differs, when the source is a plain folder, or when the profile has changed since
// cfg: the newer one's turn will come. A failure that will pass by itself is a *domain.WaitError.
func (s *Source) CommitBack(ctx context.Context, cfg domain.Config, files map[string][]byte) (domain.Commit, error) {
	if s.repo == nil {
		return "", nil
	}
	for name := range files {
		if !fs.ValidPath(name) || name == "." {
			return "", fmt.Errorf("commit manifests: %q is not a path inside %s/%s", name, renderedDir, s.opts.Profile)
		}
	}
	for range maxAttempts {
		if commit, err := s.commitOnce(ctx, cfg, files); !errors.Is(err, domain.ErrMoved) {
			return commit, err
		}
	}
	return "", &domain.WaitError{Obstacle: domain.Outage, Err: fmt.Errorf("commit manifests: %d times, %w", maxAttempts, domain.ErrMoved)}
}

func (s *Source) commitOnce(ctx context.Context, cfg domain.Config, files map[string][]byte) (domain.Commit, error) {
	head, err := s.repo.head(ctx)
	if err != nil {
		return "", err
	}
	if now, _ := s.loadCommit(head); now.Profile == nil || len(profile.Diff(cfg.Profile, now.Profile)) > 0 {
		return "", nil
	}
	base, err := s.repo.base(ctx, head, cfg.Profile)
	if err != nil || maps.EqualFunc(base.rendered, files, bytes.Equal) {
		return "", err
	}
	return s.repo.advance(ctx, head, base, cfg, files)
}

// Rendered returns what rendered/PROFILE/ holds, on the branch to which CommitBack writes or in a plain folder.
func (s *Source) Rendered(ctx context.Context) (map[string][]byte, error) {
	if s.repo == nil {
		return readFolder(filepath.Join(s.dir, renderedDir, s.opts.Profile))
	}
	head, err := s.repo.head(ctx)
	if errors.Is(err, errNoCommit) {
		return map[string][]byte{}, nil
	} else if err != nil {
		return nil, err
	}
	cfg, _ := s.loadCommit(head) // an invalid profile names no other branch
	base, err := s.repo.base(ctx, head, cfg.Profile)
	if err != nil {
		return nil, err
	}
	return maps.Clone(base.rendered), nil
}

func readFolder(dir string) (map[string][]byte, error) {
	files, fsys := map[string][]byte{}, os.DirFS(dir)
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name], err = fs.ReadFile(fsys, name)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", dir, err)
	}
	return files, nil
}
