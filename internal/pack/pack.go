// Package pack reads, checks and writes a pack's folder. It treats the folder as hostile: an agent wrote it.
package pack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/schema"
)

// The parts of a pack's folder.
const (
	ManifestFile = "pack.yaml"
	PatchFile    = "good.patch"
	FilesDir     = "files"
)

// Read checks the shape of the pack in a folder, and reports every fault at once, as a schema.Faults.
func Read(dir string) (*domain.Pack, error) {
	// With the slash the kernel refuses a pipe, on which opening would wait for ever.
	root, err := os.OpenRoot(cmp.Or(dir, ".") + "/")
	if err != nil {
		return nil, fmt.Errorf("open the pack's folder: %w", err)
	}
	defer root.Close()
	return ReadFS(rootFS{root})
}

// ReadFS is Read for a pack at the root of fsys.
func ReadFS(fsys fs.FS) (*domain.Pack, error) {
	s := scan{fsys: fsys}
	if s.walk("."); s.overLimit {
		return nil, s.faults
	}
	p := &domain.Pack{}
	for _, f := range s.files {
		if f.Data = s.read(f.Path); s.overLimit {
			return nil, s.faults
		}
		switch name, inFiles := strings.CutPrefix(f.Path, FilesDir+"/"); {
		case inFiles:
			f.Path = name
			p.Files = append(p.Files, f)
		case f.Path == ManifestFile:
			p.Source = f.Data
		case f.Path == PatchFile:
			p.GoodPatch = f.Data
		}
	}
	slices.SortFunc(p.Files, func(a, b domain.File) int { return strings.Compare(a.Path, b.Path) })
	if s.has(ManifestFile, p.Source, "it holds the goal and the judge") {
		s.faults = append(s.faults, schema.FaultsOf(ManifestFile, readManifest(p))...)
	}
	if s.has(PatchFile, p.GoodPatch, "it is a change that passes the judge, as `git diff` prints it") {
		s.faults = append(s.faults, checkPatch(p.GoodPatch)...)
	}
	if s.faults != nil {
		return nil, s.faults
	}
	return p, nil
}

// Write puts a pack into a folder, which it creates if need be. It replaces no file.
func Write(dir string, p *domain.Pack) error {
	if err := write(dir, p); err != nil {
		return fmt.Errorf("write pack: %w", err)
	}
	return nil
}

func write(dir string, p *domain.Pack) error {
	files := []domain.File{{Path: ManifestFile, Data: p.Source}, {Path: PatchFile, Data: p.GoodPatch}}
	for _, f := range p.Files {
		if problem := pathProblem(f.Path); problem != "" {
			return fmt.Errorf("%q %s", f.Path, problem)
		}
		f.Path = path.Join(FilesDir, f.Path)
		files = append(files, f)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range files {
		if err := create(root, f); err != nil {
			return err
		}
	}
	return nil
}

func create(root *os.Root, f domain.File) error {
	name, mode := filepath.FromSlash(f.Path), fs.FileMode(0o644)
	if f.Executable {
		mode = 0o755
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.Data)
	return errors.Join(err, out.Close())
}
