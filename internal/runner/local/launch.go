package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
)

// grace is how long a Job has to end its children after being told to stop.
const grace = 3 * time.Second

// launch is a Job that is ready to start.
type launch struct {
	args    []string
	environ []string
	dir     string
	gateway net.Listener
	// reports says that the command writes bubblewrap's status to descriptor 3.
	reports bool
}

var errDeadline = errors.New("the Job's deadline has passed")

func (l *launch) run(ctx context.Context, job runner.Job, log io.Writer) (runner.Result, error) {
	// bubblewrap dies with the thread that started it, so that thread must last as long as the Job.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ctx, cancel := context.WithTimeoutCause(ctx, job.Deadline, errDeadline)
	defer cancel()

	status, statusEnd, err := os.Pipe()
	if err != nil {
		return runner.Result{}, err
	}
	defer status.Close()
	last := &runner.Tail{Limit: 1 << 10}
	cmd := exec.CommandContext(ctx, l.args[0], l.args[1:]...)
	cmd.Dir, cmd.Env = l.dir, append(l.environ, runner.EnvLifeline+"=1")
	for name, value := range job.Secrets {
		cmd.Env = append(cmd.Env, string(name)+"="+value.Reveal())
	}
	cmd.Stdout = io.MultiWriter(last, log)
	cmd.Stderr = cmd.Stdout
	// In its own group, a Ctrl-C meant for the controller cannot pass for the Job's failure.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if l.reports {
		group, end, err := doomedGroup()
		if err != nil {
			return runner.Result{}, down(errors.Join(err, statusEnd.Close()))
		}
		defer end()
		cmd.ExtraFiles, cmd.SysProcAttr.Pgid = []*os.File{statusEnd}, group
	}
	// The kernel closes the lifeline even when the controller is killed.
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		cmd.Cancel, cmd.WaitDelay = lifeline.Close, grace
		err = cmd.Run()
	}
	statusEnd.Close()

	var exit *exec.ExitError
	switch cause := context.Cause(ctx); {
	case err == nil:
		return runner.Result{Ending: runner.Exited}, nil
	case errors.Is(cause, errDeadline):
		return runner.Result{Ending: runner.TimedOut}, nil
	case errors.Is(cause, domain.ErrStopped):
		return runner.Result{Ending: runner.Stopped}, nil
	case cause != nil:
		return runner.Result{}, ctx.Err()
	case errors.Is(err, exec.ErrWaitDelay):
		return runner.Result{Ending: runner.Lost, Reason: "its log could not be read to the end"}, nil
	case !errors.As(err, &exit):
		return runner.Result{}, fmt.Errorf("run %s: %w", job.Name(), err)
	case !exit.Exited():
		return runner.Result{Ending: runner.Lost, Reason: "it was ended from outside (" + exit.String() + ")"}, nil
	}
	// bubblewrap's own failure has an exit status too, which must not pass for a judge's.
	if report, _ := io.ReadAll(status); l.reports && !bytes.Contains(report, []byte(`"exit-code"`)) {
		return runner.Result{}, down(fmt.Errorf("the sandbox did not start: %s", bytes.TrimSpace(last.Bytes())))
	}
	return runner.Result{Ending: runner.Exited, Exit: exit.ExitCode()}, nil
}

// doomedGroup starts a process group that is killed at end, or when the controller dies. If bubblewrap dies
// while it starts, --die-with-parent does not yet cover its child, which would wait for it for ever.
func doomedGroup() (group int, end func(), err error) {
	leader := exec.Command("/bin/sh", "-c", "read _; kill -s KILL 0")
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return 0, nil, err
	}
	return leader.Process.Pid, func() {
		lifeline.Close()
		_ = leader.Wait() // it kills itself too
	}, nil
}

func down(err error) error { return &domain.WaitError{Obstacle: domain.RunnerDown, Err: err} }
