package pack

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/schema"
)

// maxEntries bounds the walk, in which folders and refused entries count too.
const maxEntries = 10 * domain.MaxPackFiles

// rootFS opens without blocking, so a file that turns into a pipe after it was listed cannot hang the reader.
type rootFS struct{ root *os.Root }

func (r rootFS) Open(name string) (fs.File, error) {
	f, err := r.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// scan lists a folder, and knows from the listing alone whether it is too large to read.
type scan struct {
	fsys           fs.FS
	files          []domain.File
	entries        int
	listed, loaded int64 // bytes
	overLimit      bool
	faults         schema.Faults
}

func (s *scan) fault(name, format string, args ...any) {
	s.faults = append(s.faults, schema.NewFault(name, 0, "", format, args...))
}

func (s *scan) exceed(name, format string, args ...any) {
	s.overLimit = true
	s.fault(name, "takes the pack over its limit of "+format+": keep only what the judge needs", args...)
}

func (s *scan) walk(dir string) {
	entries, err := s.list(dir)
	if err != nil {
		s.fault(dir, "cannot be listed: %v", err)
	}
	if s.entries += len(entries); s.entries > maxEntries {
		s.exceed(dir, "%d files, in at most %d entries with their folders", domain.MaxPackFiles, maxEntries)
	}
	folded := map[string]string{}
	for _, entry := range entries {
		if s.overLimit {
			return
		}
		name := path.Join(dir, entry.Name())
		if twin, ok := folded[strings.ToLower(name)]; ok {
			s.fault(name, "differs from %s only in letter case, and some systems cannot hold both", twin)
		}
		folded[strings.ToLower(name)] = name
		s.visit(name, entry)
	}
}

func (s *scan) list(dir string) ([]fs.DirEntry, error) {
	f, err := s.fsys.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	folder, ok := f.(fs.ReadDirFile)
	if !ok {
		return nil, errors.New("not a folder")
	}
	var entries []fs.DirEntry
	for err == nil && len(entries) <= maxEntries {
		var more []fs.DirEntry
		more, err = folder.ReadDir(maxEntries)
		entries = append(entries, more...)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

func (s *scan) visit(name string, entry fs.DirEntry) {
	top := path.Dir(name) == "."
	if top && name != FilesDir && name != ManifestFile && name != PatchFile {
		return // neither read nor published: an agent's notes do no harm
	}
	info, err := entry.Info()
	switch problem := pathProblem(name); {
	case problem != "":
		s.fault(name, "%s", problem)
	case err != nil:
		s.fault(name, "cannot be read: %v", err)
	case info.Mode()&fs.ModeSymlink != 0:
		s.fault(name, "is a symlink: a pack holds regular files only")
	case info.IsDir() && (!top || name == FilesDir):
		s.walk(name)
	case name == FilesDir:
		s.fault(name, "must be a folder")
	case !info.Mode().IsRegular():
		s.fault(name, "is not a regular file")
	case len(s.files) == domain.MaxPackFiles:
		s.exceed(name, "%d files", domain.MaxPackFiles)
	case info.Size() > domain.MaxPackBytes-s.listed:
		s.exceed(name, "%d MiB", domain.MaxPackBytes>>20)
	default:
		s.listed += info.Size()
		s.files = append(s.files, domain.File{Path: name, Executable: info.Mode()&0o100 != 0})
	}
}

// read returns nil after a fault. It counts again, since a file can grow after it was listed.
func (s *scan) read(name string) []byte {
	f, err := s.fsys.Open(name)
	if err != nil {
		s.fault(name, "cannot be read: %v", err)
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		s.fault(name, "is not a regular file")
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(f, domain.MaxPackBytes-s.loaded+1))
	if err != nil {
		s.fault(name, "cannot be read: %v", err)
		return nil
	}
	if s.loaded += int64(len(data)); s.loaded > domain.MaxPackBytes {
		s.exceed(name, "%d MiB", domain.MaxPackBytes>>20)
	}
	return data
}

// has reports whether a required file was read, and says that it is missing unless a fault explains it.
func (s *scan) has(name string, data []byte, purpose string) bool {
	if data == nil && !slices.ContainsFunc(s.faults, func(f schema.Fault) bool { return f.File == name }) {
		s.fault(name, "is missing: %s", purpose)
	}
	return data != nil
}
