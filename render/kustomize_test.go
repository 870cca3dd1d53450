//go:build e2e

package render_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/render"
)

func TestKustomizeBuildsEveryObject(t *testing.T) {
	files, err := render.Controller("team", full())
	require.NoError(t, err)
	dir := t.TempDir()
	for name, data := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	cmd := exec.Command(testenv.Tool(t, "bin/kustomize"), "build", dir)
	cmd.Env = testenv.Environ(t)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Equal(t, len(files)-1, strings.Count(string(out), "\nkind: "))
	require.NotContains(t, strings.ToLower(string(out)), "warning")
}
