//go:build e2e && cluster

package kube_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube"
	"github.com/crucible-dev/crucible/internal/runner/kube/kubetest"
)

func TestAgentCodeWaitsForAnEnforcedPolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	agent, judge, setup := r.withOutput(script("echo ran")), script("echo ran"), script("true")
	setup.Network = runner.Open
	agent.Cluster, judge.Cluster, setup.Cluster = domain.Runner{}, domain.Runner{}, domain.Runner{}

	requireEnded(t, r.run(setup), runner.Exited, "")
	for _, job := range []runner.Job{agent, judge} {
		c := r.run(job)
		requireDown(t, c, "runner.accept_open_network")
		require.Empty(t, c.text())
		require.Empty(t, r.jobs())
	}

	r.Block(kubetest.Port(r.status))
	c := r.run(agent)
	requireEnded(t, c, runner.Exited, "")
	require.Equal(t, "ran\n", c.text())
}

func TestASilentStatusPortIsNoProofOfAPolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.status.Close())
	job := script("true")
	job.Cluster.AcceptOpenNetwork = false
	requireDown(t, r.run(job), "status port does not answer")
}

func (r *rig) tokenOf(job runner.Job) string {
	token := r.Kubectl("get", "job", job.Name(), "-o", `jsonpath={..initContainers[0].env[?(@.name=="CRUCIBLE_JOB_TOKEN")].value}`)
	require.NotEmpty(r.tb, token)
	return token
}

func TestAJudgeHoldsNoToken(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := script("env; cat /.crucible/secrets/* /var/run/secrets/*/*/*; touch /x; id -u; " + forever)
	c := r.running(job)
	require.NotContains(t, c.text(), r.tokenOf(job))
	require.NotContains(t, r.Kubectl("get", "pod", r.podOf(job), "-o", "jsonpath={.spec.containers}"), r.tokenOf(job))
	require.Equal(t, 2, strings.Count(c.text(), "No such file or directory"), c.text())
	require.Contains(t, c.text(), "Read-only file system\n65532\n")
}

func TestSecretsReachTheProgramAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const secret = "machine git.example\npassword made-up-$(HOME)"
	job := r.withOutput(script(`printf %s "$NETRC" >out/seen; ls /.crucible/secrets >out/files; trap exit TERM; echo ready; sleep 3600 & wait`))
	job.Network, job.Secrets = runner.Open, map[domain.EnvName]domain.Secret{"NETRC": secret}
	c := r.running(job)
	require.NotContains(t, r.Kubectl("get", "jobs,pods,secrets,configmaps", "-o", "yaml"), "made-up")

	ask := func(method, path, token string) int {
		req, reply := httptest.NewRequest(method, kube.Prefix+job.Name()+path, nil), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+token)
		req.Header.Set("Crucible-Pod", r.Kubectl("get", "pod", r.podOf(job), "-o", "jsonpath={.metadata.uid}"))
		r.gateway.ServeHTTP(reply, req)
		return reply.Code
	}
	require.Equal(t, http.StatusForbidden, ask(http.MethodGet, "/secrets", r.tokenOf(job)), "the token in the Job's spec is spent")
	require.Equal(t, http.StatusForbidden, ask(http.MethodPut, "/output", "wrong"))
	require.Equal(t, http.StatusOK, ask(http.MethodPut, "/output", r.tokenOf(job)))

	c.cancel(domain.ErrStopped)
	requireEnded(t, c, runner.Stopped, "")
	require.Equal(t, secret, r.output(job, "seen"))
	require.Empty(t, r.output(job, "files"))
}
