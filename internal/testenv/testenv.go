// Package testenv gives tests an environment built from empty, and finds the real programs that they need.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Environ returns a fresh HOME, a PATH and the given NAME=value pairs, and nothing of this process's own.
func Environ(tb testing.TB, pairs ...string) []string {
	return append([]string{"HOME=" + tb.TempDir(), "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}, pairs...)
}

// Env is Environ for code that runs in the test's process.
func Env(tb testing.TB, pairs ...string) domain.Env {
	values := map[string]string{}
	for _, pair := range Environ(tb, pairs...) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

// Tool returns a path under $CRUCIBLE_TOOLS, where .ci/tools installs pinned programs:
// Tool(t, "bin/gitea"), Tool(t, "npm/node_modules/.bin/codex"). It fails the test if nothing is there.
func Tool(tb testing.TB, path string) string {
	tb.Helper()
	root := os.Getenv("CRUCIBLE_TOOLS")
	full := filepath.Join(root, path)
	if _, err := os.Stat(full); root == "" || err != nil {
		tb.Fatalf("%s is missing under CRUCIBLE_TOOLS=%q: run .ci/tools, and export the variable that it prints", path, root)
	}
	return full
}

// Git runs git in dir as a made-up author, and returns its trimmed output.
func Git(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com", "-c", "init.defaultBranch=main"}, args...)...)
	cmd.Dir, cmd.Env = dir, Environ(tb)
	out, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}
