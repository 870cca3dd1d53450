package gitstate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
)

// host is git's own HTTP server, with a hook that runs once before a chosen request.
type host struct {
	url      string
	person   clone
	requests atomic.Int32
	before   atomic.Pointer[func(*http.Request) bool]
}

func newHost(t *testing.T) *host {
	h, root := &host{person: newClone(t)}, t.TempDir()
	testenv.Git(t, root, "init", "--bare", "config.git")
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: git, Stderr: io.Discard, Args: []string{"http-backend"}, Env: testenv.Environ(t, "GIT_PROJECT_ROOT="+root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=maintainer")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		if hook := h.before.Load(); hook != nil && (*hook)(r) {
			h.before.Store(nil)
		}
		r.TransferEncoding = nil // CGI has no chunks, and git reads to the end
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL + "/config.git"
	h.person.git("remote", "add", "origin", root+"/config.git")
	return h
}

// duringPush acts just before the push's first request (GET) or its last (POST).
func (h *host) duringPush(method string, act func()) {
	h.before.Store(new(func(r *http.Request) bool {
		now := r.Method == method && strings.Contains(r.URL.String(), "git-receive-pack")
		if now {
			act()
		}
		return now
	}))
}

func TestARemote(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	followRemote(t, h.person, func() *Source { return open(t, h.url) })
}

// followRemote is the everyday workflow, on an empty repository.
func followRemote(t *testing.T, person clone, start func() *Source) {
	s := start()
	_, err := s.Current(t.Context())
	require.ErrorContains(t, err, "has no commit")

	first := person.push(profilePath, budget(50))
	cfg := inForce(t, s, 50)
	require.Equal(t, first, cfg.Revision)
	for i := range 5 { // more commits of ours than the first fetch is deep
		require.NotEmpty(t, commitBack(t, s, cfg, fmt.Sprint(i)))
	}
	require.Equal(t, cfg, inForce(t, s, 50))
	preview, err := start().Preview(t.Context())
	require.NoError(t, err)
	require.Equal(t, cfg, preview)

	person.pull()
	second := person.push(profilePath, budget(0))
	require.Empty(t, commitBack(t, s, cfg, "stale"))
	cfg = inForce(t, s, 0)
	require.Equal(t, second, cfg.Revision)
	require.Empty(t, commitBack(t, s, cfg, "4"))

	require.Equal(t, person.push(profilePath, budget(-1)), rejected(t, s, "profiles/default.yaml:6: caps.daily_usd"))
	require.Empty(t, commitBack(t, s, cfg, "stale"))

	person.git("reset", "--hard", string(first))
	forced := person.commit(profilePath, budget(7))
	person.git("push", "--force", "origin", "HEAD")
	cfg = inForce(t, s, 7)
	require.Equal(t, forced, cfg.Revision)
	commit := commitBack(t, s, cfg, "4")
	person.pull()
	require.Equal(t, fmt.Sprint(commit, "\n", forced, "\n", first), person.git("rev-list", "HEAD"))
	person.git("fsck", "--strict")
}

func TestAnIdlePassIsOneRequest(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.person.push(profilePath, budget(1))
	s := open(t, h.url)
	inForce(t, s, 1)
	h.requests.Store(0)
	inForce(t, s, 1)
	require.EqualValues(t, 1, h.requests.Load())
}

func TestCommitBackNeverUndoesAPersonsPush(t *testing.T) {
	t.Parallel()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		h := newHost(t)
		first := h.person.push(profilePath, budget(1))
		s := open(t, h.url)
		cfg := inForce(t, s, 1)

		var theirs domain.Revision
		h.duringPush(method, func() { theirs = h.person.push("README.md", "hello") })
		commit := commitBack(t, s, cfg, "one")
		h.person.pull()
		require.Equal(t, fmt.Sprint(commit, "\n", theirs, "\n", first), h.person.git("rev-list", "HEAD"))

		h.duringPush(method, func() {
			h.person.git("reset", "--hard", string(first))
			h.person.git("push", "--force", "origin", "HEAD")
		})
		commit = commitBack(t, s, cfg, "two")
		h.person.pull()
		require.Equal(t, fmt.Sprint(commit, "\n", first), h.person.git("rev-list", "HEAD"), "dropped commits stay dropped")

		h.duringPush(method, func() { theirs = h.person.push(profilePath, budget(2)) })
		require.Empty(t, commitBack(t, s, cfg, "of the old profile"))
		h.person.pull()
		require.Equal(t, string(theirs), h.person.git("rev-parse", "HEAD"))
	}
}

const deployBranch = "deploy: {namespace: n, image: i, config_url: 'https://git.example/c', branch: manifests}\n"

func TestABranchASubFolderAndABranchForManifests(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.person.push(profilePath, budget(1))
	h.person.git("switch", "-c", "team/live")
	revision := h.person.push("ops/x/"+profilePath, budget(2)+deployBranch)
	s := open(t, h.url+"//ops/x?ref=team/live")
	require.Equal(t, h.url, s.URL())
	cfg := inForce(t, s, 2)

	one, two := commitBack(t, s, cfg, "one"), commitBack(t, s, cfg, "two")
	require.Empty(t, commitBack(t, s, cfg, "two"))
	h.person.git("fetch")
	require.Equal(t, fmt.Sprint(two, "\n", one), h.person.git("rev-list", "origin/team/live..origin/manifests"))
	require.Equal(t, string(revision), h.person.git("rev-parse", "origin/team/live"))
	require.Equal(t, "two", h.person.git("show", "origin/manifests:ops/x/rendered/default/deployment.yaml"))
	rendered, err := s.Rendered(t.Context())
	require.NoError(t, err)
	require.Equal(t, manifests("two"), rendered)

	h.person.git("merge", "origin/manifests")
	h.person.git("push", "origin", "HEAD")
	require.Equal(t, revision, inForce(t, s, 2).Revision)

	h.duringPush(http.MethodGet, func() { h.person.push("ops/x/"+profilePath, budget(3)+deployBranch) })
	require.Empty(t, commitBack(t, s, cfg, "of the old profile"))
	_, err = open(t, h.url+"?ref=absent").Current(t.Context())
	require.ErrorContains(t, err, "the branch absent")
}

func TestTheTokenIsSentAndNeverShown(t *testing.T) {
	t.Parallel()
	var sent atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		sent.Store(password)
		http.Error(w, "\x1b[2J bad token "+password+" in "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	for want, variable := range map[string]string{"own-token": "own-token\n", "forge-token": ""} {
		s, err := Open(Options{
			Location: server.URL + "/c.git", Profile: "default", Env: testenv.Env(t, tokenVar+"="+variable),
			Token: func(context.Context, string) (domain.Secret, error) { return "forge-token", nil },
		})
		require.NoError(t, err)
		_, err = s.Current(t.Context())
		require.Equal(t, want, sent.Load())
		require.ErrorContains(t, err, "\ufffd[2J bad token [secret] in Basic [secret]; check the URL")
		wait, ok := errors.AsType[*domain.WaitError](err)
		require.True(t, ok)
		require.Equal(t, domain.BadCredential, wait.Obstacle)
	}
}
