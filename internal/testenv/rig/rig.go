// Package rig runs the built binary against the two stand-ins, in an environment built from empty.
package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/sjson"
	"sigs.k8s.io/yaml"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv"
)

// Binary is the path of the built binary, once Main has built it.
var Binary string

// Main builds the binary, runs the tests and exits. Call it from TestMain.
func Main(m interface{ Run() int }) {
	if len(os.Args) > 2 && os.Args[1] == spenderCommand {
		Spender(os.Args[2]).spendAll()
		os.Exit(1)
	}
	if Binary = os.Getenv(binaryVariable); Binary != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "crucible-rig-")
	if err == nil {
		Binary = filepath.Join(dir, "crucible")
		build := exec.Command("go", "build", "-o", Binary, "github.com/crucible-dev/crucible/cmd/crucible")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "build the binary:", err)
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

// RepoName is the rig's repository.
const RepoName domain.Repo = "acme/widgets"

// ModelKey is the only key that the rig's model accepts.
const ModelKey = "made-up-provider-key-4f1c9e"

// Rig is a repository, a scripted model, and a config folder that points at both.
type Rig struct {
	TB      testing.TB
	Hub     *fakehub.Hub
	Repo    *fakehub.Repo
	Model   *fakemodel.Server
	Script  *Script
	Dir     string   // the config folder, and the binary's working directory
	Environ []string // all that the binary is given
	Wrapper []string // a command that execs the binary, such as prlimit

	ModelURL string
	profile  []byte // JSON
}

// New returns a rig whose repository has no issue yet, and whose cadences are as short as they can be.
func New(tb testing.TB) *Rig {
	r := &Rig{TB: tb, Dir: tb.TempDir(), Script: NewScript(), Hub: fakehub.New(fakehub.Options{Dir: tb.TempDir()})}
	r.Environ = testenv.Environ(tb, "USER=operator", "GITHUB_TOKEN="+fakehub.Token, "ANTHROPIC_API_KEY="+ModelKey)
	forgeURL, err := r.Hub.Listen("")
	require.NoError(tb, err)
	tb.Cleanup(r.Hub.Close)
	r.Hub.SetRateLimit(0)
	r.Repo, err = r.Hub.AddRepo(RepoName, r.Script.Project())
	require.NoError(tb, err)

	r.Model = fakemodel.New(fakemodel.Options{Key: ModelKey, Script: r.Script.Reply})
	var stop func()
	r.ModelURL, stop, err = r.Model.Listen()
	require.NoError(tb, err)
	tb.Cleanup(stop)

	r.profile, err = yaml.YAMLToJSON(fmt.Appendf(nil, `
repos: [{name: %s, test: sh tests/run.sh}]
forge: {api_url: %q, write_interval: 0s}
cadence: {discovery: 100ms, reviews: 100ms, config: 100ms, settle: 0s}
caps: {daily_usd: 50, run_iterations: 2}
ranker: {provider: anthropic, model: claude-haiku-5-5, base_url: %[3]q}
agent: {kind: command, command: /run/crucible/crucible %[4]s, provider: anthropic, model: claude-sonnet-5-5, base_url: %[3]q}
`, RepoName, forgeURL, r.ModelURL, demo.AgentCommand))
	require.NoError(tb, err)
	r.Set()
	return r
}

// Set changes fields of the profile and saves it: Set("caps.daily_usd", "0", "repos.0.ci", "run").
// Values are YAML, and an empty one removes the field.
func (r *Rig) Set(pathsAndValues ...string) {
	for ; len(pathsAndValues) > 0; pathsAndValues = pathsAndValues[2:] {
		value, err := yaml.YAMLToJSON([]byte(pathsAndValues[1]))
		require.NoError(r.TB, err)
		if pathsAndValues[1] == "" {
			r.profile, err = sjson.DeleteBytes(r.profile, pathsAndValues[0])
		} else {
			r.profile, err = sjson.SetRawBytes(r.profile, pathsAndValues[0], value)
		}
		require.NoError(r.TB, err)
	}
	text, err := yaml.JSONToYAML(r.profile)
	require.NoError(r.TB, err)
	path := filepath.Join(r.Dir, "profiles", "default.yaml")
	require.NoError(r.TB, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(r.TB, os.WriteFile(path+".new", text, 0o600))
	require.NoError(r.TB, os.Rename(path+".new", path))
}

// Command prepares a run of the binary, which gets SIGTERM when ctx ends.
func (r *Rig) Command(ctx context.Context, args ...string) *exec.Cmd {
	args = slices.Concat(r.Wrapper, []string{Binary}, args)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.Dir, r.Environ, 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// Run runs the binary, requires it to succeed, and returns its standard output.
func (r *Rig) Run(args ...string) string {
	r.TB.Helper()
	var stderr bytes.Buffer
	cmd := r.Command(r.TB.Context(), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(r.TB, err, "crucible %s\n%s%s", strings.Join(args, " "), out, &stderr)
	return string(out)
}

// Query runs a query with --json.
func Query[T any](r *Rig, args ...string) (answer T) {
	r.TB.Helper()
	require.NoError(r.TB, json.Unmarshal([]byte(r.Run(append(args, "--json")...)), &answer))
	return answer
}

// Await waits for something that must happen. Its limit is there to end a hang, not to time anything.
func Await(tb testing.TB, what string, happened func() bool) {
	tb.Helper()
	for limit := time.Now().Add(3 * time.Minute); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) {
			tb.Fatalf("still waiting for %s", what)
		}
	}
}

// PullKind tells our two kinds of pull request apart.
type PullKind string

// Kinds of pull request.
const (
	Pack PullKind = "pack"
	Fix  PullKind = "fix"
)

// Pulls lists our pull requests of a kind for an issue, oldest first.
func Pulls(repo *fakehub.Repo, kind PullKind, issue int) (pulls []fakehub.Pull) {
	for _, p := range repo.Pulls() {
		if b := string(p.Branch); strings.HasPrefix(b, "crucible/"+string(kind)+"/") && strings.Contains(b, fmt.Sprintf("/%d-", issue)) {
			pulls = append(pulls, p)
		}
	}
	return pulls
}
