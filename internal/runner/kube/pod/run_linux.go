package pod

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/crucible-dev/crucible/internal/runner"
)

// grace is how long the program has to end after SIGTERM.
const grace = 5 * time.Second

// run supervises the program as the container's first process, which nothing inside can kill or stop.
func run(c controller, deadline time.Duration) (int, error) {
	if os.Getpid() != 1 {
		return 0, errors.New("not the container's first process: turn pods must not share a process namespace")
	}
	// The program runs as our user. This keeps it out of our memory and our descriptors,
	// and so from choosing the exit status or getting round the log's bound.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("forbid tracing: %w", err)
	}
	status, err := supervise(deadline)
	if err != nil || c.url == "" {
		return status, err
	}
	if err := c.handBack(); err != nil {
		fmt.Fprintln(os.Stderr, "\ncrucible pod: hand back the output:", err)
		// Success without the output would pass for a Job that left none.
		status = cmp.Or(status, exitBroken)
	}
	return status, nil
}

func supervise(deadline time.Duration) (int, error) {
	env, err := environment()
	if err != nil {
		return 0, fmt.Errorf("read the secrets: %w", err)
	}
	// Every signal is caught: the Go runtime would exit on several that the program could send us.
	signal.Notify(make(chan os.Signal, 1))
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)

	// One pipe for both streams, since Kubernetes keeps no order between two.
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	program, err := os.StartProcess(Executable, []string{Executable, runner.Command},
		&os.ProcAttr{Dir: runner.Root, Env: env, Files: []*os.File{os.Stdin, w, w}})
	if err = errors.Join(err, w.Close()); err != nil {
		return 0, fmt.Errorf("start the program: %w", err)
	}
	copied := make(chan error, 1)
	go func() {
		log := runner.Bound(os.Stdout, runner.MaxLog)
		_, err := io.Copy(log, r)
		copied <- errors.Join(err, log.Close())
	}()
	exited := make(chan int, 1)
	go reap(program.Pid, exited)

	end := func(status int) int {
		_ = program.Signal(syscall.SIGTERM)
		select {
		case <-exited:
		case <-time.After(grace):
		}
		return status
	}
	var status int
	select {
	case status = <-exited:
	case <-terminated:
		status = end(ExitTerminated)
	case <-time.After(deadline):
		status = end(ExitTimedOut)
	}
	// All else in the container, so that the log ends and nothing changes the output while it is packed.
	_ = syscall.Kill(-1, syscall.SIGKILL)
	return status, <-copied
}

// reap collects every orphan, and reports the program's status as a shell would.
func reap(program int, exited chan<- int) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return
		case pid == program && status.Signaled():
			exited <- 128 + int(status.Signal())
		case pid == program:
			exited <- status.ExitStatus()
		}
	}
}

// environment is the image's, less ours and the cluster's, plus the Job's secrets, whose file it removes.
func environment() ([]string, error) {
	data, err := os.ReadFile(secretsFile)
	if err != nil {
		return nil, err
	}
	var secrets map[string][]byte
	if err := errors.Join(json.Unmarshal(data, &secrets), os.Remove(secretsFile)); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		_, replaced := secrets[name]
		return replaced || name == EnvURL || name == EnvToken || strings.HasPrefix(name, "KUBERNETES_")
	})
	for name, value := range secrets {
		env = append(env, name+"="+string(value))
	}
	return env, nil
}
