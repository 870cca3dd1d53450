package forge

import (
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

const (
	widgets domain.Repo = "acme/widgets"
	// hubURL is never dialled: the hub answers in this process.
	hubURL = "http://127.0.0.1:1"
)

// world is a hub with one repository, a client, and what a controller would have stored of its polls.
type world struct {
	*testing.T
	hub    *fakehub.Hub
	repo   *fakehub.Repo
	client *Client

	cursor domain.PollCursor
	issues map[int]domain.Listing
	claims map[int][]int
}

// play runs a story on a fake clock.
func play(t *testing.T, opts fakehub.Options, story func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, hub: fakehub.New(opts), issues: map[int]domain.Listing{}, claims: map[int][]int{}}
		w.repo = must(w.hub.AddRepo(widgets, fakehub.Files{"README.md": "Widgets\n"}))
		w.restart()
		story(w)
	})
}

// everyHub plays a story against each way that GitHub may page and read `since`.
func everyHub(t *testing.T, story func(w *world)) {
	for name, opts := range map[string]fakehub.Options{"cursors": {}, "exclusive since": {ExclusiveSince: true}, "numbered pages": {OffsetPages: true}} {
		t.Run(name, func(t *testing.T) { play(t, opts, story) })
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func envOf(value string) domain.Env {
	return func(name string) string { return map[string]string{"CREDENTIAL": value}[name] }
}

func tokenClient(apiURL, token string, transport http.RoundTripper) *Client {
	return must(New(domain.Forge{APIURL: apiURL, TokenEnv: "CREDENTIAL"}, envOf(token), Options{transport}))
}

var appConfig = domain.Forge{APIURL: hubURL, App: &domain.ForgeApp{ID: fakehub.AppID, InstallationID: fakehub.InstallationID, KeyEnv: "CREDENTIAL"}}

func (w *world) restart() { w.client = tokenClient(hubURL, fakehub.Token, w.hub) }

func (w *world) becomeApp() {
	w.client = must(New(appConfig, envOf(must(w.hub.AppKey())), Options{w.hub}))
}

// tryPoll stores each page, and checks that only the last one has a cursor.
func (w *world) tryPoll(sweep bool) (pages int, err error) {
	ended := false
	err = w.client.Poll(w.Context(), widgets, w.cursor, sweep, func(p domain.Page) error {
		require.False(w, ended, "a page came after the cursor")
		pages++
		for _, issue := range p.Issues {
			require.Equal(w, widgets, issue.Key.Repo)
			w.issues[issue.Key.Number] = issue
		}
		for _, claim := range p.Claims {
			w.claims[claim.Pull] = claim.Issues
		}
		if ended = p.Cursor != nil; ended {
			w.cursor = domain.PollCursor{}
			return json.Unmarshal(must(json.Marshal(p.Cursor)), &w.cursor)
		}
		return nil
	})
	require.Equal(w, err == nil && pages > 0, ended, "a poll with pages ends with a cursor, and a failed one does not")
	return pages, err
}

func (w *world) poll() {
	w.Helper()
	_, err := w.tryPoll(false)
	require.NoError(w, err)
}

// cost is the requests that do makes.
func (w *world) cost(do func()) fakehub.Counts {
	w.hub.ResetCounts()
	do()
	return w.hub.Counts()
}

var oneFreeRequest = fakehub.Counts{Requests: 1, Conditional: 1}

func (w *world) requireIdle() {
	w.Helper()
	require.Equal(w, oneFreeRequest, w.cost(func() { require.Zero(w, must(w.tryPoll(false))) }))
}

func (w *world) thread(number int) *fakehub.Thread {
	return w.hub.Thread(domain.Key{Repo: widgets, Number: number})
}

func (w *world) newPull(branch domain.Branch) NewPull {
	must(w.repo.Commit(fakehub.Change{Branch: branch}))
	return NewPull{Repo: widgets, From: widgets, Branch: branch, Base: fakehub.DefaultBranch, Title: "Mend it", Body: domain.Marker + "fix -->"}
}

func (w *world) openPull() (domain.Key, *fakehub.Thread) {
	key := must(w.client.OpenPull(w.Context(), w.newPull("crucible/fix"))).Key
	return key, w.hub.Thread(key)
}

func requireWait(t require.TestingT, err error, obstacle domain.Obstacle) (after time.Duration) {
	var wait *domain.WaitError
	require.ErrorAs(t, err, &wait)
	require.Equal(t, obstacle, wait.Obstacle, "%v", err)
	return wait.After
}

// transport answers with a function.
type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// alteration changes a reply.
type alteration func(*http.Response)

// altered is the hub with its replies changed.
func (w *world) altered(change alteration) transport {
	return func(r *http.Request) (*http.Response, error) {
		resp, err := w.hub.RoundTrip(r)
		if err == nil {
			change(resp)
		}
		return resp, err
	}
}
