package turn

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/crucible-dev/crucible/internal/runner"
)

// process is a command to run in the checkout. Only one runs at a time.
type process struct {
	args           []string
	env            []string // added to the session's
	stdin          string
	stdout, stderr io.Writer // with no stderr, both go to stdout in the order written
}

// run returns p's exit status once p and everything that it started are dead. If ctx ends first, it kills them.
func (s *session) run(ctx context.Context, p process) (status int, err error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	// env looks the program up on the PATH that it is given, which is not this process's.
	cmd := exec.Command("/usr/bin/env", p.args...)
	cmd.Dir, cmd.Env = s.path(runner.RepoDir), append(s.environ[:len(s.environ):len(s.environ)], p.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var pipes pipes
	defer pipes.close()
	cmd.Stdin, cmd.Stdout = pipes.feed(p.stdin), pipes.drain(p.stdout)
	if cmd.Stderr = cmd.Stdout; p.stderr != nil {
		cmd.Stderr = pipes.drain(p.stderr)
	}
	if pipes.err != nil {
		return 0, pipes.err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer func() { _ = cmd.Process.Release() }()
	pid := cmd.Process.Pid
	defer sweep(pid)
	spare := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	defer spare()

	// Waiting for any child buries the orphans too, which would otherwise look alive to the command.
	for {
		var state syscall.WaitStatus
		switch ended, err := syscall.Wait4(-1, &state, 0, nil); {
		case errors.Is(err, syscall.EINTR), err == nil && ended != pid:
		case err != nil:
			return 0, err
		case !state.Signaled():
			return state.ExitStatus(), nil
		default:
			return 128 + int(state.Signal()), context.Cause(ctx)
		}
	}
}

// sweep kills a process group, and then whatever left it: each death makes the next orphans our children.
func sweep(group int) {
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for {
		ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if ended == 0 {
			for _, pid := range children() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// pipes connects a process to readers and writers, as exec.Cmd.Wait would if it could be used here.
type pipes struct {
	theirs, ours []*os.File
	copies       sync.WaitGroup
	err          error
}

func (p *pipes) feed(text string) *os.File {
	r, w, err := os.Pipe()
	if p.err = errors.Join(p.err, err); err == nil {
		p.theirs, p.ours = append(p.theirs, r), append(p.ours, w)
		p.copies.Go(func() { _, _ = w.WriteString(text); w.Close() })
	}
	return r
}

func (p *pipes) drain(to io.Writer) *os.File {
	r, w, err := os.Pipe()
	if p.err = errors.Join(p.err, err); err == nil {
		p.theirs, p.ours = append(p.theirs, w), append(p.ours, r)
		p.copies.Go(func() { _, _ = io.Copy(to, r); r.Close() })
	}
	return w
}

func (p *pipes) close() {
	for _, f := range p.theirs {
		f.Close()
	}
	// Where sweep cannot see orphans, one may hold a pipe open for ever.
	for _, f := range p.ours {
		_ = f.SetDeadline(time.Now().Add(10 * time.Second))
	}
	p.copies.Wait()
}
