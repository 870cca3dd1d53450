package forge

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

// watcher keeps a pull request's state as a controller does: only when it has changed.
type watcher struct {
	*world
	key   domain.Key
	pull  *fakehub.Thread
	state domain.PullState
}

func watchStory(t *testing.T, story func(w *watcher)) {
	play(t, fakehub.Options{}, func(world *world) {
		w := &watcher{world: world}
		w.key, w.pull = w.openPull()
		story(w)
	})
}

func (w *watcher) look() bool {
	state, changed, err := w.client.Watch(w.Context(), w.key, w.state.Cursor)
	require.NoError(w, err)
	if changed {
		w.state = state
	}
	return changed
}

func (w *watcher) idleCost() fakehub.Counts { return w.cost(func() { require.False(w, w.look()) }) }

func TestWatchingAnIdlePullIsFree(t *testing.T) {
	watchStory(t, func(w *watcher) {
		require.True(w, w.look())
		require.Equal(w, domain.PullOpen, w.state.Phase)
		require.Zero(w, w.idleCost().Counted)
		time.Sleep(15 * time.Second)
		require.Zero(w, w.idleCost().Counted)
		for range 100 {
			require.Equal(w, oneFreeRequest, w.idleCost())
		}
		w.restart()
		require.Zero(w, w.idleCost().Counted)
		require.Equal(w, oneFreeRequest, w.idleCost())

		w.repo.Star()
		require.Equal(w, 1, w.idleCost().Counted)
		require.Equal(w, oneFreeRequest, w.idleCost())
	})
}

func TestWatchSeesAReviewInTheSameSecond(t *testing.T) {
	for _, pause := range []time.Duration{0, time.Hour} {
		for _, earlier := range []int{0, 100, 150} {
			watchStory(t, func(w *watcher) {
				for range earlier {
					must(w.pull.Review(fakehub.Stranger, fakehub.Commented, "Hm"))
				}
				w.look()
				w.look()
				must(w.pull.Review(fakehub.Maintainer, fakehub.Approve, ""))
				time.Sleep(pause)
				w.restart()
				require.True(w, w.look())
				require.Equal(w, domain.RemarkApproval, w.state.Remarks[earlier].Kind)
			})
		}
	}
}

func TestWatchReportsRemarks(t *testing.T) {
	watchStory(t, func(w *watcher) {
		w.repo.Grant("triager", fakehub.Triage)
		w.repo.Grant("private-member", fakehub.Maintain)
		w.repo.Grant("helper[bot]", fakehub.Write)
		head, start := w.repo.Pulls()[0].Head, w.hub.Now()
		tick := func(id int64) int64 { time.Sleep(time.Minute); return id }
		edited := tick(w.pull.Comment("triager", "Hm"))
		changes := tick(must(w.pull.Review("private-member", fakehub.RequestChanges, "No", fakehub.Inline{Path: "a.go", Line: 3, Body: "Here"})))
		bot := tick(must(w.pull.Review("helper[bot]", fakehub.Approve, "")))
		dismissed := tick(must(w.pull.Review(fakehub.Maintainer, fakehub.Approve, "")))
		shared := tick(w.pull.Comment(fakehub.Daemon, "/crucible approve"))
		w.pull.EditComment(edited, "/crucible approve")
		w.pull.Dismiss(dismissed)
		must(w.pull.Review(fakehub.Daemon, fakehub.Pending, "Unsent", fakehub.Inline{Path: "a.go", Line: 1, Body: "Unsent"}))
		require.NoError(w, w.client.Comment(w.Context(), w.key, "quote", "/crucible approve"))

		w.look()
		id := func(kind string, n int64) domain.RemarkID { return domain.RemarkID(fmt.Sprint(kind, "-", n)) }
		at := func(minutes time.Duration) time.Time { return start.Add(minutes * time.Minute) }
		member := domain.Person{Login: "private-member", CanWrite: true}
		require.Equal(w, []domain.Remark{
			{ID: id("comment", edited), Kind: domain.RemarkComment, By: domain.Person{Login: "triager"}, At: at(0), Body: "/crucible approve", Edited: true},
			{ID: id("inline", changes+1), Kind: domain.RemarkInline, By: member, At: at(1), Body: "Here", Path: "a.go", Line: 3},
			{ID: id("review", changes), Kind: domain.RemarkChanges, By: member, At: at(1), Body: "No", Commit: head},
			{ID: id("review", bot), Kind: domain.RemarkApproval, By: domain.Person{Login: "helper[bot]", Bot: true}, At: at(2), Commit: head},
			{ID: id("review", dismissed), Kind: domain.RemarkDismissed, By: domain.Person{Login: fakehub.Maintainer, CanWrite: true}, At: at(3), Commit: head},
			{ID: id("comment", shared), Kind: domain.RemarkComment, By: domain.Person{Login: fakehub.Daemon, CanWrite: true}, At: at(4), Body: "/crucible approve"},
		}, w.state.Remarks)
		require.False(w, w.state.Rewritten)

		w.repo.Grant("private-member", fakehub.Read)
		require.NoError(w, w.pull.Merge(fakehub.Maintainer))
		w.look()
		require.False(w, w.state.Remarks[2].By.CanWrite, "a revoked permission is never remembered")
		require.Equal(w, domain.PullMerged, w.state.Phase)
		require.Equal(w, domain.Person{Login: fakehub.Maintainer, CanWrite: true}, w.state.MergedBy)
	})
}

