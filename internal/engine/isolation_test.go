//go:build e2e

package engine_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/projects"
)

func TestAnAgentAndAJudgeFindNoSecretAndNoPort(t *testing.T) {
	r := sandboxedRig(t, adder, "PATH=/usr/local/bin:/usr/bin:/bin", "GITHUB_TOKEN=marker-forge", "PROVIDER_KEY=marker-provider", "REGISTRY=marker-setup")
	r.commit(files{"control": "marker-visible\n", "survey.sh": projects.Survey})
	writeFiles(t, r.env("HOME"), files{".netrc": "marker-home", ".gitconfig": "[user]\nname = marker-git\n"})
	writeFiles(t, r.state, files{"outer.sqlite": "marker-state"})
	writeFiles(t, t.TempDir(), files{"file": "marker-tmp"})
	neighbour := exec.Command("sh", "-c", "read line", "marker-argument")
	neighbour.Env = testenv.Environ(t, "KEY=marker-process")
	stdin, err := neighbour.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, neighbour.Start())
	defer func() { stdin.Close(); _ = neighbour.Wait() }()

	var reached atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		reached.Add(1)
		http.NotFound(w, call)
	}))
	defer service.Close()
	dial := fmt.Sprintf("git ls-remote %s; ", service.URL)
	// Setup shows that the port would answer.
	r.repo.SetupSecrets, r.repo.Setup = []domain.EnvName{"REGISTRY"}, dial+`echo "$REGISTRY" > ~/.npmrc`

	p := adderPack(r)
	run := r.attempts(p, dial+"sh survey.sh; "+fix)
	patch := r.done(run).Patch
	p.Judge.Run = dial + "sh survey.sh; " + p.Judge.Run
	verify := r.verification(p, patch)
	r.done(verify)

	require.EqualValues(t, 1, reached.Load())
	require.NotContains(t, r.log(verify), "API_KEY=")
	for _, log := range []string{r.log(run), r.log(verify)} {
		require.Contains(t, log, "marker-visible")
		require.NotRegexp(t, `marker-[a-z]`, strings.ReplaceAll(log, "marker-visible", ""))
		require.NotRegexp(t, `token in arguments|/etc/(shadow|ssh|gitconfig|npmrc|pip.conf|machine-id)\n`, log)
		for _, want := range []string{
			"process /run/crucible/crucible turn", "Uid:\t1000\t", "CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1",
			" /proc/sys proc ro,", "/etc/passwd\n",
		} {
			require.Contains(t, log, want)
		}
	}
}

func TestNoChildOutlivesItsAttempt(t *testing.T) {
	r := sandboxedRig(t, adder, "PATH=/usr/local/bin:/usr/bin:/bin")
	r.done(r.attempts(adderPack(r),
		"exec 9> ~/lock; flock 9; setsid sh -c 'setsid sleep 3600 & sleep 3600' &",
		"flock --nonblock ~/lock true && "+fix))
}
