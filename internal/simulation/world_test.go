package simulation

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

const (
	widgets, gadgets domain.Repo = "acme/widgets", "acme/gadgets"

	providerKey = "sk-made-up-for-the-simulation"
	cadence     = time.Minute
)

const profileText = `
repos: [{name: acme/widgets, test: make test, labels: {skip: [wontfix], priority: {urgent: 5}}}]
forge: {api_url: "http://127.0.0.1:1"}
cadence: {discovery: 1m, reviews: 1m, config: 1m, settle: 90s}
caps: {daily_usd: 50, issue_usd: 20, ground_usd: 0.5, scope_usd: 1, run_usd: 2}
ranker: {provider: anthropic, model: claude-haiku-5-5, base_url: "http://127.0.0.1:2"}
agent: {kind: command, command: agent, provider: anthropic, model: claude-sonnet-5-5, base_url: "http://127.0.0.1:2"}
`

// What every history starts from is made once.
var (
	scratch       string
	emptyDatabase []byte
	usualProfile  *domain.Profile
)

func TestMain(m *testing.M) {
	// On one thread goroutines take turns in much the same order every time, and sooner.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800)
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func prepare() (err error) {
	if usualProfile, err = profile.Parse("default.yaml", []byte(profileText)); err != nil {
		return err
	}
	// In memory a commit waits for no disk.
	if scratch, err = os.MkdirTemp("/dev/shm", "simulation"); err != nil {
		if scratch, err = os.MkdirTemp("", "simulation"); err != nil {
			return err
		}
	}
	store, err := state.Open(scratch)
	if err != nil {
		return err
	}
	if err := store.Close(); err != nil {
		return err
	}
	emptyDatabase, err = os.ReadFile(filepath.Join(scratch, state.DatabaseFile))
	return err
}

// world is all that outlives a controller. The test's own goroutine directs it: every other stops
// at a gate before and after it touches the world, and goes on when the director picks it.
type world struct {
	t      *testing.T
	random *rand.Rand // the director's

	hub    *fakehub.Hub
	model  *fakemodel.Server
	issues []*fakehub.Thread
	gone   map[*fakehub.Thread]time.Time // deleted or transferred
	git    *gitModel
	engine *engineModel
	config configModel
	audit

	dir    string
	beside *state.Store // as a command sees the database
	raw    *sql.DB
	epoch  int // counts databases

	process   *process
	mode      controller.Mode // of the next process
	restartAt time.Time       // zero while the controller is to stay down
	downtime  func() time.Duration
	weather   weather
	stormy    bool
	archived  bool

	// mu guards whatever two goroutines can reach between gates. Nobody blocks while holding it.
	mu      sync.Mutex
	waiting []*gate
	arrived chan struct{}
	points  int // crash points passed
	fuse    int // the controller is killed at this one
	kills   int
	journal []string
	broken  string
}

// simulate runs a test on a fake clock, in a world with one empty repository and no controller yet.
func simulate(t *testing.T, seed uint64, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, random: rand.New(rand.NewPCG(seed, 0)), hub: fakehub.New(fakehub.Options{}), audit: newAudit(),
			gone: map[*fakehub.Thread]time.Time{}, arrived: make(chan struct{}, 1), downtime: func() time.Duration { return time.Second },
		}
		w.model = fakemodel.New(fakemodel.Options{Key: providerKey, Script: script, NoLog: true})
		w.git, w.engine = newGitModel(), newEngineModel()
		w.addRepo(widgets)
		w.push(func(*domain.Profile) {})
		defer w.close()
		w.newDatabase()
		time.Sleep(12 * time.Hour)
		test(w)
	})
}

func (w *world) addRepo(name domain.Repo) {
	repo, err := w.hub.AddRepo(name, fakehub.Files{"README.md": "A project.\n"})
	require.NoError(w.t, err)
	repo.Grant(colleague, fakehub.Write)
	repo.Grant(robot, fakehub.Write)
}

// newDatabase gives the next controller an empty database, whose identity is the same on every replay.
func (w *world) newDatabase() {
	w.dropDatabase()
	var err error
	w.epoch++
	w.dir, err = os.MkdirTemp(scratch, "")
	require.NoError(w.t, err)
	path := filepath.Join(w.dir, state.DatabaseFile)
	require.NoError(w.t, os.WriteFile(path, emptyDatabase, 0o600))
	w.raw, err = sql.Open("sqlite", path)
	require.NoError(w.t, err)
	_, err = w.raw.Exec(`UPDATE facts SET doc = json_set(doc, '$.suffix', ?1, '$.key', ?1) WHERE name = 'identity'`, fmt.Sprintf("db%02d", w.epoch))
	require.NoError(w.t, err)
	w.beside, err = state.OpenBeside(w.dir)
	require.NoError(w.t, err)
	w.books = newBooks(w)
}

