// Package runner defines a Job, the one way in which untrusted code is executed, and what a Runner owes it.
//
// Every Job runs the same program, our own executable with the single argument "turn", in this world:
//
//	/crucible/            the working directory; writable, and private to the Job
//	/crucible/spec.json   Job.Spec
//	/crucible/repo/       the checkout   \  Job.Layers, laid over one another;
//	/crucible/home/       HOME           /  empty where no layer has them
//	/crucible/out/        empty; handed back as Job.Output
//	/tmp                  empty and writable
//
// The paths are the same in every Job, because a venv or an editable install records them. The program
// sets HOME and the repository's variables itself. The runner gives it a PATH (the toolchain's), Job.Secrets
// and, for the network Gateway, EnvGateway. Other variables whose names begin with CRUCIBLE_ are the runner's
// own, and the program hides them from its children. It ends its children and exits on SIGTERM, and keeps its
// own output within MaxLog.
package runner

import (
	"context"
	"io"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// The world inside a Job. All but Root are relative to Root.
const (
	Root     = "/crucible"
	SpecFile = "spec.json"
	RepoDir  = "repo"
	HomeDir  = "home"
	OutDir   = "out"
)

// Command is the argument that makes our executable call turn.Main.
const Command = "turn"

// Variables that a runner sets for the program.
const (
	// EnvGateway says where the gateway's handler is served, at the root path: "unix:PATH" or "tcp:HOST:PORT".
	// The program relays a loopback port to it, and keeps redialling while the controller restarts.
	EnvGateway = "CRUCIBLE_GATEWAY"
	// EnvLifeline, if set, makes the program treat the end of its standard input as SIGTERM.
	EnvLifeline = "CRUCIBLE_LIFELINE"
)

// A Runner executes Jobs. It is safe for concurrent use, though never for one Job twice at once.
type Runner interface {
	// Run starts the Job, or adopts the one of that name, and blocks until it has ended and none of its
	// processes is left. A Job is executed at most once: until Remove, running it again, from any process,
	// writes the same log and gives the same Result.
	//
	// The Job's standard output and error go to log as they come, in order, from the first byte even when
	// adopting, and through Bound. They and the exit status are read from outside: nothing that the Job
	// says over the network or leaves in a file decides a Result.
	//
	// If ctx ends with the cause domain.ErrStopped, Run ends the Job promptly, still collects its Output, and
	// returns Stopped. With any other cause it returns ctx's error, and leaves the Job running if it can
	// outlive the controller; if it cannot, the Job is Lost from then on.
	//
	// An error means that the runner, not the Job, is at fault. One that is nobody's fault, or that only an
	// operator can clear (no bubblewrap, no API server, no such image, no node that fits), is a
	// *domain.WaitError with the obstacle RunnerDown and the remedy in its text.
	Run(ctx context.Context, job Job, log io.Writer) (Result, error)

	// Remove ends and forgets every Job of a turn. It is idempotent, and leaves their Output folders alone.
	Remove(ctx context.Context, turn domain.TurnName) error
}

// Network is what a Job can reach, besides its own loopback.
type Network string

// Networks.
const (
	None    Network = "none"    // judges and tests
	Gateway Network = "gateway" // agents
	Open    Network = "open"    // setup
)

// Step tells the Jobs of a turn apart: "setup", "agent", "after-2". It is at most 16 characters of a DNS label.
type Step string

// Job is one named, self-contained execution. A turn's Jobs run one after another.
type Job struct {
	Turn domain.TurnName
	Step Step
	// AdoptOnly says that the Job was started before and costs money: if it is gone, it is Lost, not started again.
	AdoptOnly bool

	// Layers are folders on the controller, laid over Root in order, so that the last one wins. They do
	// not change while Run runs, and nothing that the Job does may change them. They hold symbolic links, which
	// are copied and never followed. WriteInputs packs them.
	Layers []string
	// Spec is the program's task, of up to 32 MiB. It holds no secret.
	Spec []byte
	// ReadOnly mounts RepoDir read-only.
	ReadOnly bool

	Network Network
	// Secrets become the program's variables. They must be in no argument list, and in no object or file
	// that outlives the Job. A Job with the network None has none.
	Secrets map[domain.EnvName]domain.Secret
	// Deadline counts from when the program starts, not from when the Job is queued.
	Deadline time.Duration

	// Output, if set, is a folder on the controller, which the runner creates. When Run returns it holds what
	// the Job left in OutDir, whatever the exit status, and after Stopped too; after another Ending it may
	// hold that or nothing. Its contents are untrusted. A Job whose Output is set may hold a credential for
	// handing it back; one without, where candidate code is judged, must hold none at all. Only a Job on the
	// default branch's own code has both an Output and the network None.
	Output string
	// MaxOutput is the most bytes of Output that a runner needs to carry; past it, it may carry none.
	MaxOutput int64

	Image   string         // Kubernetes: the toolchain image
	Cluster domain.Runner  // Kubernetes: resources and placement
	Sandbox domain.Sandbox // local: more folders to show
	// Programs are the names of agent programs that the Job starts. A local runner shows their install folders.
	Programs []string
}

// Name is unique to the Job, and a DNS label of at most 57 characters.
func (j Job) Name() string { return string(j.Turn) + "-" + string(j.Step) }

// Ending is how a Job came to an end.
type Ending string

// Endings.
const (
	Exited   Ending = "exited"    // by itself; Result.Exit is its status
	TimedOut Ending = "timed-out" // at its Deadline
	Killed   Ending = "killed"    // for what it did, such as using too much memory or disk
	Stopped  Ending = "stopped"   // by domain.ErrStopped
	Lost     Ending = "lost"      // through no fault of its own: evicted, deleted, or dead with the controller
)

// Result is what was seen of a Job from outside.
type Result struct {
	Ending Ending `json:"ending"`
	Exit   int    `json:"exit"`             // only when Exited
	Reason string `json:"reason,omitempty"` // when Killed or Lost: the cause and the way out, for a person
}

// OK reports whether the Job exited with status 0.
func (r Result) OK() bool { return r.Ending == Exited && r.Exit == 0 }
