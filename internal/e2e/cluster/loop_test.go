//go:build e2e && cluster

package cluster

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner/kube/kubetest"
	"github.com/crucible-dev/crucible/internal/runner/kube/pod"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for the kubelet, so all run at once, however few the cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	rig.Main(m)
}

const (
	firstImage     = "localhost/crucible:1"
	secondImage    = "localhost/crucible:2"
	toolchainImage = "localhost/widgets-toolchain:1" // has widgetc, and nothing of ours

	serverToken   = "made-up-server-token-71c0"
	registryToken = "made-up-registry-token-93be"
)

var images sync.Once

// loop is a controller in a namespace of its own, with a private config repo on the stand-in forge.
type loop struct {
	*rig.Rig
	*kubetest.Namespace
	profile   string
	config    *fakehub.Repo
	configURL string
	volume    string       // the state volume, as the host sees it
	laptop    *rig.Rig     // has the server's token, and nothing else
	server    string       // a port-forward to the present controller
	remote    *view.Remote // the same, for polling without a process each time
	created   *createdLog  // every Job so far
}

// deploy takes an empty namespace to a running controller. settings are as for rig.Set.
func deploy(tb testing.TB, profile string, settings ...string) *loop {
	c := kubetest.Connect(tb)
	images.Do(func() {
		c.Image(map[string]string{"crucible": rig.Binary}, firstImage, secondImage)
		widgetc := filepath.Join(tb.TempDir(), "widgetc")
		require.NoError(tb, os.WriteFile(widgetc, []byte("#!/bin/sh\nexec sh \"$@\"\n"), 0o600))
		c.Image(map[string]string{"widgetc": widgetc}, toolchainImage)
	})
	l := &loop{Rig: rig.New(tb), profile: profile}
	forgeURL, modelURL := c.Serve(l.Hub), c.Serve(l.Model)
	l.Namespace, l.configURL = c.Namespace(), forgeURL+"/acme/config.git"
	l.laptop = &rig.Rig{TB: tb, Dir: tb.TempDir(), Environ: testenv.Environ(tb, "CRUCIBLE_SERVER_TOKEN="+serverToken)}
	var err error
	l.config, err = l.Hub.AddRepo("acme/config", fakehub.Files{"README.md": "The loop's settings.\n"})
	require.NoError(tb, err)
	l.config.SetPrivate(true)
	l.push(append([]string{
		"forge.api_url", forgeURL, "ranker.base_url", modelURL, "agent.base_url", modelURL,
		"agent.command", pod.Executable + " " + demo.AgentCommand,
		"cadence", "{discovery: 500ms, reviews: 500ms, config: 1s, settle: 0s}",
		// Several loops share the node's two cores.
		"runner", "{kind: kubernetes, accept_open_network: true, resources: {requests: {cpu: 50m, memory: 64Mi, ephemeral-storage: 100Mi}}}",
		"deploy", fmt.Sprintf("{namespace: %s, image: %q, config_url: %q}", l.Name, firstImage, l.configURL),
	}, settings...)...)

	// One pass from outside the cluster commits the first manifests.
	l.Environ = append(l.Environ, "SSL_CERT_FILE="+c.CertFile(), "CRUCIBLE_CONFIG_TOKEN="+fakehub.Token)
	l.Run("autopilot", "--once", "--config", l.configURL, "--profile", profile, "--state", tb.TempDir())
	l.Secret("crucible", "GITHUB_TOKEN="+fakehub.Token, "CRUCIBLE_CONFIG_TOKEN="+fakehub.Token, "ANTHROPIC_API_KEY="+rig.ModelKey,
		"CRUCIBLE_SERVER_TOKEN="+serverToken, "REGISTRY_TOKEN="+registryToken)
	l.volume, l.created = l.Volume(profile), watchJobs(l.Namespace)
	l.sync(l.checkout())
	return l
}

// push changes the profile in the config repo.
func (l *loop) push(settings ...string) domain.Revision {
	l.Set(settings...)
	text, err := os.ReadFile(filepath.Join(l.Dir, "profiles", "default.yaml"))
	require.NoError(l.TB, err)
	commit, err := l.config.Commit(fakehub.Change{Message: "Change the profile", Files: fakehub.Files{"profiles/" + l.profile + ".yaml": string(text)}})
	require.NoError(l.TB, err)
	return domain.Revision(commit)
}

// checkout returns the rendered folder as it is committed now.
func (l *loop) checkout() string {
	dir := l.TB.TempDir()
	testenv.Git(l.TB, dir, "-c", "http.sslCAInfo="+l.CertFile(), "clone", strings.Replace(l.configURL, "://", "://x:"+fakehub.Token+"@", 1), ".")
	return filepath.Join(dir, "rendered", l.profile)
}

func (l *loop) sync(rendered string) {
	l.TB.Helper()
	l.Sync(l.profile, rendered)
	l.awaitController("")
}

