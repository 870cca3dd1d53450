package gitstate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/crucible-dev/crucible/gitstate/profile"
)

// Watch calls changed when Current may have something new to say, and once when it has begun to watch, so
// that no change falls between a first Current and now. It returns nil when ctx ends. A remote cannot be
// watched, so there it only waits.
func (s *Source) Watch(ctx context.Context, changed func()) error {
	var w watched
	gather := settleStep
	if c, ok := s.repo.(*checkout); ok {
		w, gather = c, refStep
	} else if s.folder != nil {
		w = s.folder
	} else {
		<-ctx.Done()
		return nil
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch %s: %w", s.dir, err)
	}
	defer watcher.Close()
	defer w.saw(fsnotify.Event{})

	// The timer gathers the events of one save into one look. It is not pushed back by later events,
	// so a busy folder cannot starve it.
	look, seen := time.After(0), "nothing yet"
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			w.saw(event)
		case <-watcher.Errors: // events were lost
			w.saw(fsnotify.Event{})
		case <-look:
			// Folders are watched, since a save replaces the file, and again each time, since a swap replaces them.
			for _, dir := range w.folders() {
				if err := watcher.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
					return fmt.Errorf("watch %s: %w", dir, err)
				}
			}
			state, settled := w.state()
			if look = nil; settled {
				if state != seen {
					seen = state
					changed()
				}
				continue
			}
		}
		if look == nil {
			look = time.After(gather)
		}
	}
}

// refStep is short because git moves a ref by one rename, so there is no end of a save to wait for.
const refStep = time.Millisecond

// watched is a local source.
type watched interface {
	folders() []string
	// state differs whenever Current's answer may. No event says that a writer has closed its file, so an
	// unsettled source is looked at again.
	state() (state string, settled bool)
	// saw is told of each event, and of the zero Event when some may be missed.
	saw(fsnotify.Event)
}

func (c *checkout) folders() []string {
	dirs, err := findGit(c.dir)
	if err != nil {
		return nil
	}
	folders := []string{dirs.own, dirs.common}
	_ = filepath.WalkDir(filepath.Join(dirs.common, "refs", "heads"), func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() { // git removes these as it packs refs
			folders = append(folders, path)
		}
		return nil
	})
	return folders
}

func (c *checkout) state() (string, bool) {
	look := func() (*plumbing.Reference, error) {
		o, err := c.open()
		if err != nil {
			return nil, err
		}
		return c.tip(o)
	}
	tip, err := look()
	if err != nil || tip.Hash().IsZero() {
		time.Sleep(settleStep) // other programs than git write a ref in place, and may be half way
		tip, err = look()
	}
	return fmt.Sprint(tip, err), true
}

func (*checkout) saw(fsnotify.Event) {}

func (f *folder) folders() []string {
	paths, _ := fs.Glob(os.DirFS(f.dir), profile.Dir+"/"+f.profile+".*") // a profile's name has no wildcard in it
	folders := []string{filepath.Dir(f.dir)}
	resolve := func(path string) (string, bool) {
		target, err := filepath.EvalSymlinks(filepath.Join(f.dir, path))
		return target, err == nil
	}
	for _, path := range []string{".", profile.Dir} {
		if target, ok := resolve(path); ok {
			folders = append(folders, target)
		}
	}
	for _, path := range append(paths, profile.SchemaFile) {
		if target, ok := resolve(path); ok {
			folders = append(folders, filepath.Dir(target))
		}
	}
	return folders
}

func (f *folder) state() (string, bool) {
	r := f.read()
	return r.id(), !errors.Is(r.err, errOpenForWriting)
}

// saw tells a rename from a new file that is then written, which inodes cannot: both raise Create, and
// only the second raises Write.
func (f *folder) saw(event fsnotify.Event) {
	name, isProfile := profile.NameOf(filepath.Base(event.Name))
	switch ours := isProfile && name == f.profile && filepath.Base(filepath.Dir(event.Name)) == profile.Dir; {
	case ours && event.Has(fsnotify.Write):
		f.arrival.Store(arrivalWritten)
	case ours && event.Has(fsnotify.Create):
		f.arrival.Store(arrivalRenamed)
	case event.Name == "" || event.Has(fsnotify.Create) && slices.Contains([]string{"..data", profile.Dir, filepath.Base(f.dir)}, filepath.Base(event.Name)):
		f.arrival.Store(arrivalUnknown)
	}
}
