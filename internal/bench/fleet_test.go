//go:build e2e

package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/state"
)

const (
	fleetRepos   = 50
	forgeLatency = 50 * time.Millisecond
	// fillSpan is more than the age of the issues that fill makes, which must be news to any poll before it.
	fillSpan = 48 * time.Hour
)

func atEachSize(b *testing.B, run func(b *testing.B, issues int)) {
	for _, issues := range []int{2000, 100_000} {
		b.Run(strconv.Itoa(issues), func(b *testing.B) { run(b, issues) })
	}
}

// fleet is a rig with many repositories, the default cadences, and money that never runs out.
type fleet struct {
	*rig.Rig
	b     *testing.B
	repos []*fakehub.Repo
}

func newFleet(b *testing.B, repos int) *fleet {
	f := &fleet{Rig: rig.New(b), b: b}
	f.repos = []*fakehub.Repo{f.Repo}
	f.Hub.Advance(-fillSpan)
	for n := 1; n < repos; n++ {
		repo, err := f.Hub.AddRepo(viewtest.RepoName(n), f.Script.Project())
		require.NoError(b, err)
		f.repos = append(f.repos, repo)
		f.Set(fmt.Sprint("repos.", n), fmt.Sprintf("{name: %s, test: sh tests/run.sh}", repo.Name()))
	}
	f.Set("cadence", "{settle: 0s}", "caps", "{daily_usd: 10000, awaiting_approval: 20}")
	return f
}

// offer takes n issues as far as their packs' pull requests.
func (f *fleet) offer(n int) (pulls []fakehub.Pull) {
	f.File(n)
	f.Run("autopilot", "--once")
	for issue := 1; issue <= n; issue++ {
		pulls = append(pulls, rig.Pulls(f.Repo, rig.Pack, issue)...)
	}
	require.Len(f.b, pulls, n)
	return pulls
}

// fill spreads issues over the repositories, and leaves no slot for a turn on them.
func (f *fleet) fill(issues int) {
	f.Set("caps.concurrent_ranks", "0", "caps.concurrent_turns", "0")
	f.Hub.Advance(fillSpan)
	for _, repo := range f.repos {
		repo.Fill(issues / len(f.repos))
	}
}

// triage lists what fill made.
func (f *fleet) triage(issues int) {
	f.Run("triage")
	f.requireTracked(issues)
}

func (f *fleet) requireTracked(issues int) {
	open := 0
	for _, tracked := range read(f, state.Reader.Tracked) {
		open += tracked.Open
	}
	require.GreaterOrEqual(f.b, open, issues)
}

// discard runs a command whose output nobody reads.
func (f *fleet) discard(args ...string) {
	require.NoError(f.b, f.Command(f.b.Context(), args...).Run(), args)
}

// histories holds a database for each size, since making one takes longer than any benchmark of it.
var histories string

// history fills a state folder with a month of viewtest.Fleet.
func history(b *testing.B, issues int, dir string) {
	if histories == "" {
		var err error
		histories, err = os.MkdirTemp("", "crucible-bench-")
		require.NoError(b, err)
	}
	kept := filepath.Join(histories, strconv.Itoa(issues))
	if _, err := os.Stat(kept); err != nil {
		w := viewtest.Fleet(b, issues, fleetRepos)
		w.Restart() // closing folds the log into the file
		require.NoError(b, os.CopyFS(kept, os.DirFS(w.Dir)))
	}
	require.NoError(b, os.CopyFS(dir, os.DirFS(kept)))
	require.NoError(b, exec.Command("sync").Run())
}

func read[T any](f *fleet, query func(state.Reader) (T, error)) T {
	store, err := state.OpenBeside(f.StateDir())
	require.NoError(f.b, err)
	defer store.Close()
	answer, err := state.Query(store, query)
	require.NoError(f.b, err)
	return answer
}

func (f *fleet) liveTurns(kind domain.TurnKind) (names []domain.TurnName) {
	for _, turn := range read(f, state.Reader.LiveTurns) {
		if turn.Kind == kind {
			names = append(names, turn.Name)
		}
	}
	return names
}

// logged is a line of the daemon's log, and when it came. An event is logged once it is durable.
type logged struct {
	text string
	at   time.Time
}

// ear hears a daemon's log as it is written, which a file would not allow.
type ear struct {
	b     *testing.B
	mu    sync.Mutex
	lines []logged
}

// listen starts the daemon, which stops with the benchmark.
func (f *fleet) listen(args ...string) *ear {
	e, cmd := &ear{b: f.b}, f.Command(f.b.Context(), append([]string{"autopilot"}, args...)...)
	log, err := cmd.StderrPipe()
	require.NoError(f.b, err)
	require.NoError(f.b, cmd.Start())
	var hearing sync.WaitGroup
	hearing.Go(func() {
		for lines := bufio.NewScanner(log); lines.Scan(); {
			line := logged{lines.Text(), time.Now()}
			e.mu.Lock()
			e.lines = append(e.lines, line)
			e.mu.Unlock()
		}
	})
	f.b.Cleanup(func() {
		hearing.Wait()
		_ = cmd.Wait() // it was told to stop
	})
	return e
}

// await returns the next line that holds some text, and forgets those before it.
func (e *ear) await(text string) (found logged) {
	rig.Await(e.b, "a log line with "+text, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		for len(e.lines) > 0 && !strings.Contains(found.text, text) {
			found, e.lines = e.lines[0], e.lines[1:]
		}
		return strings.Contains(found.text, text)
	})
	return found
}
