// Crucible works through a repository's GitHub issues unattended, between two human approvals.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube"
	"github.com/crucible-dev/crucible/internal/turn"
)

func main() { os.Exit(run()) }

func run() int {
	// These run inside a turn, and are no commands of a user's.
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case runner.Command:
			return turn.Main(os.Args[2:])
		case kube.Command:
			return kube.Main(os.Args[2:])
		case demo.AgentCommand:
			return demo.AgentMain()
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one kills at once.
	context.AfterFunc(ctx, stop)
	defer stop()
	c := &cli{in: os.Stdin, out: os.Stdout, errOut: os.Stderr, env: os.Getenv}
	return c.execute(ctx, os.Args[1:])
}
