package pack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

const (
	manifest = "goal: Sums are right\njudge: {kind: test, run: sh check.sh, expect: '^ok$'}\n"
	patch    = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
)

// folder is a valid pack, with pairs of name and text written over it.
func folder(t *testing.T, files ...string) string {
	dir := t.TempDir()
	files = append([]string{ManifestFile, manifest, PatchFile, patch, "files/check.sh", "echo ok\n"}, files...)
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, files[i])), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o644))
	}
	return dir
}

func TestAPackSurvivesWritingAndReading(t *testing.T) {
	dir := folder(t, ManifestFile, manifest+"ship: [./a/b_test.go, files/a.txt]\n", "files/a/b_test.go", "b", "files/a.txt", "", "notes.md", "ignored")
	require.NoError(t, os.Chmod(filepath.Join(dir, "files/check.sh"), 0o755))
	p, err := Read(dir)
	require.NoError(t, err)
	require.Equal(t, domain.Manifest{Goal: "Sums are right", Judge: domain.Judge{Kind: domain.JudgeTest, Run: "sh check.sh", Expect: "^ok$"}, Ship: []string{"a/b_test.go", "a.txt"}}, p.Manifest)
	require.Equal(t, []domain.File{{Path: "a.txt", Data: []byte{}}, {Path: "a/b_test.go", Data: []byte("b")}, {Path: "check.sh", Executable: true, Data: []byte("echo ok\n")}}, p.Files)

	out := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, Write(out, p))
	again, err := ReadFS(os.DirFS(out))
	require.NoError(t, err)
	require.Equal(t, p, again)
	require.ErrorIs(t, Write(out, p), os.ErrExist)
	require.ErrorContains(t, Write(t.TempDir(), &domain.Pack{Files: []domain.File{{Path: "../up"}}}), "not a clean relative path")
}

func TestFaults(t *testing.T) {
	judge := func(fields string) []string {
		return []string{ManifestFile, "goal: g\njudge: {run: r, " + fields + "}\n"}
	}
	for _, c := range []struct {
		want  string
		files []string
	}{
		{"pack.yaml: is empty", []string{ManifestFile, ""}},
		{"pack.yaml:2: judge.expect: error parsing regexp", judge("kind: test, expect: '(?=x)'")},
		{"judge.expect: is required", judge("kind: test")},
		{"judge.direction: is required", judge("kind: measure")},
		{"for a measure only", judge("kind: test, expect: x, direction: lower")},
		{"must be one of test, measure", judge("kind: vibes")},
		{`"../pack.yaml" is not a file under files/`, []string{ManifestFile, manifest + "ship: [../pack.yaml]"}},
		{"listed twice", []string{ManifestFile, manifest + "ship: [check.sh, ./check.sh]"}},
		{"is CI configuration", []string{ManifestFile, manifest + "ship: [.GitHub/workflows/a.yml]", "files/.GitHub/workflows/a.yml", ""}},
		{"is a .git path", []string{"files/.git/hooks/pre-commit", ""}},
		{"is a .git path", []string{"files/sub/.GIT", ""}},
		{"is a .git path", []string{"files/.g\u200cit./config", ""}},
		{"control character", []string{"files/a\x1b[2J", ""}},
		{"changes nothing", []string{PatchFile, ""}},
		{"changes nothing", []string{PatchFile, "I could not fix it.\n"}},
		{"good.patch:3: \"b/../x\" is not a clean relative path", []string{PatchFile, strings.Replace(patch, "+++ b/f", "+++ b/../x", 1)}},
		{"is a .git path", []string{PatchFile, "diff --git a/f b/.git/config\nrename from f\nrename to \"\\056git/config\"\n"}},
	} {
		_, err := Read(folder(t, c.files...))
		require.ErrorContains(t, err, c.want)
		require.Len(t, err, 1, c.want)
		require.NotContains(t, err.Error(), "\x1b")
	}
}

func TestOnlyRegularFilesAreRead(t *testing.T) {
	dir, outside := folder(t), folder(t)
	require.NoError(t, os.Remove(filepath.Join(dir, ManifestFile)))
	require.NoError(t, os.Remove(filepath.Join(dir, PatchFile)))
	require.NoError(t, os.Symlink(filepath.Join(outside, ManifestFile), filepath.Join(dir, ManifestFile)))
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "files/out")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "files/pipe"), 0o644))
	_, err := Read(dir)
	require.Error(t, err)
	require.Regexp(t, `^files/out: is a symlink.*\nfiles/pipe: is not a regular file\npack.yaml: is a symlink.*\ngood.patch: is missing.*$`, err.Error())

	_, err = Read(filepath.Join(dir, "files/pipe"))
	require.ErrorContains(t, err, "not a directory")
}

func TestLimits(t *testing.T) {
	dir := folder(t)
	room := int64(domain.MaxPackBytes - len(manifest) - len(patch))
	for size, fits := range map[int64]bool{room: true, room + 1: false, 1 << 40: false} {
		require.NoError(t, os.Truncate(filepath.Join(dir, "files/check.sh"), size))
		_, err := Read(dir)
		require.Equal(t, fits, err == nil, "%d: %v", size, err)
	}

	fsys := fstest.MapFS{ManifestFile: {Data: []byte(manifest)}, PatchFile: {Data: []byte(patch)}}
	for i := len(fsys); i < domain.MaxPackFiles; i++ {
		fsys[fmt.Sprint("files/", i)] = &fstest.MapFile{}
	}
	_, err := ReadFS(fsys)
	require.NoError(t, err)
	fsys["files/last"] = &fstest.MapFile{}
	_, err = ReadFS(fsys)
	require.ErrorContains(t, err, "limit of 200 files")

	for i := range maxEntries {
		fsys[fmt.Sprint("files/empty", i)] = &fstest.MapFile{Mode: os.ModeDir}
	}
	_, err = ReadFS(fsys)
	require.ErrorContains(t, err, "entries")
}

func TestNamesThatDifferOnlyInCase(t *testing.T) {
	_, err := ReadFS(fstest.MapFS{"files/a/x": {}, "files/A/y": {}})
	require.ErrorContains(t, err, "only in letter case")
}

func TestIsCIConfig(t *testing.T) {
	for _, name := range []string{".github/workflows/ci.yml", "./.GITHUB/actions/a/index.js", ".github", ".gitlab-ci.yml", ".circleci/config.yml", "ci/Jenkinsfile", "tools/action.yaml"} {
		require.True(t, IsCIConfig(name), name)
	}
	for _, name := range []string{".github/ISSUE_TEMPLATE/bug.md", ".github/workflows.md", "action.go", "src/jenkinsfile.go", "ci_test.go", "."} {
		require.False(t, IsCIConfig(name), name)
	}
}

func FuzzReadFS(f *testing.F) {
	f.Add(manifest+"ship: [a]", patch)
	f.Fuzz(func(t *testing.T, manifest, patch string) {
		p, err := ReadFS(fstest.MapFS{ManifestFile: {Data: []byte(manifest)}, PatchFile: {Data: []byte(patch)}, "files/a": {}})
		if err == nil {
			require.NotEmpty(t, p.Judge.Run)
			require.Subset(t, []string{"a"}, p.Ship)
		}
	})
}
