// Package pod is our side of a Job's pod: it fetches the inputs, runs the turn's program and hands back its output.
package pod

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// Command is the argument that makes our executable call Main.
const Command = "pod"

// Main's first argument.
const (
	Prepare = "prepare" // in the init container
	Run     = "run"     // DEADLINE; in the Job's own container
	Probe   = "probe"   // HOST:PORT; in place of Run
)

// Where Prepare leaves what is not under runner.Root.
const (
	BinDir      = "/.crucible/bin"
	Executable  = BinDir + "/crucible"
	SecretsDir  = "/.crucible/secrets" // in memory
	secretsFile = SecretsDir + "/secrets.json"
)

// Variables. Run has the first two only if the Job has an Output.
const (
	EnvURL   = "CRUCIBLE_JOB_URL"
	EnvToken = "CRUCIBLE_JOB_TOKEN"
	EnvPod   = "CRUCIBLE_POD_UID"
)

// What the controller serves under a Job's URL, and the header in which a pod names itself.
const (
	InputsPath  = "/inputs"
	SecretsPath = "/secrets"
	OutputPath  = "/output"
	UIDHeader   = "Crucible-Pod"
)

// Exit statuses. The program may give them too, so the controller believes
// them only where Kubernetes' own account agrees.
const (
	ExitOpen       = 3 // Probe got through
	ExitTimedOut   = 124
	ExitKilled     = 128 + 9
	ExitTerminated = 128 + 15
	exitBroken     = 125
)

// Main runs `crucible pod ARGS...` and returns its exit status.
func Main(args []string) int {
	status, err := dispatch(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "crucible pod:", err)
		return exitBroken
	}
	return status
}

func dispatch(args []string) (int, error) {
	c := controller{url: os.Getenv(EnvURL), token: os.Getenv(EnvToken), uid: os.Getenv(EnvPod)}
	switch {
	case len(args) == 1 && args[0] == Prepare && c.url != "":
		return 0, prepare(c)
	case len(args) == 2 && args[0] == Run:
		deadline, err := time.ParseDuration(args[1])
		if err != nil {
			return 0, err
		}
		return run(c, deadline)
	case len(args) == 2 && args[0] == Probe:
		return probe(args[1]), nil
	}
	return 0, errors.New("this command is for the Kubernetes runner's own pods")
}

func prepare(c controller) error {
	if err := install(); err != nil {
		return fmt.Errorf("install the executable: %w", err)
	}
	return c.fetch()
}

// install copies our executable, so that a toolchain image need not hold it.
func install() error {
	from, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(Executable, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// probe reports whether address is shut. A network plugin may take a moment to
// confine a new pod, and one lost packet is no policy: it takes two failures in a row.
func probe(address string) int {
	failures := 0
	for range 10 {
		if conn, err := net.DialTimeout("tcp", address, 2*time.Second); err == nil {
			_ = conn.Close()
			failures = 0
		} else if failures++; failures == 2 {
			return 0
		}
		time.Sleep(500 * time.Millisecond)
	}
	return ExitOpen
}
