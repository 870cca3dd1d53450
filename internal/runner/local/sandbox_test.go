//go:build e2e

package local_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/local"
	"github.com/crucible-dev/crucible/internal/runner/runnertest"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/turn"
)

type constructor = func(local.Options) *local.Runner

var sandboxed = map[string]constructor{"overlay": local.New, "copy": local.NewCopying}

func TestSandboxed(t *testing.T) {
	for name, start := range sandboxed {
		t.Run(name, func(t *testing.T) {
			runnertest.Run(t, func(t *testing.T, gateway http.Handler) runnertest.Subject {
				opts := options(t, gateway)
				return runnertest.Subject{Start: func() runner.Runner { return start(opts) }, Isolates: true}
			})
		})
	}
}

func shell(script string) runner.Job {
	spec, _ := json.Marshal(turn.Task{Shell: script})
	return runner.Job{Turn: "run-1-abcdef", Step: "step", Spec: spec, Network: runner.None, Deadline: time.Minute}
}

func write(tb testing.TB, path, text string) {
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(tb, os.WriteFile(path, []byte(text), 0o755))
}

func TestToolchainsAreShownAndTheRestOfHomeIsNot(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{
		".ssh/id", ".netrc", ".cargo/credentials.toml", ".local/share/keyring", "go/src/private", "project/.env", "sdk/etc/login", "work/notes", "extra/state/db",
	} {
		write(t, filepath.Join(home, name), "hidden "+name+"\n")
	}
	for _, name := range []string{".pyenv/versions/3/lib", "sdk/lib/part", "venvs/tool/lib/part", "extra/data"} {
		write(t, filepath.Join(home, name), "shown "+name+"\n")
	}
	path := []string{home, "relative", os.Getenv("PATH")}
	for i, dir := range []string{".pyenv/shims", ".cargo/bin", "go/bin", "project/bin", "sdk/bin", ".local/bin"} {
		write(t, filepath.Join(home, dir, fmt.Sprint("tool", i)), "#!/bin/sh\nprintf +\n")
		path = append(path, filepath.Join(home, dir))
	}
	for link, target := range map[string]string{"linked": "venvs/tool/bin/tool", "loose": "work/script"} {
		write(t, filepath.Join(home, target), "#!/bin/sh\nprintf +\n")
		require.NoError(t, os.Symlink(filepath.Join(home, target), filepath.Join(home, ".local/bin", link)))
	}
	opts := options(t, nil, "HOME="+home, "PATH="+strings.Join(path, ":"))
	opts.Dir = filepath.Join(home, "extra/state")

	job := shell(`tool0; tool1; tool2; tool3; tool4; tool5; linked; loose; echo; grep -rhE '^(shown|hidden) ' ` + home + ` | sort; touch ` + home + `/extra/new 2>/dev/null`)
	job.Sandbox.Mounts = []string{filepath.Join(home, "extra")}
	var log strings.Builder
	result, err := local.New(opts).Run(t.Context(), job, &log)
	require.NoError(t, err)
	require.Equal(t, "++++++++\nshown .pyenv/versions/3/lib\nshown extra/data\nshown sdk/lib/part\nshown venvs/tool/lib/part\n", log.String())
	require.Equal(t, 1, result.Exit, "a mount is read-only")
}

func TestTheSandboxsFailureIsNotTheJobs(t *testing.T) {
	var wait *domain.WaitError
	job := shell("true")
	job.Sandbox.Mounts = []string{filepath.Join(t.TempDir(), "absent")}
	_, err := local.New(options(t, nil)).Run(t.Context(), job, io.Discard)
	require.ErrorAs(t, err, &wait)
	require.ErrorContains(t, err, "sandbox.mounts")

	opts := options(t, nil)
	opts.Self = filepath.Join(t.TempDir(), "absent")
	_, err = local.New(opts).Run(t.Context(), shell("true"), io.Discard)
	require.ErrorAs(t, err, &wait)
	require.ErrorContains(t, err, "the sandbox did not start")
}

func init() {
	// A controller with one Job, which holds a lock for as long as any of its processes lives.
	helpers["controller"] = func(args []string) int {
		self, _ := os.Executable()
		start := map[string]constructor{"sandboxed": local.New, "unsandboxed": local.Unsandboxed}[args[0]]
		job := shell(`exec 9>../out/lock; flock 9; setsid sleep 3600 & echo ready; sleep 3600`)
		job.Output = filepath.Join(args[1], "out")
		_, err := start(local.Options{Dir: args[1], Self: self, Env: os.Getenv}).Run(context.Background(), job, os.Stdout)
		fmt.Println(err)
		return 1
	}
}

func TestJobsDieWithAKilledController(t *testing.T) {
	for _, kind := range []string{"sandboxed", "unsandboxed"} {
		opts := options(t, nil)
		controller := exec.Command(opts.Self, "controller", kind, opts.Dir)
		controller.Env = testenv.Environ(t)
		out, err := controller.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, controller.Start())
		line, _ := bufio.NewReader(out).ReadString('\n')
		lock := flock.New(filepath.Join(opts.Dir, "out", "lock"))
		free, lockErr := lock.TryLock()
		require.NoError(t, controller.Process.Kill())
		require.Error(t, controller.Wait())
		require.Equal(t, "ready\n", line)
		require.NoError(t, lockErr)
		require.False(t, free)

		require.NoError(t, lock.Lock()) // blocks while any process of the Job is left
		result, err := local.New(opts).Run(t.Context(), shell("true"), io.Discard)
		require.NoError(t, err)
		require.Equal(t, runner.Lost, result.Ending)
	}
}

// BenchmarkJob is the cost of a Job on 10,000 files of setup's leavings. Its floor is a bare shell.
func BenchmarkJob(b *testing.B) {
	layer := b.TempDir()
	for i := range 10_000 {
		write(b, filepath.Join(layer, "repo/node_modules", fmt.Sprint(i/20), fmt.Sprint(i)), strings.Repeat("x", 8<<10))
	}
	b.Run("floor", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, exec.Command("sh", "-c", "true").Run())
		}
	})
	for name, start := range sandboxed {
		b.Run(name, func(b *testing.B) {
			r, job := start(options(b, nil)), shell("true")
			job.Layers = []string{layer}
			for b.Loop() {
				result, err := r.Run(b.Context(), job, io.Discard)
				require.NoError(b, err)
				require.True(b, result.OK())
				require.NoError(b, r.Remove(b.Context(), job.Turn))
			}
		})
	}
}
