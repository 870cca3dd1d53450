package rig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Daemon is a running `crucible autopilot`.
type Daemon struct {
	cmd *exec.Cmd
	tb  testing.TB
	// LogFile holds its standard error.
	LogFile string

	exited chan struct{}
	err    error // of the process, once exited is closed
}

// Start starts the daemon. It is stopped when the test ends, and its log shown if the test has failed.
func (r *Rig) Start(args ...string) *Daemon {
	log, err := os.CreateTemp(r.TB.TempDir(), "daemon")
	require.NoError(r.TB, err)
	defer log.Close()
	d := &Daemon{cmd: r.Command(context.Background(), append([]string{"autopilot"}, args...)...), tb: r.TB, LogFile: log.Name(), exited: make(chan struct{})}
	d.cmd.Stderr = log
	require.NoError(r.TB, d.cmd.Start())
	go func() {
		d.err = d.cmd.Wait()
		close(d.exited)
	}()
	r.TB.Cleanup(func() {
		if d.Kill(); r.TB.Failed() {
			r.TB.Logf("the daemon's log:\n%s", d.Log())
		}
	})
	return d
}

// Log is what the daemon has logged so far.
func (d *Daemon) Log() string {
	text, err := os.ReadFile(d.LogFile)
	require.NoError(d.tb, err)
	return string(text)
}

// PID is the daemon's process.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Exited reports whether the daemon has ended.
func (d *Daemon) Exited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the daemon to end, and returns nil if its status was 0.
func (d *Daemon) Wait() error {
	d.tb.Helper()
	Await(d.tb, "the daemon to exit", d.Exited)
	return d.err
}

// Stop sends SIGTERM, and requires a clean exit.
func (d *Daemon) Stop() {
	d.tb.Helper()
	require.NoError(d.tb, d.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(d.tb, d.Wait())
}

// Kill sends SIGKILL, if the daemon is still running.
func (d *Daemon) Kill() {
	_ = d.cmd.Process.Kill() // it may have exited by itself
	<-d.exited
}

// Processes returns the argument list of each process that works in the rig's folder, or is in a sandbox made from it.
func (r *Rig) Processes() map[int]string {
	found := map[int]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
	for _, dir := range dirs {
		// A process that ends meanwhile reads as empty.
		cwd, _ := os.Readlink(dir + "/cwd")
		mounts, _ := os.ReadFile(dir + "/mountinfo")
		if strings.HasPrefix(cwd+"/", r.Dir+"/") || strings.Contains(string(mounts), r.StateDir()+"/") {
			args, _ := os.ReadFile(dir + "/cmdline")
			pid, _ := strconv.Atoi(filepath.Base(dir))
			found[pid] = strings.ReplaceAll(string(args), "\x00", " ")
		}
	}
	return found
}

// AwaitNoProcess requires that nothing of the rig's is left running.
func (r *Rig) AwaitNoProcess() {
	r.TB.Helper()
	var left map[int]string
	defer func() { require.Empty(r.TB, left) }()
	Await(r.TB, "the last process to end", func() bool {
		left = r.Processes()
		return len(left) == 0
	})
}
