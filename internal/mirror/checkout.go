package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/crucible-dev/crucible/internal/domain"
)

// historyDepth is how many commits a checkout holds: enough for an agent to read recent changes,
// at a cost that does not grow with the repository's age.
const historyDepth = 50

// Checkout fills dir, which must be absent or empty, with a shallow repository of its own, at commit.
// It holds copies of the objects of that commit and its nearest ancestors, and nothing else:
// no other branch, no remote and no link to the mirror.
func (m *Mirror) Checkout(ctx context.Context, repo domain.Repo, commit domain.Commit, dir string) error {
	_, err := with(ctx, m, repo, []domain.Commit{commit}, func(s *store) (struct{}, error) {
		return struct{}{}, s.checkout(ctx, commit, dir)
	})
	return wrap(err, "check out %s at %s", repo, commit.Short())
}

func (s *store) checkout(ctx context.Context, commit domain.Commit, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := s.fill(ctx, commit, dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func (s *store) fill(ctx context.Context, commit domain.Commit, dir string) error {
	gitDir := filepath.Join(dir, ".git")
	if _, err := s.git("init", "--quiet", "--template=", "--initial-branch=work").env("GIT_DIR=" + gitDir).run(ctx); err != nil {
		return err
	}
	// The mirror's objects are lent through the environment, so the checkout keeps no trace of them.
	lent := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s.path("git", "objects")) + `"`
	git := func(args ...string) *command {
		return s.git(args...).config("core.fsync", "none").env("GIT_DIR="+gitDir, "GIT_WORK_TREE="+dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+lent)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := git("read-tree", "--reset", "-u", string(commit)).run(ctx)
		return err
	})
	group.Go(func() error {
		if err := s.cutHistory(ctx, commit, filepath.Join(gitDir, "shallow")); err != nil {
			return err
		}
		if _, err := git("pack-objects", "--quiet", "--revs", "--window=0", "--delta-base-offset", "--compression=1", filepath.Join(gitDir, "objects", "pack", "pack")).input([]byte(commit + "\n")).run(ctx); err != nil {
			return err
		}
		_, err := git("update-ref", "HEAD", string(commit)).run(ctx)
		return err
	})
	return group.Wait()
}

// cutHistory writes git's list of the commits whose parents a checkout lacks, if there are any.
func (s *store) cutHistory(ctx context.Context, commit domain.Commit, shallowFile string) error {
	listing, err := s.git("rev-list", "--parents", "--max-count="+strconv.Itoa(historyDepth), string(commit)).line(ctx)
	if err != nil {
		return err
	}
	var kept []string
	parents := map[string][]string{}
	for line := range strings.Lines(listing) {
		names := strings.Fields(line)
		kept, parents[names[0]] = append(kept, names[0]), names[1:]
	}
	var edge []byte
	for _, name := range kept {
		if slices.ContainsFunc(parents[name], func(parent string) bool { return !slices.Contains(kept, parent) }) {
			edge = append(edge, name+"\n"...)
		}
	}
	if edge == nil {
		return nil
	}
	return os.WriteFile(shallowFile, edge, 0o644)
}
