package local_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/local"
	"github.com/crucible-dev/crucible/internal/runner/runnertest"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/turn"
)

// helpers are further programs that the test's executable can be.
var helpers = map[string]func(args []string) int{runner.Command: turn.Main}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		os.Exit(helpers[os.Args[1]](os.Args[2:]))
	}
	os.Exit(m.Run())
}

func options(tb testing.TB, gateway http.Handler, env ...string) local.Options {
	self, err := os.Executable()
	require.NoError(tb, err)
	// Longer than a socket's path may be, and with what a mount option would trip on.
	dir := filepath.Join(tb.TempDir(), strings.Repeat("state, of: it ", 9))
	return local.Options{Dir: dir, Gateway: gateway, Self: self, Env: testenv.Env(tb, env...)}
}

func TestUnsandboxed(t *testing.T) {
	runnertest.Run(t, func(t *testing.T, gateway http.Handler) runnertest.Subject {
		opts := options(t, gateway)
		return runnertest.Subject{Start: func() runner.Runner { return local.Unsandboxed(opts) }}
	})
}

func TestWithoutBubblewrapAJobWaits(t *testing.T) {
	r := local.New(options(t, nil, "PATH="+t.TempDir()))
	for range 2 { // the first failure does not count as a start
		_, err := r.Run(t.Context(), runner.Job{Turn: "run-1-abcdef", Step: "agent"}, nil)
		var wait *domain.WaitError
		require.ErrorAs(t, err, &wait)
		require.Equal(t, domain.RunnerDown, wait.Obstacle)
		require.Regexp(t, "install bubblewrap|needs Linux", err.Error())
	}
}
