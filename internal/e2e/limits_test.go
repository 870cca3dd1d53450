//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/reconcile"
)

// Seconds of CPU time for each process, which a busy machine does not use up.
const cpuToWork, cpuToRefuse = 30, 3

// confine caps the memory and CPU time of the binary, and of each process that it starts.
func confine(r *rig.Rig, seconds int) *rig.Rig {
	r.Wrapper = []string{"prlimit", fmt.Sprint("--data=", 512<<20), fmt.Sprint("--cpu=", seconds), "--"}
	return r
}

// requireRefusal requires a command to end by itself, with a short message that matches want.
func requireRefusal(t *testing.T, r *rig.Rig, want string, args ...string) {
	t.Helper()
	out, err := confine(r, cpuToRefuse).Command(t.Context(), args...).CombinedOutput()
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit)
	require.Equal(t, 1, exit.ExitCode(), "%s: %.2000s", exit, out)
	require.Less(t, len(out), 4<<10, "%.4000s", out)
	require.Regexp(t, want, string(out))
}

func TestLimitOnAProfile(t *testing.T) {
	t.Parallel()
	r := confine(rig.New(t), cpuToWork)
	path := filepath.Join(r.Dir, "profiles", "default.yaml")
	var labels []string
	for n := range 37_000 {
		labels = append(labels, fmt.Sprintf("a-long-label-%05d: 1", n))
	}
	r.Set("repos.0.labels.priority", "{"+strings.Join(labels, ",")+"}")
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.InDelta(t, 0.99, float64(info.Size())/(1<<20), 0.01)
	r.File(1)
	r.Run("validate")
	require.Contains(t, r.Run("triage"), "1 new")

	require.NoError(t, os.Truncate(path, 4<<30))
	requireRefusal(t, r, `default\.yaml.*limit of 1 MiB`, "validate")
	requireRefusal(t, r, `default\.yaml.*limit of 1 MiB`, "autopilot", "--once", "--state", t.TempDir())
}

func TestLimitOnRepos(t *testing.T) {
	t.Parallel()
	r, hub := confine(rig.New(t), cpuToWork), fakehub.New(fakehub.Options{})
	url, err := hub.Listen("")
	require.NoError(t, err)
	defer hub.Close()
	var repos []string
	for n := range 30_000 {
		repos = append(repos, fmt.Sprintf("{name: acme/repo-%d}", n))
	}
	for n := range 500 {
		repo, err := hub.AddRepo(domain.Repo(fmt.Sprint("acme/repo-", n)), nil)
		require.NoError(t, err)
		repo.OpenIssue(fakehub.Stranger, "Needs GPUs", "behave=t3")
	}
	r.Set("forge.api_url", url, "repos", "["+strings.Join(repos[:500], ",")+"]")
	r.Run("autopilot", "--once")
	require.Equal(t, []reconcile.Waiting{{Reason: reconcile.WaitT3, Count: 500}}, rig.Query[plan](r, "plan").Waiting)

	for _, n := range []int{501, len(repos)} {
		r.Set("repos", "["+strings.Join(repos[:n], ",")+"]")
		requireRefusal(t, r, `default\.yaml.*repos.*500`, "validate")
	}
}

func TestLimitsOnPacksAndPatches(t *testing.T) {
	t.Parallel()
	const noise = `base64 /dev/urandom | head -c %d > `
	many := func(files, size int) string {
		return fmt.Sprintf(`mkdir "$CRUCIBLE_OUT/files/data"; cd "$CRUCIBLE_OUT/files/data"; `+noise+`/tmp/all; split -a 5 -b %d /tmp/all`, files*size, size)
	}
	for name, c := range map[string]struct {
		turn    domain.TurnKind
		more    string // what its agent does besides
		refusal string
	}{
		// The script's own pack has three files.
		"a pack just under both": {domain.TurnScope, many(domain.MaxPackFiles-3, (domain.MaxPackBytes-2000)/(domain.MaxPackFiles-3)), ""},
		"a pack of 20,000 files": {domain.TurnScope, many(20_000, 1), "200 files"},
		"a pack of 4 GiB":        {domain.TurnScope, `truncate -s 4G "$CRUCIBLE_OUT/files/large"`, "files/large.*5 MiB"},
		"a patch just under":     {domain.TurnRun, fmt.Sprintf(noise+"large", domain.MaxPatchBytes*98/100), ""},
		"a patch of 200 MiB":     {domain.TurnRun, "yes 'a line of text, much like the one before it' | head -c 200M > large", "10 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := confine(rig.New(t), cpuToWork)
			r.Set("caps.run_iterations", "1")
			r.Script.Amend(func(call fakemodel.Request, reply *fakemodel.Reply) {
				if kind, _, isAgent := demo.Caller(call); isAgent && kind == c.turn {
					reply.Text += c.more
				}
			})
			r.File(1)
			r.Run("autopilot", "--once")
			r.Approve()
			r.Run("autopilot", "--once")
			is := r.Record().Issues[0]
			if c.refusal == "" {
				require.Equal(t, reconcile.PROpen, is.Status, r.Run("events"))
				r.RequireBlameless()
				return
			}
			require.Equal(t, reconcile.Parked, is.Status, r.Run("events"))
			require.Regexp(t, c.refusal, is.Park.Detail)
			require.Equal(t, 1, r.Script.Asked(c.turn), "a refusal is not paid for again")
		})
	}
}

func TestALongIssueIsShortenedAndNeverRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ body, comments, each int }{
		"256 KiB and 300 comments":  {256 << 10, 300, 2 << 10},
		"1 MiB and 1,000 of 64 KiB": {1 << 20, 1000, 64 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := confine(rig.New(t), cpuToWork)
			prose := func(size int) string { return strings.Repeat("It still fails.\n", size/16) }
			issue := r.Repo.OpenIssue(fakehub.Stranger, "add subtracts", "Its first words. "+prose(c.body))
			for n := 1; n <= c.comments; n++ {
				issue.Comment(fakehub.Stranger, fmt.Sprintf("Comment %d. %s", n, prose(c.each)))
			}
			r.Run("autopilot", "--once")
			r.Approve()
			r.Run("autopilot", "--once")
			require.Equal(t, 1, r.Record().Count(reconcile.PROpen), r.Run("events"))
			r.RequireBlameless()
			for _, call := range r.Model.Calls() {
				require.Less(t, len(call.User), 200<<10)
				require.True(t, strings.Contains(call.User, "Its first words."), "the start is kept")
				require.True(t, strings.Contains(call.User, fmt.Sprintf("Comment %d.", c.comments)), "the last comment is kept")
			}
		})
	}
}