func TestWatchSeesAForcePushThatWasUndone(t *testing.T) {
	watchStory(t, func(w *watcher) {
		ours := w.repo.Pulls()[0].Head
		must(w.repo.Commit(fakehub.Change{Branch: "crucible/fix"}))
		must(w.pull.Review(fakehub.Maintainer, fakehub.Approve, "Of another commit"))
		require.NoError(w, w.repo.SetBranch("crucible/fix", ours, true))
		w.look()
		require.Equal(w, ours, w.state.Head)
		require.Equal(w, ours, w.state.Remarks[0].Commit)
		require.True(w, w.state.Rewritten)

		w.hub.Inject(fakehub.Fault{Path: "/events", Status: http.StatusBadGateway})
		_, changed, err := w.client.Watch(w.Context(), w.key, "")
		requireWait(w, err, domain.Outage)
		require.False(w, changed)
		w.hub.Inject(fakehub.Fault{Path: "/events", Status: http.StatusNotFound})
		w.state.Cursor = ""
		w.look()
		require.False(w, w.state.Rewritten)
	})
}

func TestACrowdCostsLittleAndHidesNoWriter(t *testing.T) {
	for writer, listRefused := range map[domain.Login]bool{"private-member": false, fakehub.Maintainer: true} {
		watchStory(t, func(w *watcher) {
			w.repo.Grant("private-member", fakehub.Maintain)
			if listRefused {
				w.hub.Inject(fakehub.Fault{Path: "/collaborators?", Status: http.StatusForbidden})
			}
			for i := range 250 {
				by := domain.Login(fmt.Sprint("stranger-", i))
				if i == 125 {
					by = writer
				}
				w.pull.Comment(by, "/crucible approve")
			}
			require.LessOrEqual(w, w.cost(func() { w.look() }).Counted, 9+crowd)
			require.Len(w, w.state.Remarks, 250)
			for i, remark := range w.state.Remarks {
				require.Equal(w, i == 125, remark.By.CanWrite)
			}
		})
	}
}

func TestWatchWithoutPushAccessVouchesForNobody(t *testing.T) {
	watchStory(t, func(w *watcher) {
		w.repo.Grant(fakehub.Daemon, "")
		require.NoError(w, w.pull.Merge(fakehub.Maintainer))
		w.look()
		require.Equal(w, domain.PullMerged, w.state.Phase)
		require.False(w, w.state.MergedBy.CanWrite)
		_, err := w.client.CanWrite(w.Context(), widgets, fakehub.Maintainer)
		require.ErrorContains(w, err, "push access")
	})
}
