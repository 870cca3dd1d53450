package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// showProgress keeps a line up to date on stderr, if that is a terminal, until stop is called.
func (c *cli) showProgress(line func() string) (stop func()) {
	if !isTerminal(c.errOut) {
		return func() {}
	}
	const erase = "\r\x1b[K"
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-time.After(250 * time.Millisecond):
				fmt.Fprint(c.errOut, erase+line())
			case <-done:
				fmt.Fprint(c.errOut, erase)
				return
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}
