//go:build e2e

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/state"
)

// BenchmarkQueries runs the commands with no daemon beside them, so each opens the database cold.
func BenchmarkQueries(b *testing.B) {
	atEachSize(b, func(b *testing.B, issues int) {
		f := newFleet(b, fleetRepos)
		history(b, issues, f.StateDir())
		measure := func(times int, most target, commands ...string) {
			for _, command := range commands {
				took, floor := inTurn(times, func() { f.discard(strings.Fields(command)...) }, f.startUp)
				record(b, command, took.median(), floor.median(), most)
			}
		}
		measure(31, 3, "plan", "status", "show acme/widgets#1", "inbox")
		measure(3, noTarget, "report", "ls --limit 50", "events --last 50", "ls", "ls --json", "events", "events --json")
	})
}

// BenchmarkPages asks a paused daemon, so that the history stays as it is.
func BenchmarkPages(b *testing.B) {
	atEachSize(b, func(b *testing.B, issues int) {
		f := newFleet(b, fleetRepos)
		history(b, issues, f.StateDir())
		f.Set("paused", "true")
		f.Hub.Throttle(time.Hour) // the stand-in knows nothing of this history, and would contradict it
		url := regexp.MustCompile(`http://[\d.:]+`).FindString(f.listen("--listen", "127.0.0.1:0").await("serving the fleet page").text)
		f.awaitRest()
		for _, page := range []string{
			"/", "/inbox", "/issues/acme/widgets/1", "/metrics", "/issues", fmt.Sprint("/issues?page=", issues/50),
			"/issues?repo=acme/cli&tier=N", "/issues?q=proxy", "/issues?q=zebra",
		} {
			took, floor := inTurn(31, func() {
				res, err := http.Get(url + page)
				require.NoError(b, err)
				defer res.Body.Close()
				_, err = io.Copy(io.Discard, res.Body)
				require.NoError(b, err)
				require.Equal(b, http.StatusOK, res.StatusCode)
			}, f.startUp)
			record(b, page, took.median(), floor.median(), 3)
		}
	})
}

// awaitRest waits for the daemon to have written out the event log, which the history lacks.
func (f *fleet) awaitRest() {
	last := int64(-1)
	rig.Await(f.b, "the event log", func() bool {
		time.Sleep(500 * time.Millisecond)
		info, err := os.Stat(filepath.Join(f.StateDir(), state.EventsFile))
		require.NoError(f.b, err)
		before := last
		last = info.Size()
		return last == before
	})
}
