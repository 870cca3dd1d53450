package gitstate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/schema"
)

// A changed folder is read until two readings this far apart agree, and no writer has a file open.
const (
	settleStep     = 50 * time.Millisecond
	settleReadings = 20
)

var errOpenForWriting = errors.New("is still being written: it takes force once it is closed")

// folder is a config folder outside git, where nothing marks the end of a save. The first half of a
// profile can be a valid profile with higher caps, so three things keep it from taking force:
//
//   - a file that some process has open for writing is not read (see openSettled);
//   - a change is believed only once it has stopped;
//   - a file written in place is refused if it stops short of where the last whole one ended (see cutShort).
//     That covers a writer that died, or that closes the file between its parts.
type folder struct {
	dir, profile string
	memoryFile   string // empty when nothing may be kept

	// arrival is how the watcher last saw the profile's file change.
	arrival atomic.Int32

	mu      sync.Mutex
	memory  folderMemory
	running bool // an earlier reading was this process's own
}

const (
	arrivalUnknown int32 = iota
	arrivalRenamed
	arrivalWritten
)

// folderMemory outlasts a restart.
type folderMemory struct {
	Whole   profile.Files `json:"whole"` // the last files that were accepted
	File    string        `json:"file"`  // identifies the file as last seen
	Doubted bool          `json:"doubted"`
}

func newFolder(dir string, opts Options) *folder {
	f := &folder{dir: dir, profile: opts.Profile}
	if opts.StateDir != "" {
		f.memoryFile = filepath.Join(opts.StateDir, "profile-"+opts.Profile+".json")
	}
	return f
}

// reading is one look at the folder.
type reading struct {
	files profile.Files
	file  string // changes when another file takes the profile's name
	err   error
}

func (r reading) id() string { return string(digestRevision(r.files, r.err)) + r.file }

func (f *folder) read() (r reading) {
	if _, r.err = os.Stat(f.dir); r.err != nil {
		return r
	}
	if r.files, r.err = profile.Read(settledFS{os.DirFS(f.dir).(dirFS), f.dir}, f.profile); r.err != nil {
		return r
	}
	// A ConfigMap's new file has a new path, even if it has the inode of an old one.
	path, _ := filepath.EvalSymlinks(filepath.Join(f.dir, r.files.Path))
	if info, err := os.Stat(path); err == nil {
		r.file = fmt.Sprint(path, " ", info.Sys().(*syscall.Stat_t).Ino)
	}
	return r
}

func (f *folder) settle(ctx context.Context) reading {
	r := f.read()
	if r.err == nil && (!f.running || r.files.Digest() == f.memory.Whole.Digest()) {
		return r
	}
	for range settleReadings {
		select {
		case <-ctx.Done():
			return reading{err: ctx.Err()}
		case <-time.After(settleStep):
		}
		previous := r
		if r = f.read(); r.id() == previous.id() && !errors.Is(r.err, errOpenForWriting) {
			return r
		}
	}
	if r.err == nil || errors.Is(r.err, errOpenForWriting) {
		name := profile.Dir
		if pathErr, ok := errors.AsType[*fs.PathError](r.err); ok {
			name = pathErr.Path
		}
		return reading{err: schema.Refuse(name, 0, "%v", errOpenForWriting)}
	}
	return r
}

func (f *folder) current(ctx context.Context, load func(domain.Revision, profile.Files, error) (domain.Config, error)) (domain.Config, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if data, err := os.ReadFile(f.memoryFile); !f.running && err == nil && json.Unmarshal(data, &f.memory) != nil {
		f.memory = folderMemory{}
	}
	r := f.settle(ctx)
	cfg, err := load(digestRevision(r.files, r.err), r.files, r.err)
	if err != nil {
		return cfg, err
	}
	next := folderMemory{Whole: r.files, File: r.file}
	if doubt := f.doubt(r, cfg.Profile); doubt != nil {
		next.Whole, next.Doubted = f.memory.Whole, true
		cfg, err = load(cfg.Revision, r.files, doubt)
	}
	f.remember(next)
	// A rename vouches for one reading: the file may next be written by a path that is not watched.
	f.arrival.CompareAndSwap(arrivalRenamed, arrivalUnknown)
	return cfg, err
}

// doubt returns the reason to think that a valid profile is the first part of a longer one.
func (f *folder) doubt(r reading, now *domain.Profile) error {
	whole, arrival := f.memory.Whole, f.arrival.Load()
	replaced := arrival == arrivalRenamed || arrival == arrivalUnknown && r.file != f.memory.File
	if replaced || whole.Path != r.files.Path || bytes.Equal(whole.Data, r.files.Data) {
		return nil
	}
	before, _ := profile.Parse(whole.Path, whole.Data)
	if before == nil || len(profile.Diff(before, now)) == 0 {
		return nil
	}
	lost := cutShort(whole, r.files)
	// Whoever starts the daemon has finished editing, so then only a lost cap is taken for an accident.
	if !f.running && !f.memory.Doubted {
		lost = slices.DeleteFunc(lost, func(p schema.Path) bool { return !strings.HasPrefix(string(p), "caps") })
	}
	if len(lost) == 0 {
		return nil
	}
	return schema.Refuse(r.files.Path, 0, "may be half-written: it was changed in place, and now ends short of %s. If it is whole, add the last line `%s`, or save it by renaming", lost[0], endMark(r.files))
}

func (f *folder) remember(next folderMemory) {
	changed := next.File != f.memory.File || next.Doubted != f.memory.Doubted || next.Whole.Digest() != f.memory.Whole.Digest()
	if f.memory, f.running = next, true; changed && f.memoryFile != "" {
		// A full disk must not keep a lowered cap from taking force; this process still remembers.
		if data, err := json.Marshal(next); err == nil && os.MkdirAll(filepath.Dir(f.memoryFile), 0o700) == nil {
			_ = renameio.WriteFile(f.memoryFile, data, 0o600)
		}
	}
}

// settledFS is a folder whose files do not open while they are being written.
type settledFS struct {
	dirFS
	dir string
}

type dirFS interface {
	fs.StatFS
	fs.ReadDirFS
	fs.ReadLinkFS
}

func (s settledFS) Open(name string) (fs.File, error) {
	file, err := openSettled(filepath.Join(s.dir, filepath.FromSlash(name)))
	if errors.Is(err, errOpenForWriting) {
		err = &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file, err
}
