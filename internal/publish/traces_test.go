package publish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

func (w *world) trace() domain.Trace {
	w.restart()
	traces, err := w.Traces(w.t.Context(), w.profile, widgets)
	require.NoError(w.t, err)
	require.Len(w.t, traces, 1)
	return traces[0]
}

func TestNoBranchOfOursCostsTwoRequests(t *testing.T) {
	w := newWorld(t)
	w.push("crucible/fix/notes", nil)
	traces, err := w.Traces(t.Context(), w.profile, widgets)
	require.NoError(t, err)
	require.Empty(t, traces)
	require.Equal(t, fakehub.Counts{Requests: 2, Counted: 2}, w.hub.Counts())
}

func TestTracesFollowAnIssueThroughItsLife(t *testing.T) {
	w := newWorld(t)
	config, err := w.hub.AddRepo("acme/config", fakehub.Files{"README.md": ""})
	require.NoError(t, err)
	fork, err := w.repo.Fork("acme-bot/widgets")
	require.NoError(t, err)
	w.profile.Approval.Repo, w.profile.Repos[0].PushTo = config.Name(), fork.Name()
	w.hub.Thread(w.offer(sampleOffer(t, "scope-9-aa")).Key).Close()
	w.hub.Advance(time.Minute)

	o := sampleOffer(t, "scope-10-aa", "more.txt")
	packPull := w.offer(o)
	want := domain.Trace{Key: o.Key, Offer: &o, PackPull: &packPull, Phase: domain.PullOpen}
	require.Equal(t, want, w.trace())

	require.NoError(t, w.hub.Thread(packPull.Key).Merge(fakehub.Maintainer))
	require.NoError(t, config.SetBranch(packPull.Branch, "", false))
	want.Phase = domain.PullMerged
	require.Equal(t, want, w.trace())

	fix := sampleFix(o, w.repo.Branches()["main"])
	pull := w.propose(fix)
	w.push("main", fakehub.Files{"later": "x"})
	pull = w.propose(round(fix, pull, pull.Head, edit("sum.go", "fixed", "neater")))
	want.FixPull, want.Root, want.Phase = &pull, fix.Base, domain.PullOpen
	require.Equal(t, want, w.trace())

	w.hub.Thread(pull.Key).Close()
	require.NoError(t, fork.SetBranch(pull.Branch, "", false))
	got := w.trace()
	require.Equal(t, domain.PullClosed, got.Phase)
	require.Equal(t, pull.Key, got.FixPull.Key)
}

func TestTracesTrustOnlyThePackThatWasShown(t *testing.T) {
	w := newWorld(t)
	o := sampleOffer(t, "scope-1-aa")
	pull := w.offer(o)
	w.push(pull.Branch, fakehub.Files{"packs/acme/widgets/1/files/last_test.go": "gutted"})
	got := w.trace()
	require.Equal(t, &o, got.Offer)
	require.Equal(t, pull.Head, got.PackPull.Head)

	forged, err := offerFiles(sampleOffer(t, o.Name, "forged"))
	require.NoError(t, err)
	for name, files := range map[string][]domain.File{
		"a changed file":          {{Path: "packs/acme/widgets/1/files/last_test.go"}},
		"a broken record":         {{Path: "packs/acme/widgets/1.json"}},
		"another pack and digest": forged,
	} {
		made, err := w.mirror.Show(t.Context(), widgets, pull.Head)
		require.NoError(t, err)
		made.Tree, err = w.mirror.Replace(t.Context(), widgets, pull.Head, "", files)
		require.NoError(t, err)
		head, err := w.mirror.Commit(t.Context(), widgets, made)
		require.NoError(t, err)
		require.NoError(t, w.mirror.Push(t.Context(), widgets, mirror.Update{To: widgets, Branch: pull.Branch, Old: w.repo.Branches()[pull.Branch], New: head}))
		require.Nil(t, w.trace().Offer, name)
	}
}

func TestABranchWithNoPullRequestIsATrace(t *testing.T) {
	w := newWorld(t)
	o := sampleOffer(t, "scope-1-aa")
	w.hub.Inject(fakehub.Fault{Method: "POST", Path: "/pulls", Status: 422})
	_, err := w.Offer(t.Context(), w.profile, o)
	require.Error(t, err)
	require.Equal(t, domain.Trace{Key: o.Key, Offer: &o}, w.trace())
}
