package mirror

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
)

func TestCheckoutHoldsItsOwnHistoryAndNothingElse(t *testing.T) {
	f := newFixture(t)
	base := f.commit("a.txt", "one\n")
	f.git("switch", "--quiet", "-c", "pack")
	f.commit("good.patch", editA)
	f.git("switch", "--quiet", "main")
	want := strings.Fields(f.git("rev-list", "--objects", "--no-object-names", "main"))
	f.commit("later", "work on the default branch\n")
	f.head()
	_, err := f.Fetch(t.Context(), repo, repo, "pack")
	require.NoError(t, err)
	_, err = f.Apply(t.Context(), repo, base, []byte(editA), nil)
	require.NoError(t, err)

	dir := f.checkout(base)
	require.NoError(t, os.RemoveAll(f.dir))
	require.ElementsMatch(t, want, strings.Fields(testenv.Git(t, dir, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")))
	require.Empty(t, testenv.Git(t, dir, "remote"))
	require.Empty(t, testenv.Git(t, dir, "status", "--porcelain"))
}

func TestCheckoutKeepsNoWayBackToTheMirror(t *testing.T) {
	f := newFixture(t)
	dir := f.checkout(f.commit("a.txt", "one\n"))
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		require.EqualValues(t, 1, info.Sys().(*syscall.Stat_t).Nlink, path)
		data, err := os.ReadFile(path)
		require.NotContains(t, string(data), filepath.Dir(f.upstream), path)
		return err
	}))
	require.ErrorContains(t, f.Checkout(t.Context(), repo, f.head(), dir), "not empty")
	require.FileExists(t, filepath.Join(dir, "a.txt"))
}

func TestCheckoutCutsALongHistory(t *testing.T) {
	f := newFixture(t)
	f.commit("a.txt", "one\n")
	f.git("branch", "side")
	f.commit("b.txt", "main\n")
	head := f.git("rev-parse", "HEAD")
	for range historyDepth {
		head = f.git("commit-tree", "-p", head, "-m", "Again", "HEAD^{tree}")
	}
	f.git("update-ref", "HEAD", f.git("commit-tree", "-p", head, "-p", "side", "-m", "Merge", "HEAD^{tree}"))

	dir := f.checkout(f.head())
	require.Empty(t, testenv.Git(t, dir, "fsck", "--strict"))
	require.Equal(t, strconv.Itoa(historyDepth), testenv.Git(t, dir, "rev-list", "--count", "HEAD"))
	testenv.Git(t, dir, "commit", "--allow-empty", "-m", "An agent may commit")
}
