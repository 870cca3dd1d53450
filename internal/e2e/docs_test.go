//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	require.NoError(t, os.RemoveAll(filepath.Join(r.Dir, "profiles")))
	for _, body := range []string{"one", "behave=stale", "three"} {
		r.Repo.OpenIssue(fakehub.Stranger, "add subtracts", body)
	}
	for _, page := range []string{"getting-started.md", "operations.md"} {
		text, err := os.ReadFile(filepath.Join("../../docs", page))
		require.NoError(t, err)
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			sh := exec.CommandContext(t.Context(), "sh", "-ec", `PATH="$0:$PATH"; `+block[1], filepath.Dir(rig.Binary))
			sh.Dir, sh.Env, sh.Stdin = r.Dir, r.Environ, strings.NewReader("y\n")
			out, err := sh.CombinedOutput()
			require.NoError(t, err, "%s:\n%s\n%s", page, block[1], out)
			r.Set() // the reader's edit: from here on, the profile names the stand-ins
		}
	}
	require.Regexp(t, `#1 pr-open`, summary(r))
	require.Regexp(t, `#2 parked unranked machine stale`, summary(r))
	require.Regexp(t, `#3 awaiting-approval`, summary(r))
}
