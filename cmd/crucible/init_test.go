package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInitWritesAValidConfigRepo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, outcome := range []string{"default.yaml written", "default.yaml kept as it was"} {
		code, out := runOnConfig(t, dir, "init", "https://github.com/Acme/Widgets.git")
		require.Equal(t, exitOK, code, out)
		require.Contains(t, out, outcome)
		require.Contains(t, out, "crucible plan")
	}
	require.FileExists(t, filepath.Join(dir, ".gitignore"))
	require.FileExists(t, filepath.Join(dir, ".github/workflows/crucible.yaml"))

	code, out := runOnConfig(t, dir, "validate")
	require.Equal(t, exitOK, code, out)
	require.Contains(t, out, "no test is set for acme/widgets")

	written, err := os.ReadFile(filepath.Join(dir, "profile.schema.json"))
	require.NoError(t, err)
	_, out = runOnConfig(t, dir, "validate", "--json-schema")
	require.JSONEq(t, out, string(written))
}

func TestInitChangesNoFile(t *testing.T) {
	dir := t.TempDir()
	mine := map[string]string{".gitignore": "mine\n", "profiles/default.yml": "mine\n"}
	fillFolder(t, dir, mine)

	code, out := runOnConfig(t, dir, "init", "acme/widgets")
	require.Equal(t, exitFailed, code)
	require.Contains(t, out, "default.yml already exists")
	require.NoFileExists(t, filepath.Join(dir, "profiles/default.yaml"))

	code, out = runOnConfig(t, dir, "init", "acme/widgets", "--profile", "second")
	require.Equal(t, exitOK, code, out)
	require.Contains(t, out, ".gitignore kept as it was")
	for name, text := range mine {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, text, string(data))
	}
}

func TestInitRefusesBadInput(t *testing.T) {
	dir := t.TempDir()
	for want, args := range map[string][]string{
		"OWNER/REPO":              {"widgets"},
		"is not a profile's name": {"acme/widgets", "--profile", "../up"},
		"clone the config repo":   {"acme/widgets", "--config", "http://127.0.0.1:1/config.git"},
	} {
		code, out := runOnConfig(t, dir, append([]string{"init"}, args...)...)
		require.Equal(t, exitFailed, code)
		require.Contains(t, out, want)
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, entries)
}
