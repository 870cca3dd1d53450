package gitstate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest" // for MapFS, which does not import testing

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/schema"
)

const renderedDir = "rendered"

// layout is where a profile's things are in a repository.
type layout struct{ folder, profile string }

func (l layout) path(parts ...string) string { return path.Join(l.folder, path.Join(parts...)) }

func (l layout) rendered() string { return l.path(renderedDir, l.profile) }

// snapshot is all that we use of a commit. It never changes, and holds on to no object store.
type snapshot struct {
	branch   plumbing.ReferenceName
	commit   plumbing.Hash
	revision domain.Revision
	files    fstest.MapFS // the config folder's profiles and schema
	rendered map[string][]byte
	shallow  bool // the store's history ended before the revision was certain
}

// read takes a snapshot of the commit at a branch.
func (l layout) read(store storer.EncodedObjectStorer, tip *plumbing.Reference) (*snapshot, error) {
	commit, err := object.GetCommit(store, tip.Hash())
	if err != nil {
		return nil, err
	}
	root, err := commit.Tree()
	if err != nil {
		return nil, err
	}
	s := &snapshot{branch: tip.Name(), commit: tip.Hash(), files: fstest.MapFS{}, rendered: map[string][]byte{}}
	if s.revision, s.shallow, err = l.revision(commit); err != nil {
		return nil, err
	}
	return s, errors.Join(l.readConfig(root, s.files), l.readRendered(root, s.rendered))
}

// revision is the newest commit that does more than change rendered/. It follows from the history alone,
// so our own commits leave it as it was, whoever asks and whenever.
func (l layout) revision(commit *object.Commit) (_ domain.Revision, shallow bool, _ error) {
	for commit.NumParents() > 0 {
		parent, err := commit.Parent(0)
		if shallow = errors.Is(err, plumbing.ErrObjectNotFound); shallow {
			break
		} else if err != nil {
			return "", false, err
		}
		before, beforeErr := parent.Tree()
		after, afterErr := commit.Tree()
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return "", false, err
		}
		if only, err := differOnlyAt(before, after, strings.Split(l.path(renderedDir), "/")); err != nil {
			return "", false, err
		} else if !only {
			break
		}
		commit = parent
	}
	return domain.Revision(commit.Hash.String()), shallow, nil
}

func differOnlyAt(a, b *object.Tree, parts []string) (bool, error) {
	if a.Hash == b.Hash || !slices.Equal(without(a, parts[0]), without(b, parts[0])) {
		return false, nil
	}
	if len(parts) == 1 {
		return true, nil
	}
	a, errA := subtree(a, parts[0])
	b, errB := subtree(b, parts[0])
	if err := errors.Join(errA, errB); err != nil || a == nil || b == nil {
		return false, err
	}
	return differOnlyAt(a, b, parts[1:])
}

func without(t *object.Tree, name string) []object.TreeEntry {
	return slices.DeleteFunc(slices.Clone(t.Entries), func(e object.TreeEntry) bool { return e.Name == name })
}

func entryOf(t *object.Tree, name string) *object.TreeEntry {
	if i := slices.IndexFunc(t.Entries, func(e object.TreeEntry) bool { return e.Name == name }); i >= 0 {
		return &t.Entries[i]
	}
	return nil
}

// subtree is nil where there is no such folder. A folder whose object is missing is an error.
func subtree(t *object.Tree, dir string) (_ *object.Tree, err error) {
	for part := range strings.SplitSeq(dir, "/") {
		if part == "." {
			continue
		}
		if entry := entryOf(t, part); entry == nil || entry.Mode != filemode.Dir {
			return nil, nil
		}
		if t, err = t.Tree(part); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (l layout) readConfig(root *object.Tree, files fstest.MapFS) error {
	names := []string{profile.SchemaFile}
	dir, err := subtree(root, l.path(profile.Dir))
	if err != nil {
		return err
	}
	for i := 0; dir != nil && i < len(dir.Entries); i++ {
		if _, ok := profile.NameOf(dir.Entries[i].Name); ok {
			names = append(names, path.Join(profile.Dir, dir.Entries[i].Name))
		}
	}
	for _, name := range names {
		if file, err := follow(root, l.path(name), 0); err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		} else if file != nil {
			files[name] = file
		}
	}
	return nil
}

// follow reads a file, through symlinks that stay in the repository. One that leads nowhere is irregular,
// and not absent: a lost schema.cue would lift its rules.
func follow(root *object.Tree, name string, hops int) (*fstest.MapFile, error) {
	const maxHops = 8
	irregular := &fstest.MapFile{Mode: fs.ModeIrregular}
	dir, err := subtree(root, path.Dir(name))
	if err != nil {
		return nil, err
	}
	var entry *object.TreeEntry
	if dir != nil {
		entry = entryOf(dir, path.Base(name))
	}
	if entry == nil && hops == 0 {
		return nil, nil
	}
	if entry == nil || hops > maxHops || !entry.Mode.IsFile() {
		return irregular, nil
	}
	file, err := dir.TreeEntryFile(entry)
	if err != nil {
		return nil, err
	}
	data, err := contents(file)
	switch {
	case err != nil || entry.Mode != filemode.Symlink:
		return &fstest.MapFile{Data: data}, err
	case path.IsAbs(string(data)):
		return irregular, nil
	}
	return follow(root, path.Join(path.Dir(name), string(data)), hops+1)
}

func (l layout) readRendered(root *object.Tree, files map[string][]byte) error {
	dir, err := subtree(root, l.rendered())
	if dir == nil {
		return err
	}
	return dir.Files().ForEach(func(f *object.File) (err error) {
		files[f.Name], err = contents(f)
		return err
	})
}

// contents stops just past the size at which a profile is refused. No manifest is that large.
func contents(f *object.File) ([]byte, error) {
	r, err := f.Reader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, schema.MaxBytes+1))
}
