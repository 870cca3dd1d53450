//go:build e2e

package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

// onDisk is a remote that is a folder.
type onDisk string

func (dir onDisk) Remote(context.Context, domain.Repo) (domain.Remote, error) {
	return domain.Remote{URL: string(dir), DefaultBranch: "main"}, nil
}

// BenchmarkCheckout has 20,000 files and 100 commits.
func BenchmarkCheckout(b *testing.B) {
	upstream := b.TempDir()
	git := func(args ...string) { testenv.Git(b, upstream, append([]string{"-c", "gc.auto=0"}, args...)...) }
	write := func(i, version int) (path string) {
		var text strings.Builder
		for line := range 40 {
			fmt.Fprintf(&text, "func f%d() string { return %q }\n", line, domain.DigestOf(fmt.Append(nil, i, line)).Short())
		}
		path = filepath.Join(upstream, fmt.Sprintf("pkg%d/file%d.go", i/50, i))
		require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(b, os.WriteFile(path, []byte(text.String()+strconv.Itoa(version)), 0o600))
		return path
	}
	for i := range 20_000 {
		write(i, 0)
	}
	git("init")
	git("add", ".")
	for version := range 100 {
		git("add", write(version*97, version))
		git("commit", "--quiet", "-m", "Change")
	}
	git("repack", "-adq")

	m := mirror.New(b.TempDir(), onDisk(upstream), testenv.Env(b))
	head, err := m.Head(b.Context(), rig.RepoName)
	require.NoError(b, err)
	took, floor := inTurn(5,
		func() { require.NoError(b, m.Checkout(b.Context(), rig.RepoName, head, b.TempDir())) },
		func() { git("clone", "--quiet", ".", b.TempDir()) })
	record(b, "", took.median(), floor.median(), 1.5)
}
