package mirror

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// maxReadBytes bounds what one call holds in memory.
const maxReadBytes = 64 << 20

// ErrTooLarge refuses to read more than that.
var ErrTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxReadBytes>>20)

// ReadFile returns a regular file of a commit. Anything else at path, such as a link, a folder or
// nothing, is fs.ErrNotExist.
func (m *Mirror) ReadFile(ctx context.Context, repo domain.Repo, commit domain.Commit, path string) ([]byte, error) {
	files, err := m.read(ctx, repo, commit, path, func(name string) bool { return name == path })
	if err != nil {
		return nil, err
	}
	return files[0].Data, nil
}

// ReadDir returns the regular files below a folder of a commit, with paths relative to it.
// With none there, it returns fs.ErrNotExist.
func (m *Mirror) ReadDir(ctx context.Context, repo domain.Repo, commit domain.Commit, dir string) ([]domain.File, error) {
	files, err := m.read(ctx, repo, commit, dir, func(name string) bool { return name != dir })
	for i := range files {
		files[i].Path = strings.TrimPrefix(files[i].Path, dir+"/")
	}
	return files, err
}

// Names lists what is directly in a folder of a commit: nothing, when there is no such folder.
func (m *Mirror) Names(ctx context.Context, repo domain.Repo, commit domain.Commit, dir string) ([]string, error) {
	return with(ctx, m, repo, []domain.Commit{commit}, func(s *store) ([]string, error) {
		listing, err := s.git("ls-tree", "-z", "--name-only", string(commit), "--", dir+"/").run(ctx)
		names := records(listing)
		for i := range names {
			names[i] = strings.TrimPrefix(names[i], dir+"/")
		}
		return names, err
	})
}

func (m *Mirror) read(ctx context.Context, repo domain.Repo, commit domain.Commit, path string, want func(string) bool) ([]domain.File, error) {
	files, err := with(ctx, m, repo, []domain.Commit{commit}, func(s *store) ([]domain.File, error) {
		if !fs.ValidPath(path) || len(path) > 4096 || strings.Contains(path, "\x00") {
			return nil, fs.ErrNotExist
		}
		listing, err := s.git("ls-tree", "-r", "-z", "--long", string(commit), "--", path).run(ctx)
		if err != nil {
			return nil, err
		}
		return s.readBlobs(ctx, slices.DeleteFunc(records(listing), func(entry string) bool {
			_, name, _ := strings.Cut(entry, "\t")
			return !want(name) || !strings.HasPrefix(entry, modeFile) && !strings.HasPrefix(entry, modeExecutable)
		}))
	})
	return files, wrap(err, "read %q in %s at %s", path, repo, commit.Short())
}

// readBlobs loads the files that entries of a long ls-tree listing name.
func (s *store) readBlobs(ctx context.Context, entries []string) ([]domain.File, error) {
	if len(entries) == 0 {
		return nil, fs.ErrNotExist
	}
	var (
		files = make([]domain.File, len(entries))
		sizes = make([]int, len(entries))
		blobs []byte
		total int
		err   error
	)
	for i, entry := range entries {
		meta, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(meta) // mode, type, object, size
		if sizes[i], err = strconv.Atoi(fields[3]); err != nil {
			return nil, err
		}
		if total += sizes[i]; total > maxReadBytes {
			return nil, ErrTooLarge
		}
		files[i] = domain.File{Path: name, Executable: fields[0] == modeExecutable}
		blobs = append(blobs, fields[2]+"\n"...)
	}
	out, err := s.git("cat-file", "--batch").input(blobs).run(ctx)
	if err != nil {
		return nil, err
	}
	for i, size := range sizes {
		if _, out, _ = bytes.Cut(out, []byte("\n")); len(out) <= size {
			return nil, fmt.Errorf("the mirror in %s is damaged: delete it", s.root)
		}
		files[i].Data, out = out[:size:size], out[size+1:]
	}
	return files, nil
}
