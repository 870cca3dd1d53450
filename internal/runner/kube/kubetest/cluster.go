// Package kubetest drives the one-node cluster that .ci/cluster/run starts, and builds images for it without a daemon.
package kubetest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
)

// Host is the address at which pods reach the test's process.
const Host = "10.200.0.1"

// patience bounds every wait. It is no measure of speed.
const patience = 3 * time.Minute

// Cluster is the running cluster, seen by one test as its administrator.
type Cluster struct {
	tb  testing.TB
	dir string
	env []string
}

// Connect fails the test unless it runs under .ci/cluster/run.
func Connect(tb testing.TB) *Cluster {
	tb.Helper()
	dir := os.Getenv("CRUCIBLE_CLUSTER")
	if dir == "" {
		tb.Fatal("there is no cluster: run this test under .ci/cluster/run")
	}
	return &Cluster{tb, dir, testenv.Environ(tb, "KUBECONFIG="+filepath.Join(dir, "kubeconfig"), "PATH="+filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))}
}

// Try runs one of the cluster's programs (kubectl, ctr, iptables) and returns its trimmed output.
func (c *Cluster) Try(stdin io.Reader, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := c.command(program, args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.dir, "bin", program), args...)
	cmd.Env = c.env
	return cmd
}

// Shell runs lines in dir as an administrator would type them, up to the first that fails.
func (c *Cluster) Shell(dir, lines string) error {
	cmd := exec.Command("sh", "-exc", lines)
	cmd.Dir, cmd.Env = dir, c.env
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func (c *Cluster) must(stdin io.Reader, program string, args ...string) string {
	c.tb.Helper()
	out, err := c.Try(stdin, program, args...)
	require.NoError(c.tb, err)
	return out
}

// Listen returns a listener that pods can reach.
func (c *Cluster) Listen() net.Listener {
	c.tb.Helper()
	l, err := net.Listen("tcp", Host+":0")
	require.NoError(c.tb, err)
	c.tb.Cleanup(func() { _ = l.Close() })
	return l
}

// CertFile is the certificate of Serve. Images built here trust it; a program on the host needs it in SSL_CERT_FILE.
func (c *Cluster) CertFile() string { return filepath.Join(c.dir, "tls.crt") }

// Serve serves a stand-in where pods can reach it, and returns its URL. It is https, as the product demands off loopback.
func (c *Cluster) Serve(standIn http.Handler) string {
	c.tb.Helper()
	l := c.Listen()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme = "https" // for the links in its answers
		standIn.ServeHTTP(w, r)
	})}
	go func() { _ = server.ServeTLS(l, c.CertFile(), filepath.Join(c.dir, "tls.key")) }()
	c.tb.Cleanup(func() { _ = server.Close() })
	return "https://" + l.Addr().String()
}

// Block makes the node refuse pods' connections to a port, as an enforced NetworkPolicy would.
func (c *Cluster) Block(port int) {
	c.tb.Helper()
	rule := []string{"-s", "10.244.0.0/24", "-p", "tcp", "--dport", fmt.Sprint(port), "-j", "DROP"}
	for _, chain := range []string{"INPUT", "FORWARD"} {
		c.must(nil, "iptables", append([]string{"-I", chain}, rule...)...)
		c.tb.Cleanup(func() { c.must(nil, "iptables", append([]string{"-D", chain}, rule...)...) })
	}
}

// Until waits for a condition.
func (c *Cluster) Until(what string, holds func() bool) {
	c.tb.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Millisecond) {
		require.True(c.tb, time.Now().Before(end), "gave up waiting for %s", what)
	}
}

func unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }
