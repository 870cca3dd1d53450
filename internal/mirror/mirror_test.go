package mirror

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
)

const repo domain.Repo = "acme/widgets"

type oneRemote domain.Remote

func (r oneRemote) Remote(context.Context, domain.Repo) (domain.Remote, error) {
	return domain.Remote(r), nil
}

// fixture is a mirror of a repository on disk.
type fixture struct {
	*Mirror
	tb       testing.TB
	upstream string
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{tb: tb, upstream: tb.TempDir()}
	f.git("init", "--quiet")
	f.Mirror = New(filepath.Join(tb.TempDir(), `odd: "name" [x]`), oneRemote{URL: f.upstream, DefaultBranch: "main"}, testenv.Env(tb))
	return f
}

func (f *fixture) git(args ...string) string { return testenv.Git(f.tb, f.upstream, args...) }

// write takes paths and contents in turn.
func (f *fixture) write(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(f.upstream, pairs[i])
		require.NoError(f.tb, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(f.tb, os.WriteFile(path, []byte(pairs[i+1]), 0o644))
	}
}

func (f *fixture) commit(pairs ...string) domain.Commit {
	f.write(pairs...)
	f.git("add", "-A")
	f.git("-c", "gc.auto=0", "commit", "--quiet", "--allow-empty", "-m", "Change")
	return domain.Commit(f.git("rev-parse", "HEAD"))
}

func (f *fixture) head() domain.Commit {
	head, err := f.Head(f.tb.Context(), repo)
	require.NoError(f.tb, err)
	return head
}

func (f *fixture) checkout(commit domain.Commit) string {
	dir := filepath.Join(f.tb.TempDir(), "work")
	require.NoError(f.tb, f.Checkout(f.tb.Context(), repo, commit, dir))
	return dir
}

func (f *fixture) read(commit domain.Commit, path string) string {
	data, err := f.ReadFile(f.tb.Context(), repo, commit, path)
	require.NoError(f.tb, err)
	return string(data)
}

func (f *fixture) path(parts ...string) string {
	return filepath.Join(append([]string{f.dir, string(repo)}, parts...)...)
}

const editA = "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n"

func TestFromHeadToACheckoutOfAPatch(t *testing.T) {
	f := newFixture(t)
	base := f.commit("a.txt", "one\n")
	require.Equal(t, base, f.head())

	applied, err := f.Apply(t.Context(), repo, base, []byte(editA), []domain.File{{Path: "t/check.sh", Executable: true, Data: []byte("true\n")}})
	require.NoError(t, err)
	require.Equal(t, []Change{{Path: "a.txt"}}, applied.Changes)
	require.Equal(t, "two\n", f.read(applied.Commit, "a.txt"))

	dir := f.checkout(applied.Commit)
	require.Empty(t, testenv.Git(t, dir, "status", "--porcelain"))
	require.Empty(t, testenv.Git(t, dir, "fsck", "--strict"))
	require.EqualValues(t, base, testenv.Git(t, dir, "rev-parse", "HEAD^"))
	info, err := os.Stat(filepath.Join(dir, "t/check.sh"))
	require.NoError(t, err)
	require.NotZero(t, info.Mode()&0o100)
}
