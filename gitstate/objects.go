package gitstate

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/crucible-dev/crucible/internal/domain"
)

// commit stores a child of parent that differs from it in rendered/PROFILE/ alone.
func (l layout) commit(store storer.EncodedObjectStorer, parent plumbing.Hash, cfg domain.Config, files map[string][]byte) (plumbing.Hash, error) {
	previous, err := object.GetCommit(store, parent)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	root, err := previous.Tree()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	w := &objectWriter{store: store}
	tree := w.graft(root, strings.Split(l.rendered(), "/"), w.folder(files))
	by := object.Signature{Name: cfg.Profile.Commit.Name, Email: cfg.Profile.Commit.Email, When: time.Now()}
	message := fmt.Sprintf("Render the manifests of profile %s\n\nFrom revision %s.\n", l.profile, cfg.Revision)
	if cfg.Profile.Commit.SignOff {
		message += fmt.Sprintf("\nSigned-off-by: %s <%s>\n", by.Name, by.Email)
	}
	hash := w.put((&object.Commit{Author: by, Committer: by, Message: message, TreeHash: tree, ParentHashes: []plumbing.Hash{parent}}).Encode)
	return hash, w.err
}

// objectWriter keeps its first error, and then writes nothing more.
type objectWriter struct {
	store storer.EncodedObjectStorer
	err   error
}

func (w *objectWriter) put(encode func(plumbing.EncodedObject) error) (hash plumbing.Hash) {
	obj := &plumbing.MemoryObject{}
	if w.err == nil {
		w.err = encode(obj)
	}
	if w.err == nil {
		hash, w.err = w.store.SetEncodedObject(obj)
	}
	return hash
}

// tree returns the zero hash for no entries, as git has no empty folders.
func (w *objectWriter) tree(entries []object.TreeEntry) plumbing.Hash {
	entries = slices.DeleteFunc(entries, func(e object.TreeEntry) bool { return e.Hash.IsZero() })
	if len(entries) == 0 {
		return plumbing.ZeroHash
	}
	sort.Sort(object.TreeEntrySorter(entries))
	return w.put((&object.Tree{Entries: entries}).Encode)
}

func (w *objectWriter) folder(files map[string][]byte) plumbing.Hash {
	var entries []object.TreeEntry
	below := map[string]map[string][]byte{}
	for name, data := range files {
		if dir, rest, nested := strings.Cut(name, "/"); nested {
			if below[dir] == nil {
				below[dir] = map[string][]byte{}
			}
			below[dir][rest] = data
			continue
		}
		entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Regular, Hash: w.put(func(obj plumbing.EncodedObject) error {
			obj.SetType(plumbing.BlobObject)
			_, err := obj.(*plumbing.MemoryObject).Write(data)
			return err
		})})
	}
	for dir, files := range below {
		entries = append(entries, object.TreeEntry{Name: dir, Mode: filemode.Dir, Hash: w.folder(files)})
	}
	return w.tree(entries)
}

// graft returns t with a folder put at a path.
func (w *objectWriter) graft(t *object.Tree, parts []string, folder plumbing.Hash) plumbing.Hash {
	if len(parts) == 0 || w.err != nil {
		return folder
	}
	child := &object.Tree{}
	if entry := entryOf(t, parts[0]); entry != nil && entry.Mode != filemode.Dir {
		w.err = fmt.Errorf("%s is not a folder, and would be lost: move it", parts[0])
	} else if entry != nil {
		child, w.err = t.Tree(parts[0])
	}
	return w.tree(append(without(t, parts[0]), object.TreeEntry{Name: parts[0], Mode: filemode.Dir, Hash: w.graft(child, parts[1:], folder)}))
}
