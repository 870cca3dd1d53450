package kubetest

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

// Namespace is one test's share of the cluster.
type Namespace struct {
	*Cluster
	Name string
}

// Namespace creates a namespace with a new name. When the test fails, what was in it is logged.
func (c *Cluster) Namespace() *Namespace {
	c.tb.Helper()
	n := &Namespace{c, unique("test")}
	n.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", n.Name))
	c.tb.Cleanup(func() {
		if c.tb.Failed() {
			n.explain("get", "jobs,pods,events")
			n.explain("logs", "--all-containers", "--prefix", "--ignore-errors", "--tail=60", "-l", workload.ControllerLabel)
		}
		n.Kubectl("delete", "namespace", n.Name, "--wait=false")
	})
	return n
}

func (n *Namespace) explain(args ...string) {
	out, err := n.TryKubectl(args...)
	n.tb.Logf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
}

// TryKubectl runs kubectl in the namespace.
func (n *Namespace) TryKubectl(args ...string) (string, error) {
	return n.Try(nil, "kubectl", append([]string{"-n", n.Name}, args...)...)
}

// Kubectl is TryKubectl for what must succeed.
func (n *Namespace) Kubectl(args ...string) string {
	n.tb.Helper()
	out, err := n.TryKubectl(args...)
	require.NoError(n.tb, err)
	return out
}

// Apply applies YAML.
func (n *Namespace) Apply(yaml string) {
	n.tb.Helper()
	n.must(strings.NewReader(yaml), "kubectl", "-n", n.Name, "apply", "-f", "-")
}

// Secret creates a Secret from NAME=value pairs.
func (n *Namespace) Secret(name string, pairs ...string) {
	n.tb.Helper()
	args := []string{"create", "secret", "generic", name}
	for _, pair := range pairs {
		args = append(args, "--from-literal="+pair)
	}
	n.Kubectl(args...)
}

// Volume offers a folder of the host to a profile's claim, since the node provisions none, and returns it.
func (n *Namespace) Volume(profile string) string {
	n.tb.Helper()
	// Not the test's own folder, which would be removed while the pod still writes to it.
	dir := filepath.Join(n.dir, unique("volume"))
	require.NoError(n.tb, os.Mkdir(dir, 0o700))
	require.NoError(n.tb, os.Chown(dir, int(workload.User), int(workload.User)))
	n.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Ti},
  accessModes: [ReadWriteOnce], hostPath: {path: %q}, claimRef: {namespace: %s, name: %s-state}}}`,
		filepath.Base(dir), dir, n.Name, workload.Name(profile)))
	return dir
}

// Sync does what Flux or Argo CD would: it applies a rendered folder, and waits for the controller to be ready.
func (n *Namespace) Sync(profile, renderedDir string) {
	n.tb.Helper()
	n.Kubectl("apply", "-k", renderedDir)
	n.Kubectl("rollout", "status", "deployment/"+workload.Name(profile), "--timeout="+patience.String())
}

// Crucible runs a command in the controller's pod.
func (n *Namespace) Crucible(profile string, args ...string) (string, error) {
	return n.TryKubectl(append([]string{"exec", "deployment/" + workload.Name(profile), "--", "crucible"}, args...)...)
}

// Pods lists the names of a profile's pods in one role.
func (n *Namespace) Pods(profile string, role workload.Role) []string {
	n.tb.Helper()
	selector := fmt.Sprintf("%s=%s,%s=%s", workload.ControllerLabel, workload.Name(profile), workload.RoleLabel, role)
	return strings.Fields(n.Kubectl("get", "pods", "-l", selector, "-o", "jsonpath={.items[*].metadata.name}"))
}

// Stream starts a kubectl that runs until the test ends, such as a watch, and returns its output.
func (n *Namespace) Stream(args ...string) io.Reader {
	n.tb.Helper()
	cmd := n.command("kubectl", append([]string{"-n", n.Name}, args...)...)
	out, err := cmd.StdoutPipe()
	require.NoError(n.tb, err)
	require.NoError(n.tb, cmd.Start())
	n.tb.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return out
}

// Forward starts a port-forward to the status port of the controller's present pod, and returns its URL.
func (n *Namespace) Forward(profile string) string {
	n.tb.Helper()
	out := n.Stream("port-forward", "--address=127.0.0.1", "svc/"+workload.Name(profile), fmt.Sprintf(":%d", workload.StatusPort))
	var address string
	_, err := fmt.Fscanf(out, "Forwarding from %s", &address)
	require.NoError(n.tb, err)
	go io.Copy(io.Discard, out) //nolint:errcheck // it reports every connection, and must not block on that
	return "http://" + address
}

// Route leads a profile's Service to two listeners of the test, for a controller that runs in no pod.
func (n *Namespace) Route(profile string, status, gateway net.Listener) {
	n.tb.Helper()
	n.Apply(fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
  metadata: {name: test, labels: {kubernetes.io/service-name: %s}}, endpoints: [{addresses: [%s]}],
  ports: [{name: status, port: %d}, {name: gateway, port: %d}]}`, workload.Name(profile), Host, Port(status), Port(gateway)))
}

// Port is a listener's port.
func Port(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

// Kubeconfig returns a file that acts as a profile's ServiceAccount, and so under its Role.
func (n *Namespace) Kubeconfig(profile string) string {
	n.tb.Helper()
	file := filepath.Join(n.tb.TempDir(), "kubeconfig")
	require.NoError(n.tb, os.WriteFile(file, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  clusters: [{name: c, cluster: {server: "https://127.0.0.1:6443", certificate-authority: %q}}],
  users: [{name: c, user: {token: %q}}], contexts: [{name: c, context: {cluster: c, user: c}}]}`,
		n.CertFile(), n.Kubectl("create", "token", workload.Name(profile))), 0o600))
	return file
}
