package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
)

func TestDeployRenderTakesItsOwnAdvice(t *testing.T) {
	q := asking(t, nil)
	require.Contains(t, q.fails("deploy", "render", "--controller"), "`deploy: {image: IMAGE, config_url: URL}`")
	q.edit(viewtest.Profile + "deploy: {image: 'registry.example/crucible:1', config_url: 'https://git.example/config.git'}\n")
	require.Contains(t, q.ok("deploy", "render", "--controller"), "namespace: crucible\n")
}

func TestDeployRender(t *testing.T) {
	const example = "../../examples/gitops"
	deployRender := func(args ...string) (code int, stdout, stderr string) {
		var out, errOut bytes.Buffer
		c := &cli{out: &out, errOut: &errOut, env: testenv.Env(t, "CRUCIBLE_CONFIG="+example)}
		return c.execute(t.Context(), append([]string{"deploy", "render"}, args...)), out.String(), errOut.String()
	}
	read := func(path ...string) string {
		data, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return string(data)
	}
	deployment := read(example, "rendered/default/deployment.yaml")

	code, _, stderr := deployRender()
	require.Equal(t, exitUsage, code, stderr)
	code, stdout, stderr := deployRender("--controller")
	require.Equal(t, exitOK, code, stderr)
	require.Contains(t, stdout, deployment)

	dir := t.TempDir()
	for name, text := range map[string]string{"old.yaml": deployment, "mine.yaml": "mine", "service.yaml": "mine"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	code, _, stderr = deployRender("--controller", "--out", dir)
	require.Equal(t, exitFailed, code)
	require.Contains(t, stderr, "service.yaml was not rendered by Crucible")
	require.Equal(t, "mine", read(dir, "service.yaml"))
	require.NoFileExists(t, filepath.Join(dir, "deployment.yaml"))

	require.NoError(t, os.Remove(filepath.Join(dir, "service.yaml")))
	for range 2 {
		code, stdout, stderr = deployRender("--controller", "--out", dir)
		require.Equal(t, exitOK, code, stderr)
		require.Empty(t, stdout)
	}
	require.Equal(t, deployment, read(dir, "deployment.yaml"))
	require.Equal(t, "mine", read(dir, "mine.yaml"))
	require.NoFileExists(t, filepath.Join(dir, "old.yaml"))
}
