package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
	"github.com/crucible-dev/crucible/internal/testenv"
)

var deploy = domain.Deploy{Namespace: "crucible", Image: "controller", ImagePullSecrets: []string{"registry"}}

func TestNewSaysWhatIsMissing(t *testing.T) {
	_, err := New(Options{Env: testenv.Env(t)})
	require.ErrorContains(t, err, "needs the profile's deploy section")
	_, err = New(Options{Deploy: deploy, Env: testenv.Env(t)})
	require.ErrorContains(t, err, "or set KUBECONFIG")
	_, err = New(Options{Deploy: deploy, Env: testenv.Env(t, "KUBECONFIG="+filepath.Join(t.TempDir(), "absent"))})
	require.ErrorContains(t, err, "names no cluster")
}

func TestAnAPIServerOutageIsAWait(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer api.Close()
	config := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		`{current-context: c, clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}`, api.URL), 0o600))
	r, err := New(Options{Dir: t.TempDir(), Deploy: deploy, Env: testenv.Env(t, "KUBECONFIG="+config)})
	require.NoError(t, err)
	defer r.Close()

	_, err = r.Run(t.Context(), runner.Job{Turn: "run-1-abcdef", Step: "agent", AdoptOnly: true}, io.Discard)
	var wait *domain.WaitError
	require.ErrorAs(t, err, &wait, "a Job that cannot be seen is not lost")
	require.Equal(t, domain.RunnerDown, wait.Obstacle)
}

func TestPlacementPassesThrough(t *testing.T) {
	r := &Runner{opts: Options{Profile: "default", Deploy: deploy}}
	job := runner.Job{Turn: "run-1-abcdef", Step: "agent", Cluster: domain.Runner{
		NodeSelector: map[string]string{"pool": "turns"}, Tolerations: []domain.Toleration{{Key: "turns", Operator: "Exists"}},
		Resources: domain.Resources{Limits: map[string]string{"nvidia.com/gpu": "1"}},
	}}
	podSpec := func() corev1.PodSpec {
		spec, err := r.jobSpec(job, workload.Agent, site{"fd00::1", deploy.Image, workload.PullSecrets(deploy.ImagePullSecrets)})
		require.NoError(t, err)
		return spec.Spec.Template.Spec
	}
	spec := podSpec()
	require.Equal(t, job.Cluster.NodeSelector, spec.NodeSelector)
	require.Equal(t, []corev1.Toleration{{Key: "turns", Operator: corev1.TolerationOpExists}}, spec.Tolerations)
	require.Equal(t, []corev1.LocalObjectReference{{Name: "registry"}}, spec.ImagePullSecrets)
	require.EqualValues(t, 1, spec.Containers[0].Resources.Limits.Name("nvidia.com/gpu", "").Value())
	require.Contains(t, fmt.Sprint(spec.InitContainers[0].Env), "http://[fd00::1]:8081/jobs/run-1-abcdef-agent")

	require.Equal(t, "controller", podSpec().Containers[0].Image)
	job.Cluster.Image = "agent"
	require.Equal(t, "agent", podSpec().Containers[0].Image)
	job.Image = "toolchain"
	require.Equal(t, "toolchain", podSpec().Containers[0].Image)
	require.Equal(t, "controller", podSpec().InitContainers[0].Image)
}
