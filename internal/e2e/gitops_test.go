//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/reconcile"
)

// configStatus is the part of the contract of `status --json` that concerns the config repo.
type configStatus struct {
	Config struct {
		Revision domain.Revision `json:"revision"`
		Error    string          `json:"error"`
	} `json:"config"`
	Budget reconcile.Budget `json:"budget"`
}

func awaitBudget(r *rig.Rig, dollars int) {
	r.TB.Helper()
	rig.Await(r.TB, fmt.Sprint("a budget of ", dollars), func() bool {
		status := rig.Query[configStatus](r, "status")
		return status.Budget.Daily == domain.Money(dollars)*domain.Dollar && status.Config.Error == ""
	})
}

func awaitConfigError(r *rig.Rig, part string) configStatus {
	r.TB.Helper()
	rig.Await(r.TB, part, func() bool { return strings.Contains(rig.Query[configStatus](r, "status").Config.Error, part) })
	return rig.Query[configStatus](r, "status")
}

// countFetches stands before a git host, and counts the times that it is asked for its refs.
func countFetches(t *testing.T, host string) (proxyURL string, fetches *atomic.Int64) {
	target, err := url.Parse(host)
	require.NoError(t, err)
	fetches, proxy := &atomic.Int64{}, httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("service") == "git-upload-pack" {
			fetches.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, fetches
}

func TestPushesToGiteaSteerTheDaemon(t *testing.T) {
	t.Parallel()
	r, gitea := rig.New(t), testenv.StartGitea(t)
	repoURL, pushURL := gitea.CreateRepo("config")
	proxyURL, fetches := countFetches(t, gitea.URL)
	git := func(args ...string) string { return testenv.Git(t, r.Dir, args...) }
	awaitPasses := func(n int64) {
		until := fetches.Load() + n
		rig.Await(t, "idle passes", func() bool { return fetches.Load() >= until })
	}
	push := func(pathsAndValues ...string) {
		git("pull", "-q", "--ff-only", pushURL, "main")
		r.Set(pathsAndValues...)
		git("commit", "-qam", "Change the profile")
		git("push", "-q", pushURL, "main")
	}
	renders := func() int {
		git("fetch", "-q", pushURL, "main")
		return len(strings.Fields(git("log", "--format=%h", "FETCH_HEAD", "--", "rendered")))
	}
	r.Set("deploy", `{namespace: crucible, image: "registry.example/crucible:1", config_url: "https://git.example/config.git"}`)
	r.CommitConfig()
	git("push", "-q", pushURL, "HEAD:refs/heads/main")
	r.Environ = append(r.Environ, "CRUCIBLE_CONFIG="+strings.Replace(repoURL, gitea.URL, proxyURL, 1), "CRUCIBLE_CONFIG_TOKEN="+gitea.Token, "CRUCIBLE_STATE="+t.TempDir())
	daemon := r.Start()
	rig.Await(t, "the first manifests", func() bool { return renders() == 1 })

	// The pass that was under way at the push may have missed it; the one after is over when a third begins.
	push("caps.daily_usd", "30")
	awaitPasses(3)
	require.Equal(t, 30*domain.Dollar, rig.Query[configStatus](r, "status").Budget.Daily)
	require.Equal(t, 1, renders(), "a budget is not in the manifests")

	push("deploy.image", "registry.example/crucible:2")
	rig.Await(t, "the new manifests", func() bool { return renders() == 2 })
	awaitPasses(100)
	require.Equal(t, 2, renders())
	git("pull", "-q", "--ff-only", pushURL, "main")
	kustomize := exec.Command(testenv.Tool(t, "bin/kustomize"), "build", filepath.Join(r.Dir, "rendered", "default"))
	kustomize.Env = testenv.Environ(t)
	built, err := kustomize.CombinedOutput()
	require.NoError(t, err, "%s", built)
	require.Contains(t, string(built), "image: registry.example/crucible:2")
	again := t.TempDir()
	r.Run("deploy", "render", "--controller", "--out", again)
	git("diff", "--no-index", "--exit-code", again, "rendered/default")

	push("caps.daily_usd", "0")
	awaitBudget(r, 0)
	r.Repo.OpenIssue(fakehub.Stranger, "add subtracts", "behave=t3")
	rig.Await(t, "the issue", func() bool { return strings.Contains(summary(r), "waiting: 1 for daily_usd") })
	require.Zero(t, r.Model.Count())

	git("reset", "-q", "--hard", "HEAD~")
	git("push", "-q", "--force", pushURL, "HEAD:main")
	awaitBudget(r, 30)
	rig.Await(t, "its rank", func() bool { return r.Model.Count() == 1 })

	// An invalid revision leaves the last good one, across a restart and with the host down.
	good := rig.Query[configStatus](r, "status").Config.Revision
	push("caps.daily_usd", "-1")
	require.Equal(t, good, awaitConfigError(r, "daily_usd").Config.Revision)
	daemon.Stop()
	gitea.Stop()
	r.Repo.OpenIssue(fakehub.Stranger, "add subtracts", "behave=t3")
	r.Run("autopilot", "--once")
	status := rig.Query[configStatus](r, "status")
	require.Equal(t, []any{good, 30 * domain.Dollar, 2}, []any{status.Config.Revision, status.Budget.Daily, r.Model.Count()})
	require.NotEmpty(t, status.Config.Error)
	require.NotContains(t, daemon.Log()+r.Run("events"), gitea.Token)

	gitea.Start()
	out, err := r.Command(t.Context(), "autopilot", "--state", t.TempDir()).CombinedOutput()
	require.Error(t, err, "with no good revision yet, the daemon exits")
	require.Contains(t, string(out), "profiles/default.yaml:")
}

func TestAConfigRepoOnGitHubGetsCommitStatuses(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	profile, err := os.ReadFile(filepath.Join(r.Dir, "profiles", "default.yaml"))
	require.NoError(t, err)
	config, err := r.Hub.AddRepo("acme/config", fakehub.Files{"profiles/default.yaml": string(profile)})
	require.NoError(t, err)
	r.Start("--config", config.CloneURL(), "--state", t.TempDir())
	for text, want := range map[string]string{string(profile) + "allow_t3: true\n": "success", string(profile) + "alow_t3: true\n": "failure"} {
		commit, err := config.Commit(fakehub.Change{Files: fakehub.Files{"profiles/default.yaml": text}})
		require.NoError(t, err)
		rig.Await(t, "a status", func() bool { return len(config.Statuses(commit)) > 0 })
		require.Equal(t, want, config.Statuses(commit)[0].State)
	}
}

// With an hour between polls, only the watcher can have seen these.
func TestAFolderIsWatched(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Set("cadence.config", "1h")
	daemon := r.Start()
	rig.Await(t, "the start", func() bool { return strings.Contains(daemon.Log(), "started") })
	for dollars := 11; dollars <= 13; dollars++ {
		r.Set("caps.daily_usd", fmt.Sprint(dollars))
		awaitBudget(r, dollars)
	}
	daemon.Stop()

	profile, err := os.ReadFile(filepath.Join(r.Dir, "profiles", "default.yaml"))
	require.NoError(t, err)
	mount := filepath.Join(t.TempDir(), "profiles")
	swap := func(dollars int) {
		version := fmt.Sprint("..", dollars)
		require.NoError(t, os.MkdirAll(filepath.Join(mount, version), 0o750))
		text := bytes.Replace(profile, []byte("daily_usd: 13"), fmt.Append(nil, "daily_usd: ", dollars), 1)
		require.NoError(t, os.WriteFile(filepath.Join(mount, version, "default.yaml"), text, 0o600))
		require.NoError(t, os.Symlink(version, filepath.Join(mount, "..data_tmp")))
		require.NoError(t, os.Rename(filepath.Join(mount, "..data_tmp"), filepath.Join(mount, "..data")))
		require.NoError(t, os.RemoveAll(filepath.Join(mount, fmt.Sprint("..", dollars-1))))
	}
	swap(20)
	require.NoError(t, os.Symlink("..data/default.yaml", filepath.Join(mount, "default.yaml")))
	r.Start("--config", filepath.Dir(mount), "--state", r.StateDir())
	awaitBudget(r, 20)
	for dollars := 21; dollars <= 23; dollars++ {
		swap(dollars)
		awaitBudget(r, dollars)
	}
}
