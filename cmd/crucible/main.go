// Crucible works through a repository's GitHub issues unattended, between two human approvals.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one kills at once.
	context.AfterFunc(ctx, stop)
	defer stop()
	c := &cli{in: os.Stdin, out: os.Stdout, errOut: os.Stderr, env: os.Getenv}
	return c.execute(ctx, os.Args[1:])
}
