package mirror

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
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

// BenchmarkCheckout times a checkout of 20,000 files in turn with its floor, a local git clone.
func BenchmarkCheckout(b *testing.B) {
	f := newFixture(b)
	source := func(i, version int) []string {
		var text strings.Builder
		for line := range 40 {
			fmt.Fprintf(&text, "func f%d() string { return %q }\n", line, domain.DigestOf(fmt.Append(nil, i, line)).Short())
		}
		return []string{fmt.Sprintf("pkg%d/file%d.go", i/50, i), text.String() + strconv.Itoa(version)}
	}
	for i := range 20_000 {
		f.write(source(i, 0)...)
	}
	for version := range 2 * historyDepth {
		f.commit(source(version*97, version)...)
	}
	f.git("repack", "-adq")
	head := f.head()

	var ours, floor time.Duration
	timed := func(total *time.Duration, checkout func(dir string)) {
		dir := b.TempDir()
		start := time.Now()
		checkout(dir)
		*total += time.Since(start)
	}
	for b.Loop() {
		timed(&floor, func(dir string) { testenv.Git(b, dir, "clone", "--quiet", f.upstream, ".") })
		timed(&ours, func(dir string) { require.NoError(b, f.Checkout(b.Context(), repo, head, dir)) })
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(floor)/float64(b.N), "floor-ns/op")
	b.ReportMetric(float64(ours)/float64(floor), "x-floor")
}
