package main

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
)

// A turn runs our own executable, which here is the test binary.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
	}
	os.Exit(m.Run())
}

func TestDemo(t *testing.T) {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	var stderr bytes.Buffer
	scratch := t.TempDir()
	demo := exec.CommandContext(t.Context(), self, "demo")
	demo.Dir, demo.Stderr = scratch, &stderr
	demo.Env = testenv.Environ(t, "GOCACHE="+strings.TrimSpace(string(cache)), "TMPDIR="+scratch, "CRUCIBLE_STATE=/not/for/the/demo")
	raw, err := demo.Output()
	out := string(raw)
	require.NoError(t, err, "%s%s", out, &stderr)

	for _, want := range []string{
		`the model and the agent are scripted`,
		`caps.daily_usd: 0 → 30`, `\+ rank acme/textkit#1`, `rendered/default/deployment.yaml`,
		`textkit#1\tpr-open\tT0`, `textkit#2\tpr-open\tT1`, `textkit#3\tparked.*stale`, `textkit#4\tparked\tN`, `textkit#5\tnew\tT3`,
		`#6 parked.*plural_test.go.*frozen`,
		`(?m)^\+\treturn strings.Join\(words, "-"\)`, `(?m)^\+func TestSlugDashes`, `(?m)^\+\treturn strings.Join\(words, sep\)`,
	} {
		require.Regexp(t, want, out)
	}
	bill := regexp.MustCompile(`The ledger has (\$[\d.]+) .* bills (\$[\d.]+) for`).FindStringSubmatch(out)
	require.NotNil(t, bill)
	require.Equal(t, bill[1], bill[2])
	require.NotEqual(t, "$0.00", bill[1])
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}