// awaitController waits for a ready controller in a pod other than old.
func (l *loop) awaitController(old string) {
	l.TB.Helper()
	l.Until("a ready controller", func() bool {
		pods := l.Pods(l.profile, workload.Controller)
		return len(pods) == 1 && pods[0] != old && l.get("pod/"+pods[0], "{.status.containerStatuses[0].ready}") == "true"
	})
	l.server = l.Forward(l.profile)
	var err error
	l.remote, err = view.NewRemote(l.server, serverToken)
	require.NoError(l.TB, err)
}

func (l *loop) controllerPod() string { return l.Pods(l.profile, workload.Controller)[0] }

// get reads a field of an object. It is empty if there is no such object.
func (l *loop) get(object, jsonPath string) string {
	return l.Kubectl("get", object, "--ignore-not-found", "-o", "jsonpath="+jsonPath)
}

// override runs a command in the controller's pod.
func (l *loop) override(args ...string) {
	l.TB.Helper()
	_, err := l.Crucible(l.profile, args...)
	require.NoError(l.TB, err)
}

// ask runs a query from the laptop.
func ask[T any](l *loop, args ...string) T {
	l.TB.Helper()
	return rig.Query[T](l.laptop, append(args, "--server", l.server)...)
}

func (l *loop) open(body string) domain.Key {
	return l.Repo.OpenIssue(fakehub.Stranger, "add subtracts", body).Key()
}

// whileAdvancing is Until with fresh patience for each new Job, since a busy node takes long over a dozen.
func (l *loop) whileAdvancing(what string, holds func() bool) {
	l.TB.Helper()
	for held := false; !held; {
		jobs := len(l.created.all())
		l.Until(what, func() bool { held = holds(); return held || len(l.created.all()) > jobs })
	}
}

// await waits for an issue to reach a status, and fails at once if it parks instead.
func (l *loop) await(key domain.Key, status reconcile.Status) view.Story {
	l.TB.Helper()
	l.whileAdvancing(fmt.Sprintf("%s to be %s", key, status), func() bool {
		listing, err := view.List.Ask(l.TB.Context(), l.remote, state.IssueFilter{})
		require.NoError(l.TB, err)
		return slices.ContainsFunc(listing.Rows, func(row view.Row) bool { return row.Key == key && (row.Status == status || row.ParkedBy != nil) })
	})
	story := ask[view.Story](l, "show", key.String())
	require.Equal(l.TB, status, story.Status, "%+v", story.Events)
	return story
}

// gate keeps an agent at work, with no call open, until release.
const gate = "echo waiting at the gate; until [ -e /tmp/go ]; do sleep 0.1; done; echo through the gate\n"

func (l *loop) gate(kind domain.TurnKind) {
	l.Script.Edit(func(asking domain.TurnKind, reply *fakemodel.Reply) {
		if asking == kind {
			reply.Text = gate + reply.Text
		}
	})
}

// atGate waits for an issue's agent to be at the gate, and returns its Job.
func (l *loop) atGate(key domain.Key) (job string) {
	l.TB.Helper()
	l.Until("the agent of "+key.String()+" to be at the gate", func() bool {
		for _, turn := range ask[[]view.LiveTurn](l, "ps") {
			if turn.Key == key && strings.Contains(ask[view.Log](l, "logs", key.String(), "--turn", string(turn.Name)).Text, "waiting at the gate") {
				job = "job/" + string(turn.Name) + "-agent"
			}
		}
		return job != ""
	})
	return job
}

// release opens the gate. The pod may end before kubectl has heard back, so the turn's end is the only proof.
func (l *loop) release(job string) {
	_, _ = l.TryKubectl("exec", job, "-c", "turn", "--", "touch", "/tmp/go")
}

func (l *loop) awaitNoJobs() {
	l.TB.Helper()
	l.Until("the Jobs and their pods to be removed", func() bool { return l.Kubectl("get", "jobs,pods", "-l", "crucible/turn", "-o", "name") == "" })
}

func (l *loop) requireNoFailure() {
	l.TB.Helper()
	for _, e := range ask[[]state.Event](l, "events") {
		require.NotEqual(l.TB, reconcile.EventFailure, e.Kind, e.Detail)
	}
}

// spent is the whole ledger, which unlike the day's budget does not start again at midnight.
func (l *loop) spent() (sum domain.Money) {
	for _, row := range ask[[]view.Row](l, "ls") {
		sum += row.Spent
	}
	return sum
}

func turnsOf(story view.Story, kind domain.TurnKind) []state.Turn {
	return slices.DeleteFunc(slices.Clone(story.Turns), func(t state.Turn) bool { return t.Kind != kind })
}

// createdLog keeps each Job as it was created, since the controller deletes them.
type createdLog struct {
	mu   sync.Mutex
	jobs []batchv1.Job
}

func watchJobs(n *kubetest.Namespace) *createdLog {
	log := &createdLog{}
	events := json.NewDecoder(n.Stream("get", "jobs", "--watch", "--output-watch-events", "-o", "json"))
	go func() {
		for {
			var event struct {
				Type   string
				Object batchv1.Job
			}
			if events.Decode(&event) != nil {
				return
			}
			if event.Type == "ADDED" {
				log.mu.Lock()
				log.jobs = append(log.jobs, event.Object)
				log.mu.Unlock()
			}
		}
	}()
	return log
}

func (c *createdLog) all() []batchv1.Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.jobs)
}
