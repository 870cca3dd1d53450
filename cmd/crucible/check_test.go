package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckReportsAPacksFaults(t *testing.T) {
	dir := t.TempDir()
	fillFolder(t, dir, map[string]string{
		"pack.yaml":      "goal: \"Sums \\e[2J are right\"\njudge: {kind: test, run: sh check.sh, expect: ok}\n",
		"files/check.sh": "echo ok\n",
		"good.patch":     "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n",
	})
	code, out := runOnConfig(t, ".", "check", dir)
	require.Equal(t, exitOK, code, out)
	require.Regexp(t, `digest: [0-9a-f]{64}\n`, out)
	require.NotContains(t, out, "\x1b")

	require.NoError(t, os.Symlink("check.sh", filepath.Join(dir, "files/link")))
	require.NoError(t, os.Remove(filepath.Join(dir, "good.patch")))
	for _, flags := range [][]string{nil, {"--json"}} {
		code, out = runOnConfig(t, ".", append([]string{"check", dir}, flags...)...)
		require.Equal(t, exitFailed, code)
		require.Regexp(t, `(?s)files/link.*is a symlink.*good.patch.*is missing`, out)
	}

	code, out = runOnConfig(t, ".", "check", filepath.Join(dir, "pack.yaml"))
	require.Equal(t, exitFailed, code)
	require.Contains(t, out, "not a directory")
}
