//go:build e2e && cluster

package cluster

import (
	"bufio"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
)

func TestAnIssueBecomesADraftPullRequest(t *testing.T) {
	t.Parallel()
	l := deploy(t, "default", "runner.resources", "", "repos.0.image", toolchainImage, "repos.0.setup_secrets", "[REGISTRY_TOKEN]",
		"repos.0.setup", `'echo "signing in with $REGISTRY_TOKEN"; printf %s "$REGISTRY_TOKEN" | sha256sum >"$HOME/dependency"'`,
		"repos.0.test", `'grep -q `+string(domain.DigestOf([]byte(registryToken)))+` "$HOME/dependency" && test -z "$REGISTRY_TOKEN" && widgetc tests/run.sh'`)
	l.gate(domain.TurnRun)
	key := l.open("add 2 3 gives -1.")
	l.await(key, reconcile.AwaitingApproval)
	require.Zero(t, l.Script.Asked(domain.TurnRun))
	require.Contains(t, ask[view.Log](l, "logs", key.String(), "--turn", "scope").Text, "signing in with ")

	l.override("approve", key.String())
	job := l.atGate(key)
	require.Contains(t, l.laptop.Run("ps", "--server", l.server), "working")
	require.Equal(t, map[domain.TurnKind]int{domain.TurnRun: 1}, ask[view.Summary](l, "status").Turns)
	require.Positive(t, ask[view.Prospect](l, "plan").Budget.Reserved)
	requireQueriesNeedTheToken(t, l, key)
	environ := l.Kubectl("exec", job, "-c", "turn", "--", "sh", "-c", "env; test ! -e /var/run/secrets && ! command -v crucible")
	requireNoSecret(t, "the agent's container", environ)

	follow := l.laptop.Command(t.Context(), "logs", key.String(), "--follow", "--server", l.server)
	pipe, err := follow.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follow.Start())
	log := bufio.NewReader(pipe)
	for line := ""; !strings.Contains(line, "waiting at the gate"); {
		line, err = log.ReadString('\n')
		require.NoError(t, err)
	}
	l.release(job)
	rest, err := io.ReadAll(log)
	require.NoError(t, err)
	require.NoError(t, follow.Wait())
	require.Contains(t, string(rest), "through the gate")

	require.True(t, turnsOf(l.await(key, reconcile.PROpen), domain.TurnVerify)[0].Result.Proof.Tested)
	requireOneFix(t, l, key)
	require.Equal(t, l.Model.Bill(), l.spent())
	l.requireNoFailure()
	l.awaitNoJobs()
	requireConfinedJobs(t, l)
	requireNoSecret(t, "the controller's log", l.Kubectl("logs", l.controllerPod()))
	require.NoError(t, filepath.WalkDir(l.volume, func(path string, entry fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(path); err == nil && entry.Type().IsRegular() { // the controller works on, so files come and go
			requireNoSecret(t, path, string(data))
		}
		return nil
	}))
}

func requireOneFix(t *testing.T, l *loop, key domain.Key) {
	t.Helper()
	require.Len(t, rig.Pulls(l.Repo, rig.Pack, key.Number), 1)
	fixes := rig.Pulls(l.Repo, rig.Fix, key.Number)
	require.Len(t, fixes, 1)
	require.True(t, fixes[0].Draft)
	fixed, err := l.Repo.File(fixes[0].Branch, "lib.sh")
	require.NoError(t, err)
	require.Contains(t, fixed, "$1 + $2")
}

func requireQueriesNeedTheToken(t *testing.T, l *loop, key domain.Key) {
	for _, query := range [][]string{{"ps"}, {"logs", key.String(), "--follow"}, {"plan"}, {"status"}} {
		for _, token := range []string{"", "made-up-and-wrong"} {
			cmd := l.laptop.Command(t.Context(), append(query, "--server", l.server)...)
			cmd.Env = testenv.Environ(t, "CRUCIBLE_SERVER_TOKEN="+token)
			out, err := cmd.CombinedOutput()
			require.Error(t, err, query)
			require.Contains(t, string(out), "the token is missing or wrong")
		}
	}
}

func requireNoSecret(t *testing.T, where, text string) {
	t.Helper()
	for _, secret := range []string{fakehub.Token, rig.ModelKey, serverToken, registryToken} {
		require.False(t, strings.Contains(text, secret), "%s is in %s", secret, where)
	}
}

// requireConfinedJobs checks what a profile's defaults give every Job. That they ran shows that they pass Pod Security.
func requireConfinedJobs(t *testing.T, l *loop) {
	require.Equal(t, "restricted", l.get("namespace/"+l.Name, `{.metadata.labels.pod-security\.kubernetes\.io/enforce}`))
	var stages []string
	for _, job := range l.created.all() {
		stages = append(stages, string(domain.TurnName(job.Name).Kind())+" "+job.Labels[workload.RoleLabel])
		spec := job.Spec.Template.Spec
		require.Equal(t, []string{firstImage, toolchainImage}, []string{spec.InitContainers[0].Image, spec.Containers[0].Image}, job.Name)
		require.False(t, *spec.AutomountServiceAccountToken)
		require.Positive(t, *job.Spec.ActiveDeadlineSeconds)
		resources := spec.Containers[0].Resources
		require.False(t, resources.Limits.Memory().IsZero() || resources.Limits.StorageEphemeral().IsZero(), "%s: %v", job.Name, resources.Limits)
		require.False(t, resources.Requests.StorageEphemeral().IsZero(), "a limit with no request would reserve the whole limit")
		text, err := json.Marshal(job)
		require.NoError(t, err)
		requireNoSecret(t, job.Name, string(text))
		require.NotRegexp(t, `"secret(Ref|KeyRef|Name)"`, string(text))
	}
	require.Equal(t, []string{"ground agent", "scope setup", "scope judge", "scope agent", "selftest judge", "run agent", "verify judge"}, slices.Compact(stages))
}

func TestTurnsWaitForAConfinedNetworkAndEndWhenTold(t *testing.T) {
	t.Parallel()
	l := deploy(t, "Team_A", "runner.accept_open_network", "false")
	l.gate(domain.TurnGround)
	key := l.open("add 2 3 gives -1.")
	l.Until("the probe's verdict", func() bool {
		return strings.Contains(l.laptop.Run("status", "--json", "--server", l.server), "does not enforce NetworkPolicy "+workload.Name(l.profile)+"-turns")
	})
	require.Zero(t, l.Script.Asked(domain.TurnGround))

	l.push("runner.accept_open_network", "true")
	first := l.atGate(key)
	l.Kubectl("delete", first, "--wait=false")
	l.Until("the turn to give up its slot", func() bool {
		return !slices.ContainsFunc(ask[[]view.LiveTurn](l, "ps"), func(turn view.LiveTurn) bool { return strings.Contains(first, string(turn.Name)) })
	})
	require.Contains(t, l.laptop.Run("events", "--json", "--server", l.server), "crucible stop")

	require.NotEqual(t, first, l.atGate(key))
	l.override("stop", key.String())
	require.Equal(t, reconcile.Human, *l.await(key, reconcile.Parked).ParkedBy)
	l.awaitNoJobs()
	l.Until("the reservation to be released", func() bool { return ask[view.Summary](l, "status").Budget.Reserved == 0 })
	l.requireNoFailure()
}
