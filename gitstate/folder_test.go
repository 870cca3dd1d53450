package gitstate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/testenv"
)

const tightCap = "  run_usd: 1\n"

func TestWatchFollowsRenamedSaves(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, profilePath, budget(9)+tightCap)
	s := open(t, dir)
	await := watch(t, s)
	await(9)
	for daily := range 3 {
		write(t, dir, "profiles/.default.yaml.tmp", budget(daily))
		require.NoError(t, os.Rename(filepath.Join(dir, "profiles/.default.yaml.tmp"), filepath.Join(dir, profilePath)))
		await(daily)
	}
	write(t, dir, profilePath, budget(7))
	await(7)
	require.Empty(t, commitBack(t, s, inForce(t, s, 7), "one"))
	require.NoDirExists(t, filepath.Join(dir, renderedDir))
}

// The steps are the kubelet's.
func TestWatchFollowsConfigMapSwaps(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	swap := func(n int, text string) {
		write(t, dir, fmt.Sprintf("..%d/%s", n, profilePath), text)
		require.NoError(t, os.Symlink(fmt.Sprint("..", n), filepath.Join(dir, "..data_tmp")))
		require.NoError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		require.NoError(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint("..", n-1))))
	}
	swap(0, budget(9)+tightCap)
	require.NoError(t, os.Symlink("..data/profiles", filepath.Join(dir, "profiles")))
	await := watch(t, open(t, dir))
	await(9)
	for n := 1; n <= 3; n++ {
		swap(n, budget(n))
		await(n)
	}
}

func TestAWriterThatDiedChangesNothing(t *testing.T) {
	t.Parallel()
	dir, state := t.TempDir(), t.TempDir()
	start := func() *Source {
		s, err := Open(Options{Location: dir, Profile: "default", StateDir: state, Env: testenv.Env(t)})
		require.NoError(t, err)
		return s
	}
	write(t, dir, profilePath, budget(50)+tightCap+"paused: true\n")
	s := start()
	inForce(t, s, 50)

	write(t, dir, profilePath, budget(60))
	rejected(t, start(), "ends short of caps.run_usd")
	write(t, dir, profilePath, budget(60)+tightCap)
	rejected(t, s, "ends short of paused")
	rejected(t, start(), "ends short of paused")

	write(t, dir, profilePath, budget(60)+tightCap+"# end\n")
	inForce(t, s, 60)
	write(t, dir, profilePath, budget(70)+tightCap)
	rejected(t, s, "ends short of its last line")

	write(t, dir, profilePath, budget(70)+tightCap+"paused: true\n# end\n")
	inForce(t, s, 70)
	write(t, dir, profilePath, budget(80)+tightCap)
	inForce(t, start(), 80) // an edit between two runs that loses no cap
}

func TestANewFileThatIsWrittenUnderItsNameIsNoRename(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, profilePath, budget(50)+tightCap)
	s := open(t, dir)
	watch(t, s)(50)
	require.NoError(t, os.Rename(filepath.Join(dir, profilePath), filepath.Join(dir, profilePath+"~")))
	write(t, dir, profilePath, budget(60))
	rejected(t, s, "may be half-written")
}

func TestNoPrefixOfAnEditTakesForce(t *testing.T) {
	t.Parallel()
	const old = `ranker: {provider: anthropic, model: claude-haiku-5-5}
caps:
  daily_usd: 50
  run_usd: 15
agent:
  kind: claude
  provider: anthropic
  model: claude-sonnet-5-5
repos:
  - name: acme/a
  - name: acme/b
    labels:
      skip:
        - wontfix
        - question
    test: |
      make lint
      make test
paused: true
cadence:
  config: 1m30s
`
	files := func(text string) profile.Files { return profile.Files{Path: profilePath, Data: []byte(text)} }
	next := strings.Replace(old, "50", "60", 1)
	want, err := profile.Parse(profilePath, []byte(next))
	require.NoError(t, err)
	valid := 0
	for end := range len(next) {
		if p, err := profile.Parse(profilePath, []byte(next[:end])); err == nil && len(profile.Diff(want, p)) > 0 {
			valid++
			require.NotEmpty(t, cutShort(files(old), files(next[:end])), next[:end])
		}
	}
	require.Greater(t, valid, 40)

	for _, edit := range [][2]string{
		{"  run_usd: 15\n", ""}, {"paused: true\n", ""}, {"  - name: acme/a\n", ""}, {"1m30s", "1m"},
		{"1m30s\n", "1m30s\nallow_t3: true"}, {"cadence:\n  config: 1m30s", "cadence: {}"},
	} {
		require.Empty(t, cutShort(files(old), files(strings.Replace(old, edit[0], edit[1], 1))), edit)
	}
}

func TestAFolderThatIsGoneIsUnreachable(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "config")
	_, ok := LocalDir(dir)
	require.False(t, ok)
	write(t, dir, profilePath, "")
	s := open(t, dir)
	rejected(t, s, "is empty")
	require.NoError(t, os.RemoveAll(dir))
	_, err := s.Current(t.Context())
	require.ErrorIs(t, err, os.ErrNotExist)
}
