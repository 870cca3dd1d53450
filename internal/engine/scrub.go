package engine

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

// A short value that turns up in many files is a word, such as a user name, and masking it would corrupt dependencies.
const (
	shortSecret = 16
	manyFiles   = 20
)

// scrub overwrites the secrets in what setup left. Masking, unlike deleting, keeps a package manager's records usable.
func (t *task) scrub(job runner.Job) error {
	dir, mask := job.Output, maskOf(job)
	if mask.Empty() {
		return nil
	}
	short := slices.DeleteFunc(slices.Sorted(maps.Keys(job.Secrets)), func(name domain.EnvName) bool { return len(job.Secrets[name]) >= shortSecret })
	buf, hits := make([]byte, 256<<10), 0
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, dir+"/")
		target, _ := os.Readlink(path)
		if masked := mask.Text(name); path != dir && masked != name || mask.Text(target) != target {
			return end(domain.OutcomeSetupFailed, "repos[].setup put a secret into the name or link %q, where agents would read it: "+
				"delete that file at the end of setup, or move a value that is no secret to repos[].env", masked)
		}
		if !entry.Type().IsRegular() {
			return nil
		}
		found, err := copyMasked(io.Discard, path, mask, buf)
		if err != nil || !found {
			return err
		}
		if hits++; hits > manyFiles && len(short) > 0 {
			return end(domain.OutcomeSetupFailed, "a value of repos[].setup_secrets is in more than %d of the files that setup left, such as %q: "+
				"if one of the short ones, %v, is no secret, move it to repos[].env; otherwise delete those files at the end of setup", manyFiles, name, short)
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
