package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/schema"
	"github.com/crucible-dev/crucible/internal/testenv"
)

// runOnConfig runs a command on a config folder, and returns both its streams as one.
func runOnConfig(t *testing.T, dir string, args ...string) (code int, output string) {
	var out bytes.Buffer
	c := &cli{out: &out, errOut: &out, env: testenv.Env(t, "CRUCIBLE_CONFIG="+dir)}
	code = c.execute(t.Context(), args)
	return code, out.String()
}

func fillFolder(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}

func TestThisCheckoutIsAValidConfigRepo(t *testing.T) {
	code, out := runOnConfig(t, "../..", "validate")
	require.Equal(t, "profile cluster is valid\nprofile default is valid\nprofile quick is valid\n", out)
	require.Equal(t, exitOK, code)
}

func TestValidateChecksEveryProfileOrTheOneNamed(t *testing.T) {
	dir := t.TempDir()
	code, out := runOnConfig(t, dir, "validate")
	require.Equal(t, exitFailed, code)
	require.Contains(t, out, "crucible init OWNER/REPO")

	good, err := os.ReadFile("../../profiles/default.yaml")
	require.NoError(t, err)
	fillFolder(t, dir, map[string]string{"profiles/good.yml": string(good), "profiles/bad.yaml": "pasued: true\n" + string(good)})
	code, out = runOnConfig(t, dir, "validate")
	require.Equal(t, exitFailed, code)
	require.Equal(t, "profiles/bad.yaml:1: pasued: unknown field: did you mean paused?\nprofile bad is invalid\nprofile good is valid\n", out)

	for _, args := range [][]string{{"validate", "good"}, {"validate", "--profile", "good"}} {
		code, out = runOnConfig(t, dir, args...)
		require.Equal(t, exitOK, code, out)
	}
	code, out = runOnConfig(t, dir, "validate", "--profile", "default")
	require.Equal(t, exitFailed, code)
	require.Contains(t, out, "--profile may be bad, good")

	code, out = runOnConfig(t, dir, "validate", "--json")
	require.Equal(t, exitFailed, code)
	var answer validation
	require.NoError(t, json.Unmarshal([]byte(out), &answer))
	fault := schema.Fault{File: "profiles/bad.yaml", Line: 1, Field: "pasued", Message: "unknown field: did you mean paused?"}
	require.Equal(t, validation{false, []profileValidation{{"bad", false, []schema.Fault{fault}, []string{}}, {"good", true, []schema.Fault{}, []string{}}}}, answer)
}
