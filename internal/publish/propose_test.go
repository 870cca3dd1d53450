package publish

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

func round(fix domain.Proposal, onto domain.Pull, base domain.Commit, patch []byte) domain.Proposal {
	fix.Onto, fix.Base, fix.Patch, fix.Round, fix.At = &onto, base, patch, fix.Round+1, fix.At.Add(time.Hour)
	return fix
}

func TestProposeIsOneCommitAndOneDraft(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	w.push("main", fakehub.Files{"later": "x"})
	var pull domain.Pull
	w.despiteFaults(func() (err error) {
		pull, err = w.Propose(t.Context(), w.profile, fix)
		return err
	})

	require.Len(t, w.repo.Pulls(), 1)
	got := w.repo.Pulls()[0]
	require.True(t, got.Draft)
	require.Equal(t, fakehub.DefaultBranch, got.Base)
	require.Equal(t, got.Head, pull.Head)
	require.EqualValues(t, fix.Base, w.git("rev-parse", string(pull.Head)+"^"))
	require.Equal(t, "A\tlast_test.go\nM\tsum.go", w.git("diff", "--name-status", string(fix.Base), string(pull.Head)))
	golden(t, "commit.txt", w.git("log", "-1", "--format=%an <%ae> %ai%n%n%B", string(pull.Head))+"\n")

	theirs := w.push(pull.Branch, nil)
	w.profile.Repos[0].CI = domain.CIRun
	w.restart()
	require.Equal(t, pull, w.propose(fix))
	require.Equal(t, theirs, w.repo.Branches()[pull.Branch])

	require.NoError(t, w.hub.Thread(pull.Key).Merge(fakehub.Maintainer))
	require.True(t, w.issue.Row().Closed)
}

func TestProposeThroughAForkThatIsBehind(t *testing.T) {
	w := newWorld(t)
	fork, err := w.repo.Fork("acme-bot/widgets")
	require.NoError(t, err)
	w.profile.Repos[0].PushTo = fork.Name()
	w.push("main", fakehub.Files{"later": "x"})
	fix := w.fix()

	pull := w.propose(fix)
	require.Equal(t, widgets, pull.Key.Repo)
	require.Equal(t, pull.Head, fork.Branches()[pull.Branch])
	require.Len(t, w.repo.Branches(), 1)
	require.NotContains(t, w.repo.Pulls()[0].Body, "CI is held")

	next := w.propose(round(fix, pull, pull.Head, edit("sum.go", "fixed", "neater")))
	require.Equal(t, next.Head, fork.Branches()[pull.Branch])
	require.NotContains(t, w.git("log", string(next.Head)), skipMarker)
}

func TestAnotherRunUnderTheSamePack(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	first := w.propose(fix)
	again := fix
	again.Patch = edit("sum.go", "broken", "otherwise")
	_, err := w.Propose(t.Context(), w.profile, again)
	require.ErrorIs(t, err, domain.ErrMoved)

	w.hub.Thread(first.Key).Close()
	require.NoError(t, w.repo.SetBranch(first.Branch, fix.Base, true))
	require.Equal(t, first, w.propose(fix), "a closed pull request never comes back")
	second := w.propose(again)
	require.Equal(t, first.Branch+".2", second.Branch)
	require.Equal(t, second, w.propose(again))
	require.Len(t, w.repo.Pulls(), 2)
}

func TestARoundAddsOneCommitAndKeepsAPersonsWork(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	pull := w.propose(fix)
	theirs := w.push(pull.Branch, fakehub.Files{"last_test.go": "improved by a person\n"})
	w.profile.Repos[0].PushTo = "acme-bot/widgets" // the open branch is still in the repository itself
	second := round(fix, pull, theirs, edit("sum.go", "fixed", "neater"))
	var next domain.Pull
	w.despiteFaults(func() (err error) {
		next, err = w.Propose(t.Context(), w.profile, second)
		return err
	})
	require.Equal(t, next.Head, w.repo.Branches()[pull.Branch])
	require.EqualValues(t, theirs, w.git("rev-parse", string(next.Head)+"^"))
	require.Equal(t, "sum.go", w.git("diff", "--name-only", string(theirs), string(next.Head)))
	require.Contains(t, w.git("log", "-1", string(next.Head)), skipMarker)
	require.True(t, next.PushedAt.After(pull.PushedAt))
	require.Len(t, w.repo.Pulls(), 1)

	last := w.push(pull.Branch, nil)
	require.Equal(t, next.Head, w.propose(second).Head)
	require.Equal(t, last, w.repo.Branches()[pull.Branch])
}

