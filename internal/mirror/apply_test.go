package mirror

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

func create(path, mode, line string) string {
	return fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode %s\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%[3]s\n", path, mode, line)
}

func link(path, target string) string {
	return create(path, modeLink, target) + "\\ No newline at end of file\n"
}

func TestApplyReportsThePatchAlone(t *testing.T) {
	f := newFixture(t)
	base := f.commit("a.txt", "one\n", "old_test.go", "kept whole\n", "gone", "x\n", "dos.txt", "a\r\n")
	f.git("mv", "old_test.go", "new name.go")
	f.git("rm", "--quiet", "gone")
	f.write("a.txt", "two \n", "é.bin", "\x00\x01", "dos.txt", "b\r\n")
	f.git("add", "-A")
	patch := []byte(f.git("diff", "--cached", "--binary", "-M") + "\n\n")
	overlay := []domain.File{{Path: "a.txt", Data: []byte("frozen\n")}, {Path: "extra"}}

	applied, err := f.Apply(t.Context(), repo, base, patch, overlay)
	require.NoError(t, err)
	require.Equal(t, []Change{{"a.txt", false}, {"dos.txt", false}, {"gone", false}, {"new name.go", true}, {"old_test.go", false}, {"é.bin", true}}, applied.Changes)
	require.Equal(t, "frozen\n", f.read(applied.Commit, "a.txt"))
	require.Equal(t, "b\r\n", f.read(applied.Commit, "dos.txt"))
	require.Equal(t, "\x00\x01", f.read(applied.Commit, "é.bin"))

	again, err := New(t.TempDir(), f.remotes, f.env).Apply(t.Context(), repo, base, patch, overlay)
	require.NoError(t, err)
	require.Equal(t, applied, again)

	none, err := f.Apply(t.Context(), repo, base, nil, nil)
	require.NoError(t, err)
	require.Empty(t, none.Changes)
	require.EqualValues(t, f.git("rev-parse", "HEAD^{tree}"), none.Tree)
}

func TestApplyRefuses(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, os.Symlink("/tmp", filepath.Join(f.upstream, "out")))
	base := f.commit("a.txt", "one\n", "big", strings.Repeat("0123456789abcde\n", 1<<16))
	copies := func(n int) (patch string) {
		for i := range n {
			patch += fmt.Sprintf("diff --git a/big b/c%d\nsimilarity index 100%%\ncopy from big\ncopy to c%[1]d\n", i)
		}
		return patch
	}
	bomb := "diff --git a/z b/z\nnew file mode 100644\nindex " + strings.Repeat("0", 40) + ".." + strings.Repeat("1", 40) + "\nGIT binary patch\nliteral 90000000000\nHcmV?d00001\n\n"
	for name, c := range map[string]struct{ patch, says string }{
		"prose":               {"I fixed it.", "does not apply"},
		"other context":       {strings.ReplaceAll(editA, "-one", "-zero"), "a.txt"},
		".git":                {create(".git/hooks/post-checkout", modeExecutable, "x"), "invalid path"},
		".git, deeper":        {create("sub/.GIT/config", modeFile, "x"), "invalid path"},
		".git, on macOS":      {create(".g\u200cit/config", modeFile, "x"), "invalid path"},
		"parent folder":       {create("../x", modeFile, "x"), "invalid path"},
		"through a link":      {create("out/x", modeFile, "x"), "symbolic link"},
		"through a new link":  {link("l", "sub") + create("l/x", modeFile, "x"), "symbolic link"},
		"absolute link":       {link("l", "/etc"), "symbolic link"},
		"link that climbs":    {link("sub/l", "../.."), "symbolic link"},
		"chain of links":      {link("here", ".") + link("up", "here/.."), "symbolic link"},
		"link to .git":        {link("l", ".git/config"), "symbolic link"},
		"gitlink":             {create("sub", modeSubmodule, "Subproject commit "+string(base)), "submodule"},
		".gitmodules":         {create(".gitmodules", modeFile, "x"), "submodule"},
		".gitattributes":      {create("t/.gitattributes", modeFile, "* ident"), "alter the judge"},
		"long":                {strings.Repeat("x", domain.MaxPatchBytes+1), "10 MiB"},
		"large once applied":  {copies(101), "100 MiB"},
		"claims to be a bomb": {bomb, "does not apply"},
	} {
		_, err := f.Apply(t.Context(), repo, base, []byte(c.patch), nil)
		require.ErrorIs(t, err, ErrPatch, name)
		require.ErrorContains(t, err, c.says, name)
	}
	for _, path := range []string{".git/config", "../x", "/x", "a\x00b"} {
		_, err := f.Apply(t.Context(), repo, base, nil, []domain.File{{Path: path}})
		require.ErrorIs(t, err, ErrPatch, path)
	}
	scratch, err := os.ReadDir(f.path("tmp"))
	require.NoError(t, err)
	require.Empty(t, scratch)
}

func TestOverlayReplacesWhatAPatchPutsInItsWay(t *testing.T) {
	f := newFixture(t)
	base := f.commit("src/a.txt", "one\n")
	patch := link("tests", "src") + create("check.sh/x", modeFile, "x") + link("src/ok", "../src/a.txt")
	applied, err := f.Apply(t.Context(), repo, base, []byte(patch), []domain.File{{Path: "tests/a.txt"}, {Path: "check.sh"}})
	require.NoError(t, err)
	require.Equal(t, "one\n", f.read(applied.Commit, "src/a.txt"))
	require.Empty(t, f.read(applied.Commit, "tests/a.txt"))
	require.Empty(t, f.read(applied.Commit, "check.sh"))
}

func TestReadFileFindsRegularFilesOnly(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, os.Symlink("dir/a.txt", filepath.Join(f.upstream, "link")))
	head := f.commit("dir/a.txt", "one\n", ":-*", "odd\n")
	require.Equal(t, "odd\n", f.read(head, ":-*"))
	for _, path := range []string{"", ".", "dir", "dir/", "link", "missing", "dir/*", "../a.txt", "/dir/a.txt", "dir/a.txt/x", "a\x00", "--help"} {
		_, err := f.ReadFile(t.Context(), repo, head, path)
		require.ErrorIs(t, err, fs.ErrNotExist, path)
	}
	_, err := f.ReadFile(t.Context(), repo, "--all", "dir/a.txt")
	require.ErrorContains(t, err, "not a commit")
	_, err = f.ReadFile(t.Context(), repo, domain.Commit(strings.Repeat("1", 40)), "dir/a.txt")
	require.ErrorIs(t, err, domain.ErrNotFound)
}
