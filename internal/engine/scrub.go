package engine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/turn"
)

// scrub overwrites the secrets in what setup left. Masking, unlike deleting, keeps a package manager's records usable.
func (t *task) scrub(dir string, mask turn.Mask) error {
	if mask.Empty() {
		return nil
	}
	buf := make([]byte, 256<<10)
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, dir+"/")
		target, _ := os.Readlink(path)
		if masked := mask.Text(name); path != dir && masked != name || mask.Text(target) != target {
			return end(domain.OutcomeSetupFailed, "repos[].setup put a secret into the name or link %q, where agents would read it: "+
				"pass it some other way, or delete that file at the end of setup", masked)
		}
		if !entry.Type().IsRegular() {
			return nil
		}
		found, err := copyMasked(io.Discard, path, mask, buf)
		if err != nil || !found {
			return err
		}
		t.say("a secret is masked in %q", name)
		return rewriteMasked(path, mask, buf)
	})
}

func copyMasked(to io.Writer, path string, mask turn.Mask, buf []byte) (found bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	masked := mask.Writer(to)
	_, err = io.CopyBuffer(masked, struct{ io.Reader }{file}, buf)
	return masked.Found, errors.Join(err, masked.Close())
}

// rewriteMasked works in place: the mask keeps every length, and writing never overtakes reading.
func rewriteMasked(path string, mask turn.Mask, buf []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = copyMasked(file, path, mask, buf)
	return errors.Join(err, file.Close(), os.Chmod(path, info.Mode().Perm()))
}
