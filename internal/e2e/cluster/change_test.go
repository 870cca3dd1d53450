//go:build e2e && cluster

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
)

// stale is an issue that takes one Job, and parks.
const stale = "behave=stale"

func TestOnlyASyncedDeploySectionRestartsTheController(t *testing.T) {
	t.Parallel()
	l := deploy(t, "default")
	old := l.controllerPod()
	const identity = "{.metadata.uid} {.status.containerStatuses[0].containerID}"
	before := l.get("pod/"+old, identity)
	budget := l.push("caps.daily_usd", "60")
	l.Until("the budget to be in force", func() bool { return ask[view.Summary](l, "status").Budget.Daily == 60*domain.Dollar })
	// The status is set after any commit of manifests.
	l.Until("the commit's status", func() bool { return len(l.config.Statuses(domain.Commit(budget))) > 0 })
	require.EqualValues(t, budget, l.config.Branches()[fakehub.DefaultBranch], "there is nothing to commit")
	l.sync(l.checkout())
	require.Equal(t, before, l.get("pod/"+old, identity))

	// Until they are synced, a new image and namespace mean nothing to the controller or its turns.
	l.pushRendered("deploy.image", secondImage, "deploy.namespace", "elsewhere")
	l.gate(domain.TurnGround)
	early := l.open(stale)
	job := l.atGate(early)
	const jobImages = "{.spec.template.spec.initContainers[0].image} {.spec.template.spec.containers[0].image}"
	require.Equal(t, firstImage+" "+firstImage, l.get(job, jobImages))
	l.pushRendered("deploy.namespace", l.Name)
	require.Equal(t, before, l.get("pod/"+old, identity))

	// The new pod is ready even with GitHub down, config repo and all.
	rendered, spent := l.checkout(), l.spent()
	l.Hub.Inject(fakehub.Fault{Times: fakehub.Always, Status: 503})
	l.sync(rendered)
	require.NotEqual(t, old, l.controllerPod())
	require.Equal(t, secondImage, l.get("pod/"+l.controllerPod(), "{.spec.containers[0].image}"))
	require.Equal(t, spent, l.spent())
	require.Positive(t, spent)
	l.Hub.Heal()

	l.release(job)
	require.Len(t, turnsOf(l.await(early, reconcile.Parked), domain.TurnGround), 1)
	require.Equal(t, secondImage+" "+secondImage, l.get(l.atGate(l.open(stale)), jobImages))
}

// pushRendered pushes a change to the deploy section, and waits for the controller's commit.
func (l *loop) pushRendered(settings ...string) {
	l.TB.Helper()
	pushed := domain.Commit(l.push(settings...))
	l.Until("the manifests to be committed", func() bool { return l.config.Branches()[fakehub.DefaultBranch] != pushed })
}

func TestTheManualsBackupIsRestored(t *testing.T) {
	t.Parallel()
	l := deploy(t, "default")
	settled := l.open(stale)
	l.await(settled, reconcile.Parked)
	l.gate(domain.TurnGround)
	busy := l.open(stale)
	l.atGate(busy)

	dir, spent, old := t.TempDir(), l.spent(), l.controllerPod()
	ours := strings.NewReplacer("-n crucible", "-n "+l.Name, "namespace: crucible", "namespace: "+l.Name, "registry.example/crucible:1", firstImage)
	require.NoError(t, l.Shell(dir, ours.Replace(manualSteps(t, "Backup"))))
	l.override("unpark", settled.String()) // which the backup knows nothing of

	restorePod := ours.Replace(read(t, "examples/gitops/restore-pod.yaml"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "restore-pod.yaml"), []byte(restorePod), 0o600))
	restore := ours.Replace(manualSteps(t, "Restore"))
	require.ErrorContains(t, l.Shell(dir, "mv backup.sqlite.gz whole; head -c 1000 whole >backup.sqlite.gz\n"+restore), "gzip: ")
	require.FileExists(t, filepath.Join(l.volume, "state", "events.ndjson"), "a copy that is cut short replaces nothing")
	require.NoError(t, l.Shell(dir, "mv whole backup.sqlite.gz\n"+restore))
	l.awaitController(old)
	require.True(t, ask[view.Summary](l, "status").Paused)
	require.Equal(t, spent, l.spent())
	require.Equal(t, reconcile.Parked, ask[view.Story](l, "show", settled.String()).Status)
	kept, err := filepath.Glob(filepath.Join(l.volume, "state.*", "outer.sqlite"))
	require.NoError(t, err)
	require.Len(t, kept, 1, "the replaced state is set aside")

	l.Script.Edit(nil)
	l.override("resume")
	l.await(busy, reconcile.Parked)
	l.requireNoFailure()
	l.awaitNoJobs()
}

// manualSteps are the commands under a heading of the manual.
func manualSteps(t *testing.T, heading string) string {
	_, section, found := strings.Cut(read(t, "docs/kubernetes.md"), "### "+heading+"\n")
	require.True(t, found, heading)
	_, block, _ := strings.Cut(section, "```sh\n")
	steps, _, _ := strings.Cut(block, "```")
	return steps
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join("..", "..", "..", path))
	require.NoError(t, err)
	return string(data)
}