func (w *world) dropDatabase() {
	if w.beside != nil {
		w.beside.Close()
		w.raw.Close()
		os.RemoveAll(w.dir)
	}
}

func (w *world) close() {
	w.kill()
	w.lock(func() { w.engine.endAll(false) })
	for w.release() {
	}
	w.dropDatabase()
	if w.t.Failed() || *verbose {
		w.t.Log("\n" + strings.Join(w.journal, "\n"))
	}
}

func (w *world) lock(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// note adds a line to the story that a failure prints. The caller is the director, or holds mu.
func (w *world) note(format string, args ...any) {
	w.journal = append(w.journal, time.Now().UTC().Format("02 15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// forbid records a broken promise, for the director to report. The caller is as for note.
func (w *world) forbid(happened bool, promise promise, format string, args ...any) {
	if happened && w.broken == "" {
		w.broken = fmt.Sprintf("broken promise (%s): %s", promise, fmt.Sprintf(format, args...))
		w.note("%s", w.broken)
	}
}

// gate is a goroutine that waits for its turn.
type gate struct {
	label string
	open  chan uint64
}

// pass waits for the director, who hands over the luck for what comes next.
func (w *world) pass(label string) *rand.Rand {
	g := &gate{label, make(chan uint64)}
	w.lock(func() { w.waiting = append(w.waiting, g) })
	w.nudge()
	return rand.New(rand.NewPCG(<-g.open, 0))
}

func (w *world) nudge() {
	select {
	case w.arrived <- struct{}{}:
	default:
	}
}

// release lets one goroutine through, once all have come to a stand. It reports whether any was waiting.
func (w *world) release() bool {
	if synctest.Wait(); len(w.waiting) == 0 {
		return false
	}
	slices.SortStableFunc(w.waiting, func(a, b *gate) int { return cmp.Compare(a.label, b.label) })
	i := w.random.IntN(len(w.waiting))
	g := w.waiting[i]
	w.waiting = slices.Delete(w.waiting, i, i+1)
	g.open <- w.random.Uint64()
	synctest.Wait()
	return true
}

// maxAtOnce is more gates than any burst of honest work passes while the clock stands still.
const maxAtOnce = 5000

// advance lets time pass, or ends early when so many gates have been passed.
func (w *world) advance(d time.Duration, gates int) {
	end := time.Now().Add(d)
	for atOnce := 0; gates != 0 && w.broken == ""; {
		if w.supervise(); w.release() {
			gates--
			atOnce++
			w.forbid(atOnce > maxAtOnce, rests, "the loop spins without waiting")
			continue
		}
		wake := end
		if w.process == nil && !w.restartAt.IsZero() && w.restartAt.Before(end) {
			wake = w.restartAt
		}
		if !time.Now().Before(end) {
			break
		}
		timer := time.NewTimer(time.Until(wake))
		select {
		case <-timer.C:
			atOnce = 0
		case <-w.arrived:
			if timer.Stop(); !w.lastMove.Equal(time.Now()) {
				atOnce, w.lastMove = 0, time.Now()
			}
		}
	}
	w.checkRecord()
	w.report()
}

func (w *world) report() {
	if w.broken != "" {
		w.t.Fatal(w.broken)
	}
}

func (w *world) run(d time.Duration) { w.advance(d, -1) }

// until runs the world, a few gates at a time, until something has come about.
func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	for end := time.Now().Add(3 * time.Hour); !done(); w.advance(cadence, 4) {
		require.True(w.t, time.Now().Before(end), "gave up waiting until %s", what)
	}
}

func query[T any](w *world, read func(state.Reader) (T, error)) T {
	v, err := state.Query(w.beside, read)
	require.NoError(w.t, err)
	return v
}

// issue is the stored issue, or an empty one while it is not tracked.
func (w *world) issue(key domain.Key) *reconcile.Issue {
	return cmp.Or(w.books.issues[key], &reconcile.Issue{})
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func chance(random *rand.Rand, percent int) bool { return random.IntN(100) < percent }

// some is a duration of up to most.
func some(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(1+random.Int64N(most.Milliseconds())) * time.Millisecond
}
