package mirror

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Git's file modes.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// Limits on what a patch may come to once applied.
const (
	maxChanges      = 10_000
	maxChangedBytes = 100 << 20
	maxLinks        = 100
)

// vet lists how the index differs from base, and refuses what no patch may do.
// It reads the result and not the patch, so it cannot understand the patch differently from git.
func (x index) vet(ctx context.Context, base domain.Commit) ([]Change, error) {
	out, err := x.git("diff-index", "--cached", "--raw", "-z", "--no-renames", "--ignore-submodules=none", string(base)).run(ctx)
	if err != nil {
		return nil, err
	}
	fields := records(out)
	if len(fields) > 2*maxChanges {
		return nil, fmt.Errorf("%w: it changes more than %d files", ErrPatch, maxChanges)
	}
	var (
		changes []Change
		blobs   []byte
		links   int
	)
	for pair := range slices.Chunk(fields, 2) {
		meta, name := strings.Fields(pair[0][1:]), pair[1]
		oldMode, mode, blob, status := meta[0], meta[1], meta[3], meta[4]
		switch file := strings.ToLower(path.Base(name)); {
		case oldMode == modeSubmodule || mode == modeSubmodule || file == ".gitmodules":
			return nil, fmt.Errorf("%w: it changes a submodule, at %q", ErrPatch, name)
		case file == ".gitattributes":
			return nil, fmt.Errorf("%w: it changes %q, which could alter the judge and the tests as they are checked out", ErrPatch, name)
		case mode == modeLink:
			if links++; links > maxLinks {
				return nil, fmt.Errorf("%w: it makes more than %d symbolic links", ErrPatch, maxLinks)
			}
			if err := x.vetLink(ctx, name, blob); err != nil {
				return nil, err
			}
		}
		if status != "D" {
			blobs = append(blobs, blob+"\n"...)
		}
		changes = append(changes, Change{Path: name, Added: status == "A"})
	}
	return changes, x.vetSize(ctx, blobs)
}

// vetLink allows a link that stays among the checkout's files. A clean target has ".." only at its
// start, where it climbs real folders, so no chain of such links leads out either.
func (x index) vetLink(ctx context.Context, name, blob string) error {
	data, err := x.git("cat-file", "blob", blob).run(ctx)
	if err != nil {
		return err
	}
	target := strings.TrimSuffix(strings.TrimPrefix(string(data), "./"), "/")
	plain := len(target) < 1024 && target == path.Clean(target) && !path.IsAbs(target) && !strings.Contains(target, "\x00")
	if !plain || !fs.ValidPath(path.Join(path.Dir(name), target)) || slices.Contains(strings.Split(strings.ToLower(target), "/"), ".git") {
		return fmt.Errorf("%w: the symbolic link %q does not lead straight to a file of the checkout", ErrPatch, name)
	}
	return nil
}

func (x index) vetSize(ctx context.Context, blobs []byte) error {
	sizes, err := x.git("cat-file", "--batch-check=%(objectsize)").input(blobs).line(ctx)
	if err != nil {
		return err
	}
	total := 0
	for field := range strings.FieldsSeq(sizes) {
		size, err := strconv.Atoi(field)
		if err != nil {
			return err
		}
		if total += size; total > maxChangedBytes {
			return fmt.Errorf("%w: the files that it changes come to more than %d MiB", ErrPatch, maxChangedBytes>>20)
		}
	}
	return nil
}
