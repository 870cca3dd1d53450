package runnertest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/turn"
)

// unique prints something else each time that it is executed.
const unique = "od -An -N16 -tx1 /dev/urandom"

var tests = []struct {
	name string
	run  func(*testing.T, *rig)
}{
	{"the exit status and the log are the command's", func(t *testing.T, r *rig) {
		log := r.ended(r.start(r.shell("echo one; echo two >&2; echo three; exit 3")), runner.Exited, 3)
		require.Equal(t, "one\ntwo\nthree\n", log)
	}},
	{"the last layer wins, and no Job changes one", func(t *testing.T, r *rig) {
		layers := []string{
			r.layer(map[string]string{"repo/a": "low ", "repo/b": "low ", "repo/c/d": "folder", "home/cache": "cached ", "repo/link": "-> /no/such/file"}),
			r.layer(map[string]string{"repo/b": "high ", "repo/c": "file ", "repo/run": "#!/bin/sh\necho ran"}),
		}
		for range 2 {
			job := r.shell("cat a b c ~/cache && readlink link && ./run && test ! -e new && touch new ~/new && echo poison | tee a b ~/cache >/dev/null")
			job.Layers = layers
			require.Equal(t, "low high file cached /no/such/file\nran\n", r.ok(job))
		}
		require.Equal(t, "low ", r.read(layers[0], "repo/a"))
	}},
	{"paths are fixed, and a read-only checkout is read-only", func(t *testing.T, r *rig) {
		job := r.shell(`echo "$PWD $HOME"; touch ~/new "${TMPDIR:-/tmp}/new" && cat a; touch new 2>/dev/null && echo wrote; true`)
		job.Layers, job.ReadOnly = []string{r.layer(map[string]string{"repo/a": "read\n"})}, true
		log := r.ok(job)
		require.Contains(t, log, "read\n")
		if r.Isolates {
			require.Equal(t, "/crucible/repo /crucible/home\nread\n", log)
		}
	}},
	{"output comes back whatever the exit status", func(t *testing.T, r *rig) {
		job := r.withOutput("mkdir ../out/d && echo kept > ../out/d/file && ln -s /etc/passwd ../out/link; exit 1")
		r.ended(r.start(job), runner.Exited, 1)
		require.Equal(t, "kept\n", r.read(job.Output, "d/file"))
		target, err := os.Readlink(filepath.Join(job.Output, "link"))
		require.NoError(t, err)
		require.Equal(t, "/etc/passwd", target)
	}},
	{"secrets are variables, and the runner's own are hidden", func(t *testing.T, r *rig) {
		job := r.withOutput(`printf %s "$KEY" > ../out/key; env | grep ^CRUCIBLE_; true`)
		job.Secrets = map[domain.EnvName]domain.Secret{"KEY": "two\nlines $(of) text"}
		require.Empty(t, r.ok(job))
		require.Equal(t, "two\nlines $(of) text", r.read(job.Output, "key"))
	}},
	{"an agent reaches the gateway", func(t *testing.T, r *rig) {
		long := domain.Duration(time.Minute)
		job := r.job(turn.Task{Turn: &domain.TurnSpec{
			Kind: domain.TurnGround, Deadlines: domain.Deadlines{Ground: long, Stall: long},
			Agent: domain.Agent{Kind: domain.AgentCommand, Command: `git ls-remote "$ANTHROPIC_BASE_URL/$ANTHROPIC_API_KEY"`},
		}})
		job.Network, job.Secrets = runner.Gateway, map[domain.EnvName]domain.Secret{turn.EnvToken: "turn-token"}
		job.Output, job.MaxOutput = filepath.Join(t.TempDir(), "out"), 1<<20
		log := r.ok(job)
		require.Len(t, r.calls, 1, log)
		require.Equal(t, "/turn-token/info/refs", <-r.calls)
	}},
	{"a flood of output keeps its start and its end", func(t *testing.T, r *rig) {
		log := r.ok(r.shell("echo first; yes " + strings.Repeat("x", 1000) + " | head -n 12000; echo last"))
		require.LessOrEqual(t, len(log), runner.MaxLog)
		require.True(t, strings.HasPrefix(log, "first\n") && strings.HasSuffix(log, "\nlast\n"))
		require.Contains(t, log, "bytes left out]")
	}},
	{"a child that lingers does not hold the Job", func(t *testing.T, r *rig) {
		require.Equal(t, "done\n", r.ok(r.shell("sleep 3600 & echo done")))
	}},
	{"the deadline ends a Job", func(_ *testing.T, r *rig) {
		job := r.shell("trap '' TERM; sleep 3600")
		job.Deadline = 300 * time.Millisecond
		r.ended(r.start(job), runner.TimedOut, 0)
	}},
	{"a stopped Job hands back its output", func(t *testing.T, r *rig) {
		job := r.withOutput("echo kept > ../out/file; echo ready; sleep 3600")
		c := r.running(job)
		c.cancel(domain.ErrStopped)
		r.ended(c, runner.Stopped, 0)
		require.Equal(t, "kept\n", r.read(job.Output, "file"))
	}},
	{"a Job is executed once until it is removed", func(t *testing.T, r *rig) {
		job := r.shell(unique + "; exit 7")
		first := r.ended(r.start(job), runner.Exited, 7)
		r.runner = r.Start()
		require.Equal(t, first, r.ended(r.start(job), runner.Exited, 7))
		require.NoError(t, r.runner.Remove(t.Context(), job.Turn))
		require.NoError(t, r.runner.Remove(t.Context(), job.Turn))

		job.Step = "other"
		require.NotEqual(t, first, r.ended(r.start(job), runner.Exited, 7))
	}},
	{"a paid Job that is gone is not started again", func(t *testing.T, r *rig) {
		job := r.shell("echo paid")
		job.AdoptOnly = true
		require.Empty(t, r.ended(r.start(job), runner.Lost, 0))
	}},
	{"after a shutdown a Job is adopted or lost", func(t *testing.T, r *rig) {
		job := r.shell(unique + "; echo ready; sleep 3600")
		c := r.running(job)
		c.cancel(errors.New("shutting down"))
		<-c.done
		require.ErrorIs(t, c.err, context.Canceled)
		first, _, _ := strings.Cut(c.log.String(), "ready")

		r.runner = r.Start()
		if !r.Outlives {
			require.Contains(t, r.ended(r.start(job), runner.Lost, 0), first)
			return
		}
		c = r.running(job)
		c.cancel(domain.ErrStopped)
		require.Contains(t, r.ended(c, runner.Stopped, 0), first)
	}},
}
