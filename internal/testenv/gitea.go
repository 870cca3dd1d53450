package testenv

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Gitea is a real git host on loopback, with one account, named maintainer.
type Gitea struct {
	URL     string // http://127.0.0.1:PORT
	SSHAddr string // 127.0.0.1:PORT
	Token   string // may do anything

	tb      testing.TB
	dir     string
	account *syscall.Credential
	server  *exec.Cmd
}

const giteaConfig = `RUN_USER = %[4]s
WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %[3]d
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`

// StartGitea starts a Gitea that ends with the test. As root it runs as nobody, since Gitea refuses root.
func StartGitea(tb testing.TB) *Gitea {
	tb.Helper()
	// Another account cannot enter tb.TempDir.
	dir, err := os.MkdirTemp("", "gitea")
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	g := &Gitea{tb: tb, dir: dir}
	account, err := user.Current()
	require.NoError(tb, err)
	if os.Getuid() == 0 {
		const nobody = 65534
		account.Username, g.account = "nobody", &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(tb, os.Chown(dir, nobody, nobody))
	}
	ports := unusedPorts(tb, 2)
	g.URL, g.SSHAddr = fmt.Sprint("http://127.0.0.1:", ports[0]), fmt.Sprint("127.0.0.1:", ports[1])
	config := filepath.Join(dir, "app.ini")
	require.NoError(tb, os.WriteFile(config, fmt.Appendf(nil, giteaConfig, dir, ports[0], ports[1], account.Username), 0o600))
	if g.account != nil {
		require.NoError(tb, os.Chown(config, int(g.account.Uid), int(g.account.Gid)))
	}
	g.run("migrate")
	g.run("admin", "user", "create", "--username=maintainer", "--email=maintainer@example.com", "--random-password", "--must-change-password=false")
	g.Token = g.NewToken("all")
	tb.Cleanup(g.Stop)
	g.Start()
	return g
}

func unusedPorts(tb testing.TB, n int) (ports []int) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(tb, err)
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

func (g *Gitea) command(args ...string) *exec.Cmd {
	cmd := exec.Command(Tool(g.tb, "bin/gitea"), append([]string{"--work-path", g.dir, "--config", filepath.Join(g.dir, "app.ini")}, args...)...)
	cmd.Dir, cmd.Env = g.dir, Environ(g.tb, "HOME="+g.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: g.account}
	return cmd
}

func (g *Gitea) run(args ...string) string {
	cmd, stderr := g.command(args...), &bytes.Buffer{}
	cmd.Stderr = stderr
	out, err := cmd.Output()
	require.NoError(g.tb, err, "gitea %s\n%s%s", args, out, stderr)
	return strings.TrimSpace(string(out))
}

// NewToken makes a token with a scope, such as read:repository. Each scope can be asked for once.
func (g *Gitea) NewToken(scope string) string {
	words := strings.Fields(g.run("admin", "user", "generate-access-token", "--username=maintainer", "--token-name="+scope, "--scopes="+scope, "--raw"))
	return words[len(words)-1]
}

// Start brings a stopped server back, at the same addresses and with the same data.
func (g *Gitea) Start() {
	log, err := os.Create(filepath.Join(g.dir, "server.log"))
	require.NoError(g.tb, err)
	defer log.Close()
	server := g.command("web")
	server.Stdout, server.Stderr = log, log
	require.NoError(g.tb, server.Start())
	g.server = server
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if resp, err := http.Get(g.URL + "/api/healthz"); err == nil {
			require.NoError(g.tb, resp.Body.Close())
			return
		}
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(log.Name())
			g.tb.Fatalf("gitea did not start:\n%s", output)
		}
	}
}

// Stop kills the server.
func (g *Gitea) Stop() {
	if g.server != nil {
		_ = g.server.Process.Kill()
		_ = g.server.Wait() // it reports the kill
		g.server = nil
	}
}

// Post sends JSON to a path under /api/v1, and fails the test unless it succeeds.
func (g *Gitea) Post(path, body string) {
	g.tb.Helper()
	req, err := http.NewRequest(http.MethodPost, g.URL+"/api/v1"+path, strings.NewReader(body))
	require.NoError(g.tb, err)
	req.Header = http.Header{"Authorization": {"token " + g.Token}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(g.tb, err)
	defer resp.Body.Close()
	reply, _ := io.ReadAll(resp.Body)
	require.Less(g.tb, resp.StatusCode, 300, "POST %s: %s", path, reply)
}

// CreateRepo makes an empty private repository. It returns its URL, and the same with the token in it, for Git.
func (g *Gitea) CreateRepo(name string) (url, withToken string) {
	g.Post("/user/repos", fmt.Sprintf(`{"name": %q, "private": true, "default_branch": "main"}`, name))
	url = g.URL + "/maintainer/" + name + ".git"
	return url, strings.Replace(url, "://", "://maintainer:"+g.Token+"@", 1)
}