func TestARoundCannotShipItsOwnEditOfTheJudge(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	pull := w.propose(fix)
	next := w.propose(round(fix, pull, pull.Head, append(edit("last_test.go", "frozen", "gutted"), edit("sum.go", "fixed", "neater")...)))
	require.Equal(t, "sum.go", w.git("diff", "--name-only", string(pull.Head), string(next.Head)))
}

func TestARoundYieldsToAnyMove(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	pull := w.propose(fix)
	second := round(fix, pull, pull.Head, edit("sum.go", "fixed", "neater"))
	for _, moved := range []domain.Commit{w.push(pull.Branch, nil), fix.Base, ""} {
		require.NoError(t, w.repo.SetBranch(pull.Branch, moved, true))
		_, err := w.Propose(t.Context(), w.profile, second)
		require.ErrorIs(t, err, domain.ErrMoved)
		require.Equal(t, moved, w.repo.Branches()[pull.Branch])
	}
}

// release releases despite faults, and checks that to do it again changes nothing.
func (w *world) release(pull domain.Pull, root domain.Commit) (released domain.Pull, clean bool) {
	w.despiteFaults(func() (err error) {
		released, clean, err = w.Release(w.t.Context(), w.profile, pull, root)
		return err
	})
	again, cleanAgain, err := w.Release(w.t.Context(), w.profile, released, root)
	require.NoError(w.t, err)
	require.Equal(w.t, released, again)
	require.Equal(w.t, clean, cleanAgain)
	require.Equal(w.t, released.Head, w.repo.Branches()[pull.Branch])
	return released, clean
}

func TestReleaseRewordsOurCommits(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	pull := w.propose(fix)
	second := round(fix, pull, pull.Head, edit("sum.go", "fixed", "neater"))
	next := w.propose(second)
	_, _, err := w.Release(t.Context(), w.profile, pull, fix.Base)
	require.ErrorIs(t, err, domain.ErrMoved, "nobody asked to release the second commit")

	released, clean := w.release(next, fix.Base)
	require.True(t, clean)
	require.NotContains(t, w.git("log", string(released.Head)), skipMarker)
	const allButTheMarker = "--format=%T %an %at %s %(trailers)"
	require.Equal(t, w.git("log", allButTheMarker, string(next.Head)), w.git("log", allButTheMarker, string(released.Head)))

	third := w.propose(round(second, released, released.Head, edit("sum.go", "neater", "neatest")))
	final, _, err := w.Release(t.Context(), w.profile, third, fix.Base)
	require.NoError(t, err)
	require.EqualValues(t, released.Head, w.git("rev-parse", string(final.Head)+"^"))
}

func TestReleaseRewritesNothingOfAPersons(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	pull := w.propose(fix)
	// The person amends our commit, under our own name.
	made, err := w.mirror.Show(t.Context(), widgets, pull.Head)
	require.NoError(t, err)
	made.Committer.When = made.Committer.When.Add(time.Minute)
	theirs, err := w.mirror.Commit(t.Context(), widgets, made)
	require.NoError(t, err)
	require.NoError(t, w.mirror.Push(t.Context(), widgets, mirror.Update{To: widgets, Branch: pull.Branch, Old: pull.Head, New: theirs}))

	released, clean := w.release(pull, fix.Base)
	require.False(t, clean)
	require.EqualValues(t, theirs, w.git("rev-parse", string(released.Head)+"^"))
	require.Empty(t, w.git("diff", string(theirs), string(released.Head)))
	require.NotContains(t, w.git("log", "-1", string(released.Head)), skipMarker)
}

func TestReleaseLosesARace(t *testing.T) {
	w := newWorld(t)
	fix := w.fix()
	pull := w.propose(fix)
	theirs := make(chan domain.Commit, 1)
	w.hub.Inject(fakehub.Fault{Method: http.MethodPost, Path: "git-receive-pack", Before: func() { theirs <- w.push(pull.Branch, nil) }})
	_, _, err := w.Release(t.Context(), w.profile, pull, fix.Base)
	require.ErrorIs(t, err, domain.ErrMoved)
	require.Equal(t, <-theirs, w.repo.Branches()[pull.Branch])
}
