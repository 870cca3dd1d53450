package mirror

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func (f *fixture) age(by time.Duration, parts ...string) {
	then := time.Now().Add(-by)
	require.NoError(f.tb, os.Chtimes(f.path(parts...), then, then))
}

func (f *fixture) objects() string {
	return testenv.Git(f.tb, f.path("git"), "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
}

func TestALeaseOutlivesAForcePushAndThenExpires(t *testing.T) {
	f := newFixture(t)
	f.commit("a.txt", "one\n")
	used := f.commit("b.txt", "soon gone\n")
	f.head()
	scratch, err := f.Apply(t.Context(), repo, used, []byte(editA), nil)
	require.NoError(t, err)
	f.git("reset", "--quiet", "--hard", "HEAD^")
	f.git("reflog", "expire", "--expire=now", "--all")
	f.git("gc", "--quiet", "--prune=now")
	f.head()

	f.age(leaseTerm+time.Hour, "leases", string(used))
	f.age(leaseTerm+time.Hour, "leases", string(scratch.Commit))
	f.checkout(scratch.Commit) // renews the lease
	f.age(2*tidyEvery, tidyStamp)
	f.head()
	require.Equal(t, "soon gone\n", f.read(used, "b.txt"))
	require.Equal(t, "two\n", f.read(scratch.Commit, "a.txt"))

	f.age(leaseTerm+time.Hour, "leases", string(used))
	f.age(leaseTerm+time.Hour, "leases", string(scratch.Commit))
	f.age(2*tidyEvery, tidyStamp)
	f.head()
	require.Equal(t, f.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)"), f.objects())
}

func TestWhatAKilledProcessLeavesIsCleared(t *testing.T) {
	f := newFixture(t)
	f.commit("a.txt", "one\n")
	litter := func(names ...string) {
		for _, name := range names {
			require.NoError(t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
			require.NoError(t, touch(f.path(name)))
		}
	}
	litter("tmp/init1/config.lock", useLock, fetchLock)
	first := f.head()

	litter("git/"+defaultRef+".lock", "git/packed-refs.lock")
	require.Equal(t, f.commit("a.txt", "two\n"), f.head())

	left := []string{"git/objects/pack/tmp_pack_x", "git/objects/pack/.tmp-1-pack-x.pack", "git/refs/leased/" + string(first) + ".lock", "git/" + otherRef + ".lock", "tmp/index1/index.lock"}
	litter(left...)
	require.Equal(t, f.commit("a.txt", "three\n"), f.head())
	for _, name := range left {
		require.NoFileExists(t, f.path(name))
	}

	require.NoError(t, os.RemoveAll(f.path("git")))
	require.Equal(t, "one\n", f.read(first, "a.txt"))
}

var victimOf = flag.String("victim-of", "", "internal: the folder of the mirror to work on until killed")

func TestAKillAtAnyMomentDoesNoHarm(t *testing.T) {
	if *victimOf != "" {
		f := &fixture{Mirror: New(*victimOf, oneRemote{URL: flag.Arg(0), DefaultBranch: "main"}, os.Getenv), tb: t}
		for fmt.Println("working"); ; _ = os.Remove(f.path(tidyStamp)) {
			_, err := f.Apply(t.Context(), repo, f.head(), []byte(editA), nil)
			require.NoError(t, err)
		}
	}
	f := newFixture(t)
	for i := range 16 {
		want := f.commit("a.txt", "one\n", "b.txt", strconv.Itoa(i))
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m", "-victim-of="+f.dir, f.upstream)
		victim.Env = testenv.Environ(t)
		out, err := victim.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, victim.Start())
		_, _ = out.Read(make([]byte, 1))
		time.Sleep(time.Duration(i) * 4 * time.Millisecond)
		require.NoError(t, victim.Process.Kill()) // its git lives on
		require.ErrorContains(t, victim.Wait(), "killed")

		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*2*time.Millisecond) // and this one's is killed
		_, _ = f.Head(ctx, repo)
		cancel()
		require.Equal(t, want, f.head())
	}
	s, err := f.locate(repo)
	require.NoError(t, err)
	_, unlock, err := s.lock(t.Context(), useLock, exclusive) // waits for the last orphan
	require.NoError(t, err)
	defer unlock()
	testenv.Git(t, f.path("git"), "fsck", "--strict")
}

func TestMirrorsShareAFolder(t *testing.T) {
	f := newFixture(t)
	f.commit("a.txt", "one\n")
	var group errgroup.Group
	for i := range 8 {
		m, dir := New(f.dir, f.remotes, f.env), t.TempDir()
		group.Go(func() error {
			_ = os.Remove(f.path(tidyStamp))
			head, err := m.Head(t.Context(), repo)
			if err != nil {
				return err
			}
			applied, err := m.Apply(t.Context(), repo, head, []byte(editA), []domain.File{{Path: strconv.Itoa(i % 2)}})
			if err != nil {
				return err
			}
			return m.Checkout(t.Context(), repo, applied.Commit, dir)
		})
	}
	require.NoError(t, group.Wait())
}
