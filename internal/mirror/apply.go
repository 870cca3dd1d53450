package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// ErrPatch says that a patch does not apply, or does something that no patch may.
var ErrPatch = errors.New("the patch is refused")

// Applied is a base commit with a patch and an overlay on it.
type Applied struct {
	Commit  domain.Commit // a child of the base; the same inputs always give the same one
	Tree    Tree          // what Commit holds
	Changes []Change      // what the patch alone did, sorted by path
}

// Change is a path that a patch added, altered or removed. A rename is a removal and an addition.
type Change struct {
	Path  string
	Added bool
}

// applyMemory bounds git while it reads a patch, in which a few bytes can stand for gigabytes.
const applyMemory = 512 << 20

// Apply commits base with patch applied and then overlay laid over it, without a work tree.
// An overlay's file replaces whatever is in its way, be that a link or a folder.
func (m *Mirror) Apply(ctx context.Context, repo domain.Repo, base domain.Commit, patch []byte, overlay []domain.File) (Applied, error) {
	if len(patch) > domain.MaxPatchBytes {
		return Applied{}, fmt.Errorf("%w: it is over the limit of %d MiB", ErrPatch, domain.MaxPatchBytes>>20)
	}
	parents := []domain.Commit{base}
	return with(ctx, m, repo, parents, func(s *store) (applied Applied, err error) {
		applied.Tree, err = s.edit(ctx, base, func(x index) (err error) {
			if applied.Changes, err = x.patch(ctx, base, patch); err != nil {
				return err
			}
			return x.overlay(ctx, overlay)
		})
		if err != nil {
			return Applied{}, err
		}
		applied.Commit, err = s.commit(ctx, scratch(applied.Tree, parents))
		return applied, err
	})
}

// Replace is Apply for whole files: it empties the folder dir, if one is named, and then lays files
// over the tree. With an empty base, the tree holds the files alone.
func (m *Mirror) Replace(ctx context.Context, repo domain.Repo, base domain.Commit, dir string, files []domain.File) (Tree, error) {
	var parents []domain.Commit
	if base != "" {
		parents = append(parents, base)
	}
	return with(ctx, m, repo, parents, func(s *store) (Tree, error) {
		tree, err := s.edit(ctx, base, func(x index) error {
			if dir != "" {
				if _, err := x.git("rm", "--quiet", "-r", "--force", "--cached", "--ignore-unmatch", "--", dir).run(ctx); err != nil {
					return err
				}
			}
			return x.overlay(ctx, files)
		})
		if err != nil {
			return "", err
		}
		_, err = s.commit(ctx, scratch(tree, parents)) // its lease keeps the tree
		return tree, err
	})
}

func scratch(tree Tree, parents []domain.Commit) Revision {
	by := Signature{Name: "Crucible", Email: "crucible@invalid", When: time.Unix(0, 0)}
	return Revision{Tree: tree, Parents: parents, Author: by, Committer: by, Message: "Apply a patch\n"}
}

// edit returns base's tree as change leaves it.
func (s *store) edit(ctx context.Context, base domain.Commit, change func(index) error) (Tree, error) {
	dir, err := os.MkdirTemp(s.path("tmp"), "index")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	x := index{s, dir}
	if _, err := x.git("read-tree", cmp.Or(string(base), "--empty")).run(ctx); err != nil {
		return "", err
	}
	if err := change(x); err != nil {
		return "", err
	}
	tree, err := x.git("write-tree").line(ctx)
	return Tree(tree), err
}

// index is a tree that is being edited, in a scratch folder.
type index struct {
	store *store
	dir   string
}

func (x index) git(args ...string) *command {
	return x.store.git(args...).env("GIT_INDEX_FILE=" + filepath.Join(x.dir, "index"))
}

func (x index) patch(ctx context.Context, base domain.Commit, patch []byte) ([]Change, error) {
	if len(bytes.TrimSpace(patch)) == 0 {
		return nil, nil
	}
	apply := x.git("apply", "--cached", "--whitespace=nowarn").input(patch)
	apply.memory = applyMemory
	var refusal *gitError
	if _, err := apply.run(ctx); errors.As(err, &refusal) && !diskFault(err) {
		return nil, fmt.Errorf("%w: it does not apply to %s: %w", ErrPatch, base.Short(), err)
	} else if err != nil {
		return nil, err
	}
	return x.vet(ctx, base)
}

func (x index) overlay(ctx context.Context, files []domain.File) error {
	if len(files) == 0 {
		return nil
	}
	var paths []byte
	for i, file := range files {
		name := filepath.Join("tmp", filepath.Base(x.dir), fmt.Sprint(i))
		if err := os.WriteFile(x.store.path(name), file.Data, 0o600); err != nil {
			return err
		}
		paths = append(paths, name+"\n"...)
	}
	blobs, err := x.git("hash-object", "-w", "--no-filters", "--stdin-paths").input(paths).line(ctx)
	if err != nil {
		return err
	}
	var entries []byte
	for i, blob := range strings.Fields(blobs) {
		mode := modeFile
		if files[i].Executable {
			mode = modeExecutable
		}
		entries = fmt.Appendf(entries, "%s %s\t%s\x00", mode, blob, strings.ReplaceAll(files[i].Path, "\x00", ""))
	}
	if _, err := x.git("update-index", "-z", "--index-info").input(entries).run(ctx); err != nil {
		return err
	}

	// Git passes over a path that it dislikes, and a judge with a file missing is another judge.
	listing, err := x.git("ls-files", "-z").run(ctx)
	if err != nil {
		return err
	}
	listing = append([]byte{0}, listing...)
	for _, file := range files {
		if strings.Contains(file.Path, "\x00") || !bytes.Contains(listing, []byte("\x00"+file.Path+"\x00")) {
			return fmt.Errorf("%w: git cannot hold a file at %q", ErrPatch, file.Path)
		}
	}
	return nil
}
