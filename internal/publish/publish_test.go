package publish

import (
	"net/http"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/pack"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
)

const widgets domain.Repo = "acme/widgets"

func edit(path, from, to string) []byte {
	return []byte("diff --git a/" + path + " b/" + path + "\n--- a/" + path + "\n+++ b/" + path + "\n@@ -1 +1 @@\n-" + from + "\n+" + to + "\n")
}

func sampleProfile() *domain.Profile {
	return &domain.Profile{
		Repos:  []domain.RepoProfile{{Name: widgets, CI: domain.CIHold, Test: "go test ./..."}},
		Commit: domain.Authorship{Name: "Crucible", Email: "crucible@example.com", SignOff: true},
	}
}

func sampleOffer(t testing.TB, name domain.TurnName, extra ...string) domain.Offer {
	folder := fstest.MapFS{
		"pack.yaml": {Data: []byte("goal: \"`Sum` returns the total of every element, the last one included.\"\n" +
			"judge: {kind: test, run: go test -v -run TestSumLast ., expect: '--- PASS: TestSumLast'}\nship: [last_test.go]\n")},
		"good.patch":         {Data: edit("sum.go", "broken", "control")},
		"files/last_test.go": {Data: []byte("frozen\n")},
		"files/helper.sh":    {Data: []byte{}, Mode: 0o755},
	}
	for _, path := range extra {
		folder["files/"+path] = &fstest.MapFile{Data: []byte("extra\n")}
	}
	read, err := pack.ReadFS(folder)
	require.NoError(t, err)
	return domain.Offer{
		Key: domain.Key{Repo: widgets, Number: 1}, Name: name, At: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Pack: read,
		Text: domain.IssueText{Title: "Sum drops the last element", Body: "Fixes #1 <b>", Comments: []domain.Comment{{Author: "stranger", Body: "Me too."}}},
		Proof: domain.Proof{
			Base:   "0123456789012345678901234567890123456789",
			Before: domain.Reading{Runs: 3, Output: "=== RUN   TestSumLast\n    last_test.go:9: Sum(1, 2, 3) = 3, want 6\n--- FAIL: TestSumLast (0.00s)\nFAIL\n"},
			After:  domain.Reading{Passed: true, Runs: 3, Output: "=== RUN   TestSumLast\n--- PASS: TestSumLast (0.00s)\nPASS\n"},
		},
		Terms: domain.Terms{Run: 10 * domain.Dollar, Rounds: 3, Ceiling: 40 * domain.Dollar},
	}
}

func sampleFix(o domain.Offer, base domain.Commit) domain.Proposal {
	proof := o.Proof
	proof.Tested = true
	return domain.Proposal{
		Offer: o, PackPull: domain.Pull{URL: "https://forge.example/acme/widgets/pull/2"}, Approver: "maintainer", At: o.At.Add(time.Hour),
		Base: base, Patch: edit("sum.go", "broken", "fixed"), Proof: proof, Spent: 137 * domain.Cent,
		Summary: "The loop in `Sum` stopped at `len(xs)-1`, so the last element was never added. It now ranges over the whole slice.\n\n- No caller relied on the old result.",
	}
}

// world is a forge with one repository and its issue 1, and a publisher for it.
type world struct {
	*Publisher
	t       *testing.T
	hub     *fakehub.Hub
	repo    *fakehub.Repo
	issue   *fakehub.Thread
	profile *domain.Profile
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, hub: fakehub.New(fakehub.Options{Dir: t.TempDir()}), profile: sampleProfile()}
	url, err := w.hub.Listen("")
	require.NoError(t, err)
	t.Cleanup(w.hub.Close)
	w.profile.Forge = domain.Forge{APIURL: url, TokenEnv: "TOKEN"}
	w.repo, err = w.hub.AddRepo(widgets, fakehub.Files{"sum.go": "broken\n", ".github/workflows/ci.yml": "on: push\n"})
	require.NoError(t, err)
	w.issue = w.repo.OpenIssue(fakehub.Stranger, "Sum drops the last element", "")
	w.restart()
	return w
}

// restart forgets everything, the mirror included.
func (w *world) restart() {
	env := testenv.Env(w.t, "TOKEN="+fakehub.Token)
	client, err := forge.New(w.profile.Forge, env, forge.Options{})
	require.NoError(w.t, err)
	w.Publisher = New(mirror.New(w.t.TempDir(), client, env), client)
}

func (w *world) offer(o domain.Offer) domain.Pull {
	pull, err := w.Offer(w.t.Context(), w.profile, o)
	require.NoError(w.t, err)
	return pull
}

func (w *world) fix() domain.Proposal {
	return sampleFix(sampleOffer(w.t, "scope-1-aa"), w.repo.Branches()["main"])
}

func (w *world) propose(fix domain.Proposal) domain.Pull {
	pull, err := w.Propose(w.t.Context(), w.profile, fix)
	require.NoError(w.t, err)
	return pull
}

// push is a person's commit.
func (w *world) push(branch domain.Branch, files fakehub.Files) domain.Commit {
	w.hub.Advance(time.Minute)
	head, err := w.repo.Commit(fakehub.Change{Branch: branch, Files: files})
	require.NoError(w.t, err)
	return head
}

func (w *world) git(args ...string) string {
	out, err := w.repo.Git(args...)
	require.NoError(w.t, err)
	return strings.TrimSpace(out)
}

// despiteFaults runs call with a fault at its first request, then at its second, and so on until
// it succeeds. The request takes effect, its reply is lost, and the forge is then down.
func (w *world) despiteFaults(call func() error) {
	for skip := 0; ; skip++ {
		w.hub.Inject(fakehub.Fault{Skip: skip, Lose: true})
		w.hub.Inject(fakehub.Fault{Skip: skip, Status: http.StatusBadGateway, Times: fakehub.Always})
		err := call()
		w.hub.Heal()
		if err == nil {
			require.Positive(w.t, skip)
			return
		}
		require.ErrorAs(w.t, err, new(*domain.WaitError))
	}
}

func TestALostReplyToOpeningMakesOnePullRequest(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	w.hub.Inject(fakehub.Fault{Method: http.MethodPost, Path: "/pulls", Lose: true, Before: func() {
		w.hub.Inject(fakehub.Fault{Status: http.StatusBadGateway, Times: fakehub.Always})
	}})
	_, err := w.Propose(t.Context(), w.profile, fix)
	require.Error(t, err)
	require.Len(t, w.repo.Pulls(), 1)

	w.hub.Heal()
	w.restart()
	w.hub.ResetCounts()
	require.Equal(t, w.repo.Pulls()[0].Head, w.propose(fix).Head)
	require.Zero(t, w.hub.Counts().Writes)
}

func TestNotifyEditsItsCommentAndCloses(t *testing.T) {
	w := newWorld(t)
	pull := w.offer(sampleOffer(t, "scope-1-aa"))
	notice := domain.Notice{ID: "void", Pull: pull.Key, Text: "First."}
	require.NoError(t, w.Notify(t.Context(), notice))
	require.Equal(t, domain.PullOpen, w.repo.Pulls()[0].Phase)

	notice.Text, notice.Quote, notice.Close = "Second.", "/crucible approve", true
	w.despiteFaults(func() error { return w.Notify(t.Context(), notice) })
	got := w.repo.Pulls()[0]
	require.Equal(t, domain.PullClosed, got.Phase)
	require.Len(t, got.Comments, 1)
	require.Equal(t, domain.Marker+"void -->\nSecond.\n\n> /\u200bcrucible approve", got.Comments[0].Body)
}
