//go:build e2e && cluster

package kube_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner/kube"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/render"
)

// miniController is what the rendered Deployment runs here: a runner, and a page that runs one Job with it.
func miniController() error {
	r, err := kube.New(kube.Options{
		Dir: os.Getenv("CRUCIBLE_STATE"), Profile: os.Getenv("CRUCIBLE_PROFILE"), Env: os.Getenv,
		Deploy: domain.Deploy{Namespace: os.Getenv("NAMESPACE"), Image: controllerImage},
	})
	if err != nil {
		return err
	}
	if out, err := exec.Command("git", "clone", os.Getenv("CRUCIBLE_CONFIG"), os.Getenv("HOME")+"/config").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	status := http.NewServeMux()
	status.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	status.HandleFunc("/run", func(w http.ResponseWriter, req *http.Request) {
		job := script("cat config/greeting; hostname")
		job.Turn, job.Layers, job.Cluster.AcceptOpenNetwork = "run-1-abcdef", []string{os.Getenv("HOME")}, req.URL.Query().Has("open")
		result, err := r.Run(context.Background(), job, w)
		fmt.Fprintln(w, result.Ending, err)
	})
	go http.ListenAndServe(":8080", status) //nolint:errcheck // the pod's probes would fail
	return http.ListenAndServe(":8081", r.Handler())
}

func TestTheRenderedDeploymentRunsJobsAndKeepsItsState(t *testing.T) {
	t.Parallel()
	const profile = "Team_A"
	n := connect(t).Namespace()
	hub := fakehub.New(fakehub.Options{Dir: t.TempDir()})
	_, err := hub.AddRepo("acme/config", fakehub.Files{"greeting": "hello\n"})
	require.NoError(t, err)

	files, err := render.Controller(profile, &domain.Profile{Deploy: &domain.Deploy{
		Namespace: n.Name, Image: controllerImage, ConfigURL: n.Serve(hub) + "/acme/config.git", Secret: "keys", Storage: "1Gi",
	}})
	require.NoError(t, err)
	dir := t.TempDir()
	for name, data := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	n.Secret("keys", "NAMESPACE="+n.Name)
	volume := n.Volume(profile)
	n.Sync(profile, dir)

	run := func(query string) (page string) {
		n.Until("the Service", func() bool {
			resp, err := http.Get(n.StatusURL(profile) + "/run" + query)
			if err != nil {
				return false
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			page = string(body)
			return err == nil
		})
		return page
	}
	require.Contains(t, run(""), "does not enforce NetworkPolicy "+workload.Name(profile)+"-turns")
	first := run("?open")
	require.Regexp(t, "^hello\nrun-1-abcdef-step-.*\nexited <nil>\n$", first)
	require.DirExists(t, filepath.Join(volume, "state", "kube", "run-1-abcdef"))

	n.Kubectl("delete", "pod", n.Pods(profile, workload.Controller)[0])
	n.Sync(profile, dir)
	require.Equal(t, first, run("?open"), "the new pod has the old one's record")
	state, err := n.Crucible(profile, "status")
	require.NoError(t, err)
	require.Equal(t, "/var/lib/crucible/state", state)

	// The manual's way of restoring a backup.
	restorePod, err := os.ReadFile("../../../examples/gitops/restore-pod.yaml")
	require.NoError(t, err)
	n.Kubectl("scale", "deployment/"+workload.Name(profile), "--replicas=0")
	n.Apply(strings.NewReplacer("namespace: crucible", "namespace: "+n.Name, "registry.example/crucible:1", controllerImage,
		"crucible-state", workload.Name(profile)+"-state").Replace(string(restorePod)))
	n.Kubectl("wait", "--for=condition=Ready", "pod/restore", "--timeout=3m")
	_, err = n.Try(strings.NewReader("backup"), "kubectl", "-n", n.Name, "exec", "-i", "restore", "--", "sh", "-c",
		`umask 077; [ ! -e state ] || mv state "state.$(date +%s)"; mkdir state && cat >state/outer.sqlite`)
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(volume, "state", "outer.sqlite"))
	require.NoDirExists(t, filepath.Join(volume, "state", "kube"))
}
