//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/projects"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

// hog is another program on the disk. While it is hungry, it takes whatever space comes free.
type hog struct {
	mu     sync.Mutex
	file   *os.File
	hungry bool
}

// eat fills the disk if the hog is hungry, or is to become so, and reports whether it is.
func (h *hog) eat(wake bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.hungry = h.hungry || wake; h.hungry {
		for bite, err := make([]byte, 64<<10), error(nil); err == nil; {
			_, err = h.file.Write(bite)
		}
	}
	return h.hungry
}

func (h *hog) leave() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hungry = false
	return h.file.Truncate(0)
}

var diskComplaint = regexp.MustCompile(`no space left|disk is full|disk is nearly full`)

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	rig.OnSmallDisk(t, 128<<20, func(r *rig.Rig) {
		file, err := os.OpenFile(filepath.Join(r.Dir, "..", "hog"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		require.NoError(t, err)
		defer file.Close()
		h := &hog{file: file}

		// The disk fills once in each paid turn, with its call open, and once as each pull request is opened.
		var seen sync.Map
		firstTime := func(moment string) bool { _, again := seen.LoadOrStore(moment, true); return !again }
		r.Script.Edit(func(kind domain.TurnKind, _ *fakemodel.Reply) { h.eat(firstTime("call of " + string(kind))) })
		r.Hub.Inject(fakehub.Fault{Method: http.MethodPost, Path: "/pulls", Times: 2, Before: func() { h.eat(true) }})
		// It fills under the project's tests too, which then fail as if the code were wrong. They wait for the test's word.
		signals := t.TempDir()
		r.Set("sandbox.mounts", fmt.Sprintf("[%q]", signals), "repos.0.test", fmt.Sprintf(
			`turn=$(grep -oE '/jobs/[a-z]+' /proc/self/mountinfo | sed -n 's|.*/||p;q'); until [ -e %s/$turn ]; do sleep 0.05; done; `+
				`head -c 100000 /dev/zero > /tmp/built && sh tests/run.sh`, signals))
		projects.WriteFiles(t, signals, map[string]string{"run": ""})
		fillUnderTests := func() {
			for _, args := range r.Processes() {
				if job := testsJob.FindStringSubmatch(args); job != nil && firstTime("tests of "+job[1]) {
					h.eat(true)
					projects.WriteFiles(t, signals, map[string]string{job[1]: ""})
				}
			}
		}

		const fills = 4 + 2 + 3
		r.File(1)
		d := r.Start()
		complaints := func() int { return len(diskComplaint.FindAllString(d.Log(), -1)) }
		for fill := 1; fill <= fills; fill++ {
			before := complaints()
			rig.Await(t, fmt.Sprint("fill ", fill), func() bool {
				require.NotRegexp(t, "to=parked|failure . of|tests-red", d.Log())
				r.Approve()
				fillUnderTests()
				return h.eat(false)
			})
			if fill == fills {
				r.File(1) // the last pull request leaves the daemon nothing else to write
			}
			rig.Await(t, "the daemon to notice", func() bool {
				r.Approve()
				return h.eat(false) && complaints() > before
			})
			require.NoError(t, h.leave())
			bill := r.Model.Bill()
			require.GreaterOrEqual(t, r.Record().Spent, bill)
		}
		finishIssues(r, 2)
		d.Stop()
		requireDoneOnce(t, r)
	})
}

// testsJob finds the kind of turn in the arguments of a sandbox that runs repos[].test.
var testsJob = regexp.MustCompile(`/jobs/([a-z]+)-[^/]*/(?:baseline|test)-`)

func TestDiskUseStaysFlat(t *testing.T) {
	t.Parallel()
	const batch, litter = 4, 1 << 20
	r := uncappedRig(rig.New(t))
	drop := func(path string) string { return fmt.Sprintf("head -c %d /dev/urandom > %s\n", litter, path) }
	r.Set("repos.0.setup", drop("~/dependency"))
	r.Script.Amend(func(call fakemodel.Request, reply *fakemodel.Reply) {
		if _, _, isAgent := demo.Caller(call); isAgent {
			reply.Text += drop("/tmp/litter") + drop("~/litter")
		}
	})
	var sizes []int64
	filed := 0
	for n, issues := range []int{1, 1, 1, batch, batch} {
		// Each round has a commit, and so a setup, of its own. The first three fill the store of setups.
		_, err := r.Repo.Commit(fakehub.Change{Message: "Move on", Files: fakehub.Files{"version": fmt.Sprint(n)}})
		require.NoError(t, err)
		r.File(issues)
		filed += issues
		d := r.Start()
		finishIssues(r, filed)
		d.Stop()
		sizes = append(sizes, folderSize(t, r.StateDir()))
	}
	perIssue := (sizes[len(sizes)-1] - sizes[2]) / (2 * batch)
	t.Logf("the state folder after each round: %v bytes, %d more for each issue", sizes, perIssue)
	require.Less(t, perIssue, int64(litter/8), "only an issue's record should stay: its turns wrote %d bytes", 6*litter)
	for _, folder := range []string{"turns", "jobs"} {
		left, err := os.ReadDir(filepath.Join(r.StateDir(), folder))
		require.NoError(t, err)
		require.Empty(t, left, folder)
	}
}

func folderSize(t *testing.T, dir string) (size int64) {
	require.NoError(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}
