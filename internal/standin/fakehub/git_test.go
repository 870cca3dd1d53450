package fakehub_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func listening(t *testing.T, opts fakehub.Options) (*fakehub.Hub, *fakehub.Repo) {
	hub := fakehub.New(opts)
	_, err := hub.Listen("")
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	repo, err := hub.AddRepo("acme/widgets", fakehub.Files{"a.txt": "one\n", "bin/run me.sh": "#!/bin/sh\n"})
	require.NoError(t, err)
	return hub, repo
}

func withToken(repo *fakehub.Repo, token string) string {
	return strings.Replace(repo.CloneURL(), "://", "://x-access-token:"+token+"@", 1)
}

func TestAForksPullRequestFollowsPushesAndMerges(t *testing.T) {
	hub, repo := listening(t, fakehub.Options{Dir: filepath.Join(t.TempDir(), "hub")})
	issue := repo.OpenIssue(fakehub.Stranger, "It is wrong", "")
	fork, err := repo.Fork("acme-bot/widgets")
	require.NoError(t, err)
	work := t.TempDir()
	testenv.Git(t, work, "clone", withToken(fork, fakehub.Token), ".")
	require.Contains(t, testenv.Git(t, work, "ls-files", "--stage", "bin"), "100755")
	push := func(content []byte, commitArgs ...string) domain.Commit {
		require.NoError(t, os.WriteFile(filepath.Join(work, "a.txt"), content, 0o644))
		testenv.Git(t, work, append([]string{"commit", "-am", "Mend it"}, commitArgs...)...)
		testenv.Git(t, work, "push", "origin", "+HEAD:refs/heads/fix")
		return domain.Commit(testenv.Git(t, work, "rev-parse", "HEAD"))
	}
	large := make([]byte, 2<<20) // git sends this much in chunks
	rand.Read(large)
	first := push(large)

	pull, err := repo.OpenPull(fakehub.NewPull{By: fakehub.Daemon, From: fork, Branch: "fix", Title: "Mend it", Body: "Fixes acme/widgets#1"})
	require.NoError(t, err)
	_, err = pull.Review(fakehub.Daemon, fakehub.Approve, "")
	require.ErrorContains(t, err, "its author")
	_, err = pull.Review(fakehub.Maintainer, fakehub.Approve, "")
	require.NoError(t, err)

	second := push([]byte("two\n"))
	require.Equal(t, second, repo.Pulls()[0].Head)
	require.Equal(t, first, repo.Pulls()[0].Reviews[0].Commit)
	amended := push([]byte("three\n"), "--amend")
	require.Equal(t, amended, repo.Pulls()[0].Reviews[0].Commit, "a force-push rewrites commit_id")
	require.Contains(t, testenv.Git(t, work, "ls-remote", repo.CloneURL(), "refs/pull/2/head"), string(amended))

	_, err = repo.Commit(fakehub.Change{Files: fakehub.Files{"b.txt": "meanwhile\n"}, Remove: []string{"bin/run me.sh"}})
	require.NoError(t, err)
	require.Error(t, pull.Merge(fakehub.Stranger))
	require.NoError(t, pull.Merge(fakehub.Maintainer))
	merged, err := repo.File(fakehub.DefaultBranch, "a.txt")
	require.NoError(t, err)
	require.Equal(t, "three\n", merged)
	files, err := repo.Git("ls-tree", "-r", "--name-only", string(repo.Branches()[fakehub.DefaultBranch]))
	require.NoError(t, err)
	require.Equal(t, "a.txt\nb.txt\n", files)
	require.True(t, issue.Row().Closed)
	require.Positive(t, hub.Counts().Git)
}

func TestGitChecksAccess(t *testing.T) {
	hub, repo := listening(t, fakehub.Options{Dir: t.TempDir()})
	work := t.TempDir()
	testenv.Git(t, work, "clone", repo.CloneURL(), ".")
	refused := func(want string, args ...string) {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = work, testenv.Environ(t, "GIT_TERMINAL_PROMPT=0")
		out, err := cmd.CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(out), want)
	}
	stranger := withToken(repo, hub.TokenFor(fakehub.Stranger))
	refused("could not read Username", "push", repo.CloneURL(), "HEAD:refs/heads/x")
	refused("Authentication failed", "push", withToken(repo, "wrong"), "HEAD:refs/heads/x")
	refused("403", "push", stranger, "HEAD:refs/heads/x")
	refused("hidden ref", "push", withToken(repo, fakehub.Token), "HEAD:refs/pull/1/head")
	repo.SetArchived(true)
	refused("403", "push", withToken(repo, fakehub.Token), "HEAD:refs/heads/x")
	repo.SetPrivate(true)
	refused("not found", "fetch", stranger)
	require.Len(t, repo.Branches(), 1)
}
