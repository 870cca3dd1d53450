package gitstate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

func TestOnlyCommitsTakeForce(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	write(t, c.dir, profilePath, budget(1))
	s := open(t, c.dir)
	_, err := s.Current(t.Context())
	require.ErrorContains(t, err, "git commit")
	c.commit("README.md", "")
	rejected(t, s, "commit the profile")

	revision := c.commit(profilePath, budget(2))
	preview, err := s.Preview(t.Context())
	require.NoError(t, err)
	require.Equal(t, inForce(t, s, 2), preview)

	write(t, c.dir, profilePath, budget(3))
	require.Equal(t, revision, inForce(t, s, 2).Revision)
	preview, err = s.Preview(t.Context())
	require.NoError(t, err)
	require.Equal(t, 3*domain.Dollar, preview.Profile.Caps.Daily)
	require.NotEqual(t, revision, preview.Revision)

	revision = c.commit("schema.cue", "#Profile: caps: daily_usd: <=1")
	require.Equal(t, revision, rejected(t, s, "refused by schema.cue"))
	require.Empty(t, s.URL())
}

func TestWatchFollowsRefs(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.commit(profilePath, budget(1))
	await := watch(t, open(t, c.dir))
	await(1)
	c.commit(profilePath, budget(2))
	await(2)
	c.git("switch", "-c", "team/ops/live")
	c.commit(profilePath, budget(3))
	await(3)
	c.git("gc", "--prune=now")
	c.commit(profilePath, budget(4))
	await(4)
	c.git("reset", "--hard", "HEAD~2")
	await(2)
}

func TestKindsOfLocalRepository(t *testing.T) {
	t.Parallel()
	c, elsewhere := newClone(t), t.TempDir()
	c.commit(profilePath, budget(1))
	c.commit("ops/shared.yaml", budget(2))
	require.NoError(t, os.Mkdir(filepath.Join(c.dir, "ops/profiles"), 0o755))
	require.NoError(t, os.Symlink("../shared.yaml", filepath.Join(c.dir, "ops", profilePath)))
	c.git("add", "ops")
	c.commit("README.md", "")
	linked := clone{t, filepath.Join(elsewhere, "linked")}
	c.git("worktree", "add", "-b", "live", linked.dir)
	c.git("config", "extensions.worktreeConfig", "true")
	linked.commit(profilePath, budget(3))
	c.git("clone", "--bare", ".", filepath.Join(elsewhere, "bare"))
	c.git("clone", "--shared", ".", filepath.Join(elsewhere, "shared"))
	c.git("clone", "--depth=1", "file://"+c.dir, filepath.Join(elsewhere, "shallow"))

	for location, daily := range map[string]int{
		c.dir + "/ops": 2, c.dir + "//ops": 2, c.dir + "?ref=live": 3, linked.dir: 3,
		elsewhere + "/bare": 1, elsewhere + "/shared": 1, elsewhere + "/shallow": 1,
	} {
		s := open(t, location)
		commitBack(t, s, inForce(t, s, daily), location)
		_, err := s.Preview(t.Context())
		require.NoError(t, err, location)
		rendered, err := s.Rendered(t.Context())
		require.NoError(t, err)
		require.Equal(t, manifests(location), rendered)
	}
	require.Equal(t, "role", c.git("show", "crucible/rendered:ops/rendered/default/extra/role.yaml"))
	c.git("fsck", "--strict")
}

func TestASchemaThatLeadsNowhereIsNotAnAbsentOne(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	require.NoError(t, os.Symlink("../policy.cue", filepath.Join(c.dir, "schema.cue")))
	c.git("add", "schema.cue")
	c.commit(profilePath, budget(1))
	s := open(t, c.dir)
	rejected(t, s, "schema.cue: is not a regular file")
	_, err := s.Preview(t.Context())
	require.ErrorContains(t, err, "schema.cue: is not a regular file")
}

func TestCommitBackLeavesTheCheckoutAlone(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	revision := c.commit(profilePath, budget(1)+"commit: {sign_off: true}\n")
	write(t, c.dir, "staged", "")
	c.git("add", "staged")
	status, s := c.git("status", "--porcelain=v2", "--branch"), open(t, c.dir)
	index, err := os.ReadFile(filepath.Join(c.dir, ".git/index"))
	require.NoError(t, err)
	cfg := inForce(t, s, 1)

	first := commitBack(t, s, cfg, "one")
	require.Empty(t, commitBack(t, s, cfg, "one"))
	c.git("pack-refs", "--all")
	second, err := s.CommitBack(t.Context(), cfg, map[string][]byte{"only.yaml": nil})
	require.NoError(t, err)

	after, err := os.ReadFile(filepath.Join(c.dir, ".git/index"))
	require.NoError(t, err)
	require.Equal(t, index, after)
	require.Equal(t, status, c.git("status", "--porcelain=v2", "--branch"))
	require.Equal(t, string(second)+"\n"+string(first)+"\n"+string(revision), c.git("rev-list", "crucible/rendered"))
	require.Equal(t, profilePath+"\nrendered/default/only.yaml", c.git("ls-tree", "-r", "--name-only", "crucible/rendered"))
	require.Contains(t, c.git("log", "-1", "crucible/rendered"), "Signed-off-by: Crucible <")

	c.git("merge", "crucible/rendered")
	require.Equal(t, revision, inForce(t, s, 1).Revision)

	lock := filepath.Join(c.dir, ".git/refs/heads/crucible/rendered.lock")
	write(t, "", lock, "")
	_, err = s.CommitBack(t.Context(), cfg, manifests("two"))
	require.ErrorContains(t, err, "rendered.lock exists")
	require.NoError(t, os.Remove(lock))

	c.git("worktree", "add", filepath.Join(t.TempDir(), "linked"), "crucible/rendered")
	_, err = s.CommitBack(t.Context(), cfg, manifests("two"))
	require.ErrorContains(t, err, "is checked out")
	require.Equal(t, string(second), c.git("rev-parse", "crucible/rendered"))
}

func TestCommitBackKeepsAFileNamedRendered(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.commit(profilePath, budget(1))
	c.commit("rendered", "mine")
	s := open(t, c.dir)
	_, err := s.CommitBack(t.Context(), inForce(t, s, 1), manifests("one"))
	require.ErrorContains(t, err, "rendered is not a folder")
}

// BenchmarkIdle is the cost of a pass in which nothing has changed, beside its floor: reading the file.
func BenchmarkIdle(b *testing.B) {
	c, plain := newClone(b), b.TempDir()
	c.commit(profilePath, budget(1))
	write(b, plain, profilePath, budget(1))
	for name, s := range map[string]*Source{"checkout": open(b, c.dir), "folder": open(b, plain)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Current(b.Context())
				require.NoError(b, err)
			}
		})
	}
	b.Run("floor", func(b *testing.B) {
		for b.Loop() {
			_, err := os.ReadFile(filepath.Join(plain, profilePath))
			require.NoError(b, err)
		}
	})
}
