package runner

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
)

// Unlimited is the limit for unpacking an archive that the controller made.
const Unlimited = math.MaxInt64

// ErrTooLarge refuses an archive that unpacks to more than its limit.
var ErrTooLarge = errors.New("the archive is over its size limit")

// WriteInputs writes the tar archive that, given to Unpack, makes an empty folder into the Job's Root.
func WriteInputs(w io.Writer, job Job) error {
	tw := tar.NewWriter(w)
	for _, dir := range []string{RepoDir, HomeDir, OutDir} {
		if err := tw.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}); err != nil {
			return err
		}
	}
	for _, layer := range job.Layers {
		if err := addTree(tw, layer, nil); err != nil {
			return err
		}
	}
	if err := tw.WriteHeader(&tar.Header{Name: SpecFile, Mode: 0o644, Size: int64(len(job.Spec))}); err != nil {
		return err
	}
	if _, err := tw.Write(job.Spec); err != nil {
		return err
	}
	return tw.Close()
}

// Filter chooses entries by their slash-separated path. Refusing a folder refuses all that is in it.
type Filter func(name string, info fs.FileInfo) bool

// Pack writes the folders, files and symbolic links under dir as a tar archive. A nil keep takes all.
func Pack(w io.Writer, dir string, keep Filter) error {
	tw := tar.NewWriter(w)
	if err := addTree(tw, dir, keep); err != nil {
		return err
	}
	return tw.Close()
}

func addTree(tw *tar.Writer, dir string, keep Filter) error {
	buf := make([]byte, 128<<10)
	return filepath.Walk(dir, func(file string, info fs.FileInfo, err error) error {
		if err != nil || file == dir {
			return err
		}
		rel, err := filepath.Rel(dir, file)
		if err != nil {
			return err
		}
		// PAX keeps times exact, which build tools compare.
		h := &tar.Header{Name: filepath.ToSlash(rel), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
		switch kept := keep == nil || keep(h.Name, info); {
		case !kept && info.IsDir():
			return filepath.SkipDir
		case !kept:
			return nil
		case info.IsDir():
			h.Typeflag = tar.TypeDir
			return tw.WriteHeader(h)
		case info.Mode()&fs.ModeSymlink != 0:
			h.Typeflag = tar.TypeSymlink
			if h.Linkname, err = os.Readlink(file); err != nil {
				return err
			}
			return tw.WriteHeader(h)
		case !info.Mode().IsRegular():
			return nil
		}
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		h.Size = info.Size()
		if err := tw.WriteHeader(h); err != nil {
			return err
		}
		_, err = io.CopyBuffer(tw, io.LimitReader(f, h.Size), buf)
		return err
	})
}

// Unpack lays a tar archive, which may be hostile, over dir. Nothing is written outside dir, a later entry
// replaces an earlier one, and every entry counts against limit with at least a block's size.
func Unpack(r io.Reader, dir string, limit int64) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for tr := tar.NewReader(r); ; {
		h, err := tr.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read archive: %w", err)
		}
		if limit -= max(h.Size, 4096); limit < 0 {
			return ErrTooLarge
		}
		if err := place(root, h, tr); err != nil {
			return fmt.Errorf("unpack %q: %w", h.Name, err)
		}
	}
}

func place(root *os.Root, h *tar.Header, content io.Reader) error {
	name, mode := path.Clean(h.Name), fs.FileMode(h.Mode).Perm()
	if old, err := root.Lstat(name); err == nil {
		if old.IsDir() && h.Typeflag == tar.TypeDir {
			return nil
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	switch h.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(name, mode|0o700)
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, name)
	case tar.TypeReg:
		f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode|0o400)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close(), root.Chtimes(name, h.ModTime, h.ModTime))
	default:
		return errors.New("not a folder, file or symbolic link")
	}
}

// Copy lays what keep chooses of the folder from over the folder to.
func Copy(to, from string, keep Filter) error {
	return pipe(to, func(w io.Writer) error { return Pack(w, from, keep) })
}

// CopyInputs makes dir a private copy of the Job's Root.
func CopyInputs(dir string, job Job) error {
	return pipe(dir, func(w io.Writer) error { return WriteInputs(w, job) })
}

func pipe(dir string, write func(io.Writer) error) error {
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(write(w)) }()
	return Unpack(r, dir, Unlimited)
}

// RemoveAll is os.RemoveAll for a tree that a Job has written, whose folders may be read-only, as Go's module cache is.
func RemoveAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
