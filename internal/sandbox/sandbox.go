// Package sandbox builds the bubblewrap command that shows a process a toolchain and nothing else of the machine.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Mount shows a host file or folder inside.
type Mount struct {
	From, To string
	Writable bool
}

// Overlay shows Lower folders (the last wins) at To, and keeps every change in Scratch.
type Overlay struct {
	Lower   []string
	Scratch string
	To      string
}

// Spec describes one sandbox.
type Spec struct {
	Env      domain.Env // the user's PATH and HOME
	Programs []string   // names on that PATH whose install folders are shown
	Folders  []string   // more host folders to show, read-only
	Hide     string     // a host folder that stays hidden even inside a shown one
	Network  bool       // share the host's network
	Scratch  string     // an empty host folder, for /tmp and generated files
	Overlay  *Overlay
	Mounts   []Mount
	Dir      string // the working directory
}

// Sandbox is a prepared command line.
type Sandbox struct {
	Args    []string // bubblewrap and its options; append "--" and the command
	Environ []string // the variables that make the toolchain work
}

// Find returns the path of bubblewrap.
func Find(env domain.Env) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("the local runner needs Linux: run the controller on a Linux machine, or set runner.kind to kubernetes")
	}
	if path, found := lookPath(env, "bwrap"); found {
		return path, nil
	}
	return "", errors.New("bwrap is not on the PATH, and no agent runs without it: install bubblewrap (apt install bubblewrap, dnf install bubblewrap)")
}

// New prepares a sandbox.
func New(spec Spec) (Sandbox, error) {
	bwrap, err := Find(spec.Env)
	if err != nil {
		return Sandbox{}, err
	}
	// The user inside is never root, which agents refuse to run as. The command is process 1,
	// so that its end is the end of every other process, and no other process holds its output.
	v := &view{args: []string{
		bwrap, "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL",
		"--hostname", "crucible", "--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev",
		// When the controller is root the user inside owns these files, even without capabilities.
		"--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger",
	}}
	if spec.Network {
		v.add("--share-net")
	}
	if err := v.system(spec); err != nil {
		return Sandbox{}, err
	}
	environ := v.toolchain(spec.Env, spec.Programs)
	for _, folder := range spec.Folders {
		if _, err := os.Stat(folder); err != nil {
			return Sandbox{}, fmt.Errorf("sandbox.mounts: %w: create it, or take it out of the profile", err)
		}
		v.bind(folder)
	}
	v.hide(spec.Hide)
	if o := spec.Overlay; o != nil {
		if err := v.overlay(*o); err != nil {
			return Sandbox{}, err
		}
	}
	for _, m := range spec.Mounts {
		flag := "--ro-bind"
		if m.Writable {
			flag = "--bind"
		}
		v.add(flag, m.From, m.To)
	}
	v.add("--remount-ro", "/", "--chdir", spec.Dir)
	return Sandbox{Args: v.args, Environ: environ}, nil
}

// Probe runs an empty command in the sandbox, and says what to do if that fails.
func Probe(spec Spec) error {
	box, err := New(spec)
	if err != nil {
		return err
	}
	cmd := exec.Command(box.Args[0], append(box.Args[1:], "--", "/bin/sh", "-c", ":")...)
	cmd.Env = box.Environ
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("bubblewrap cannot make a sandbox here (%w: %s): allow unprivileged user namespaces; "+
			"Ubuntu needs an AppArmor profile for bwrap, and a container needs a seccomp profile that permits them", err, strings.TrimSpace(string(out)))
	}
	return nil
}

// view collects what the sandbox sees of the host.
type view struct {
	args  []string
	shown []string // host paths, each visible at the same path
}

func (v *view) add(args ...string) { v.args = append(v.args, args...) }

func (v *view) bind(path string) {
	v.add("--ro-bind", path, path)
	v.shown = append(v.shown, path)
}

// show binds a path that exists and is not in sight yet.
func (v *view) show(path string) {
	if _, err := os.Stat(path); err == nil && !slices.ContainsFunc(v.shown, func(dir string) bool { return within(path, dir) }) {
		v.bind(path)
	}
}

// hide covers a host folder wherever a shown one, through links or not, contains it.
func (v *view) hide(folder string) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil || !filepath.IsAbs(folder) {
		return
	}
	for _, shown := range v.shown {
		source, err := filepath.EvalSymlinks(shown)
		if err == nil && within(folder, source) {
			v.add("--tmpfs", filepath.Join(shown, strings.TrimPrefix(folder, source)))
		}
	}
}

func (v *view) overlay(o Overlay) error {
	upper, work := filepath.Join(o.Scratch, "upper"), filepath.Join(o.Scratch, "work")
	for _, lower := range o.Lower {
		v.add("--overlay-src", lower)
	}
	v.add("--overlay", upper, work, o.To)
	return errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755))
}

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
