package mirror

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func newHub(t *testing.T) (*fakehub.Hub, *fakehub.Repo) {
	hub := fakehub.New(fakehub.Options{Dir: t.TempDir()})
	_, err := hub.Listen("")
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	upstream, err := hub.AddRepo(repo, fakehub.Files{"a.txt": "one\n"})
	require.NoError(t, err)
	return hub, upstream
}

func mirrorOf(t *testing.T, url, token string, env ...string) *Mirror {
	return New(t.TempDir(), oneRemote{URL: url, DefaultBranch: "main", Token: domain.Secret(token)}, testenv.Env(t, env...))
}

func obstacleOf(err error) domain.Obstacle {
	var wait *domain.WaitError
	if errors.As(err, &wait) {
		return wait.Obstacle
	}
	return ""
}

func TestTheTokenIsInNoArgumentOrFile(t *testing.T) {
	_, upstream := newHub(t)
	upstream.SetPrivate(true)
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "git"), fmt.Appendf(nil, "#!/bin/sh\necho \"$@\" $OTHER_SECRET >>'%s/calls'\nexec '%s' \"$@\"\n", bin, git), 0o755))
	t.Setenv("OTHER_SECRET", fakehub.Token)
	m := mirrorOf(t, upstream.CloneURL(), fakehub.Token, "PATH="+bin, "OTHER_SECRET="+fakehub.Token)

	head, err := m.Head(t.Context(), repo)
	require.NoError(t, err)
	require.NoError(t, m.Push(t.Context(), repo, Update{To: repo, Branch: "new", New: head}))
	require.NoError(t, m.Checkout(t.Context(), repo, head, filepath.Join(m.dir, "work")))
	require.FileExists(t, filepath.Join(bin, "calls"))
	for _, dir := range []string{bin, m.dir} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			require.NotContains(t, string(data), fakehub.Token)
			require.NotContains(t, string(data), base64.StdEncoding.EncodeToString([]byte("x-access-token:"+fakehub.Token)))
			return err
		}))
	}
}

func TestTheTokenIsInNoErrorAndFollowsNoRedirect(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		http.Error(w, "sent "+token+" as "+r.Header.Get("Authorization"), http.StatusInternalServerError)
	}))
	defer echo.Close()
	_, err := mirrorOf(t, echo.URL+"/r.git", "made-up").Head(t.Context(), repo)
	require.ErrorContains(t, err, "sent [secret] as Basic [secret]")

	redirect := httptest.NewServer(http.RedirectHandler(echo.URL+"/r.git/info/refs?service=git-upload-pack", http.StatusFound))
	defer redirect.Close()
	_, err = mirrorOf(t, redirect.URL+"/r.git", "made-up").Head(t.Context(), repo)
	require.ErrorContains(t, err, "302")
}

func TestObstaclesAreWaits(t *testing.T) {
	hub, upstream := newHub(t)
	m := mirrorOf(t, upstream.CloneURL(), fakehub.Token)
	head, err := m.Head(t.Context(), repo)
	require.NoError(t, err)
	for status, want := range map[int]domain.Obstacle{401: domain.BadCredential, 429: domain.RateLimited, 502: domain.Outage} {
		hub.Inject(fakehub.Fault{Status: status, Times: fakehub.Always})
		_, err := m.Head(t.Context(), repo)
		require.Equal(t, want, obstacleOf(err), err)
		err = m.Push(t.Context(), repo, Update{To: repo, Branch: "new", New: head})
		require.Equal(t, want, obstacleOf(err), err)
		hub.Heal()
	}
	_, err = m.Fetch(t.Context(), repo, repo, "missing")
	require.ErrorIs(t, err, domain.ErrNotFound)
	require.Empty(t, obstacleOf(err))

	hub.Close()
	_, err = m.Head(t.Context(), repo)
	require.Equal(t, domain.Outage, obstacleOf(err), err)

	_, err = mirrorOf(t, upstream.CloneURL(), "", "PATH=").Head(t.Context(), repo)
	require.ErrorContains(t, err, "install git")
}

func TestPushComparesAndSwaps(t *testing.T) {
	hub, upstream := newHub(t)
	m := mirrorOf(t, upstream.CloneURL(), fakehub.Token)
	base, err := m.Head(t.Context(), repo)
	require.NoError(t, err)
	next, err := m.Apply(t.Context(), repo, base, []byte(editA), nil)
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, m.Push(t.Context(), repo, Update{To: repo, Branch: "ours", New: base}))
	}
	require.ErrorIs(t, m.Push(t.Context(), repo, Update{To: repo, Branch: "ours", New: next.Commit}), domain.ErrMoved)

	var theirs domain.Commit
	hub.Inject(fakehub.Fault{Method: http.MethodPost, Path: "git-receive-pack", Before: func() {
		theirs, _ = upstream.Commit(fakehub.Change{Branch: "ours"})
	}})
	require.ErrorIs(t, m.Push(t.Context(), repo, Update{To: repo, Branch: "ours", Old: base, New: next.Commit}), domain.ErrMoved)
	require.Equal(t, theirs, upstream.Branches()["ours"])
}

func TestARefusedPushSaysWhatToDo(t *testing.T) {
	hub, upstream := newHub(t)
	m := mirrorOf(t, upstream.CloneURL(), hub.TokenFor(fakehub.Stranger))
	head, err := m.Head(t.Context(), repo)
	require.NoError(t, err)
	err = m.Push(t.Context(), repo, Update{To: repo, Branch: "new", New: head})
	require.ErrorContains(t, err, "write access")
	require.Empty(t, obstacleOf(err))

	f := newFixture(t)
	f.commit()
	f.git("config", "receive.hideRefs", "refs/heads/guarded")
	err = f.Push(t.Context(), repo, Update{To: repo, Branch: "guarded", New: f.head()})
	require.ErrorContains(t, err, "protection and rules")
	require.Empty(t, obstacleOf(err))
}
