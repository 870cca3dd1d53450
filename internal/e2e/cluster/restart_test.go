//go:build e2e && cluster

package cluster

import (
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
)

// The pod is deleted twice in each run: while a model call is open, and while the agent works on its answer.
func TestADeletedControllersRunIsAdopted(t *testing.T) {
	t.Parallel()
	l := deploy(t, "default", "repos.0.test", "")
	first, second := l.open("add 2 3 gives -1."), l.open("add 1 1 gives 0.")
	l.await(first, reconcile.AwaitingApproval)
	l.await(second, reconcile.AwaitingApproval)

	// Deleted gracefully, the controller sees the call through: it is paid for once, at its true cost.
	resume := make(chan struct{})
	l.Script.Edit(func(_ domain.TurnKind, reply *fakemodel.Reply) { reply.Text, reply.Pause = gate+reply.Text, resume })
	l.override("approve", first.String())
	l.Until("the run's call", func() bool { return l.Script.Asked(domain.TurnRun) == 1 })
	l.replaceController(func(ip string) {
		l.Until("the controller to turn new calls away", func() bool { return !listens(ip, workload.GatewayPort) })
		close(resume)
	})
	finishRun(t, l, first)
	require.Equal(t, 1, l.Script.Asked(domain.TurnRun))
	require.Equal(t, l.Model.Bill(), l.spent())

	// By force, the call is cut off and booked at its hold, and the agent asks the next controller.
	force := []string{"--force", "--grace-period=0"}
	l.gate(domain.TurnRun)
	l.Script.Hold(domain.TurnRun)
	l.override("approve", second.String())
	l.Until("the run's call", func() bool { return l.Script.Asked(domain.TurnRun) == 2 })
	l.replaceController(func(string) {}, force...)
	l.Until("the call to be made again", func() bool { return l.Script.Asked(domain.TurnRun) == 3 })
	l.Script.Release(domain.TurnRun)
	finishRun(t, l, second, force...)
	require.Len(t, l.Model.Calls(), 2*4+1, "each issue's rank, ground, scope and run, and the call that was cut off")
	require.GreaterOrEqual(t, l.spent(), l.Model.Bill())

	l.requireNoFailure()
	l.awaitNoJobs()
	seen := map[string]bool{}
	for _, job := range l.created.all() {
		require.False(t, seen[job.Name], "%s was created twice", job.Name)
		seen[job.Name] = true
	}
}

// finishRun deletes the controller's pod once more, and lets the run end.
func finishRun(t *testing.T, l *loop, key domain.Key, flags ...string) {
	job := l.atGate(key)
	l.replaceController(func(string) {}, flags...)
	l.release(job)
	runs := turnsOf(l.await(key, reconcile.PROpen), domain.TurnRun)
	require.Len(t, runs, 1)
	require.Equal(t, domain.OutcomeDone, runs[0].Result.Outcome)
	require.Regexp(t, "(?s)taken up after a restart.*through the gate", ask[view.Log](l, "logs", key.String(), "--turn", "run").Text)
	requireOneFix(t, l, key)
}

// replaceController deletes the controller's pod, calls meanwhile with its address, and waits for the next.
func (l *loop) replaceController(meanwhile func(ip string), flags ...string) {
	l.TB.Helper()
	old := l.controllerPod()
	ip := l.get("pod/"+old, "{.status.podIP}")
	l.Kubectl(append([]string{"delete", "pod", old, "--wait=false"}, flags...)...)
	meanwhile(ip)
	l.awaitController(old)
}

func listens(ip string, port int) bool {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(ip, strconv.Itoa(port)), 2*time.Second)
	return err == nil && conn.Close() == nil
}
