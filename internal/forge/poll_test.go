package forge

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

func TestFirstPollListsOpenIssuesAndSettlesAtOnce(t *testing.T) {
	everyHub(t, func(w *world) {
		w.repo.Fill(1150) // past the deepest page that can be asked for by number
		w.thread(1).Close()
		w.repo.Put(fakehub.Row{Pull: true, Title: "A pull request"})
		issue := w.repo.OpenIssue(fakehub.Stranger, "Title", "Body", "bug")
		issue.Comment(fakehub.Maintainer, "Seen")

		require.Equal(w, 12, w.cost(w.poll).Requests)
		require.Len(w, w.issues, 1150)
		require.Equal(w, domain.Listing{
			Key: issue.Key(), State: domain.IssueOpen, Title: "Title", Body: "Body", Author: fakehub.Stranger,
			URL: hubURL + "/acme/widgets/issues/1152", Labels: []domain.Label{"bug"}, Comments: 1, UpdatedAt: w.hub.Now(),
		}, w.issues[1152])

		w.poll()
		for range 3 {
			w.requireIdle()
			w.restart()
			time.Sleep(time.Hour)
		}
		issue.Close()
		require.Equal(w, 1, w.cost(w.poll).Requests)
		require.Equal(w, domain.IssueClosed, w.issues[1152].State)
		w.requireIdle()
	})
}

func TestPollOfABusyRepositoryStaysSmall(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.poll() // with no issue at all
		for range 150 {
			time.Sleep(time.Minute)
			w.repo.OpenIssue(fakehub.Stranger, "Another", "")
			w.poll()
			w.requireIdle()
		}
		require.Len(w, w.issues, 150)
		require.WithinDuration(w, w.hub.Now(), w.cursor.Watermark, overlap+spentRows*time.Minute)
	})
}

func TestPollFindsAnIssueThatAppearsLate(t *testing.T) {
	everyHub(t, func(w *world) {
		w.repo.Fill(60)
		w.hub.SetLag(5 * time.Minute)
		late := w.repo.OpenIssue(fakehub.Stranger, "Late", "").Key().Number
		w.hub.SetLag(0)
		for range 4 {
			time.Sleep(time.Minute)
			w.repo.OpenIssue(fakehub.Stranger, "Prompt", "")
			w.poll()
		}
		require.NotContains(w, w.issues, late)
		time.Sleep(time.Minute)
		w.poll()
		require.Contains(w, w.issues, late)
	})
}

func TestPollFindsALateIssueBehindAnUnchangedFirstPage(t *testing.T) {
	for _, others := range []int{100, 300} {
		everyHub(t, func(w *world) {
			w.poll()
			w.hub.SetLag(time.Minute)
			w.repo.OpenIssue(fakehub.Stranger, "Late", "")
			w.hub.SetLag(0)
			for range others {
				w.repo.OpenIssue(fakehub.Stranger, "In the same second", "")
			}
			w.poll()
			require.Len(w, w.issues, others)
			w.requireIdle()

			time.Sleep(overlap)
			w.restart()
			w.poll()
			require.Len(w, w.issues, others+1)
			w.requireIdle()
		})
	}
}

func TestPollSurvivesChangesBetweenPages(t *testing.T) {
	everyHub(t, func(w *world) {
		w.repo.Fill(250)
		w.hub.Inject(fakehub.Fault{Path: "&page=2", Before: func() {
			w.thread(250).Close()
			w.thread(249).Edit("Edited on a page already read", "")
			w.hub.Advance(time.Hour)
			w.thread(3).Edit("Edited on a page to come", "")
		}})
		w.poll()
		w.poll()
		require.Len(w, w.issues, 250)
		require.Equal(w, domain.IssueClosed, w.issues[250].State)
		require.Equal(w, "Edited on a page already read", w.issues[249].Title)

		for n := 1; n <= 250; n++ {
			time.Sleep(time.Minute)
			w.thread(n).Edit("Second", "")
		}
		w.hub.Inject(fakehub.Fault{Path: "&page=2", Before: func() { w.thread(5).Edit("Second", "again") }})
		w.poll()
		w.poll()
		for n, issue := range w.issues {
			require.Equal(w, "Second", issue.Title, n)
		}
		require.Equal(w, "again", w.issues[5].Body)
	})
}

func TestFailedPageLeavesTheCursor(t *testing.T) {
	everyHub(t, func(w *world) {
		for round := 1; round <= 2; round++ { // the first listing, then changes
			for range 150 {
				time.Sleep(time.Minute)
				w.repo.OpenIssue(fakehub.Stranger, "Another", "")
			}
			before := w.cursor
			w.hub.Inject(fakehub.Fault{Path: "&page=2", Status: http.StatusBadGateway})
			_, err := w.tryPoll(false)
			requireWait(w, err, domain.Outage)
			require.Equal(w, before, w.cursor)
			w.poll()
			require.Len(w, w.issues, 150*round)
		}
	})
}

func TestPollIgnoresOurClock(t *testing.T) {
	for _, skew := range []time.Duration{-48 * time.Hour, 48 * time.Hour} {
		play(t, fakehub.Options{}, func(w *world) {
			w.hub.Advance(skew)
			for n := 1; n <= 3; n++ {
				w.poll()
				time.Sleep(time.Hour)
				w.repo.OpenIssue(fakehub.Stranger, "Another", "")
				w.poll()
				require.Len(w, w.issues, n)
				w.requireIdle()
			}
		})
	}
}

func TestSweepListsAllAndKeepsClosures(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.repo.Fill(120)
		w.poll()
		w.thread(7).Close()
		w.thread(8).Delete()
		time.Sleep(time.Hour)
		w.thread(9).Edit("Later", "")
		clear(w.issues)
		must(w.tryPoll(true))
		require.Len(w, w.issues, 119)
		require.Equal(w, domain.IssueClosed, w.issues[7].State)
		w.requireIdle()

		clear(w.issues)
		must(w.tryPoll(true))
		require.Len(w, w.issues, 118, "with no change to report, only the open ones")
		w.requireIdle()
	})
}

func TestPollAfterARenameIsStillOneFreeRequest(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.repo.Fill(3)
		w.poll()
		w.poll()
		w.repo.Rename("other/gadgets")
		w.poll()
		w.restart()
		w.requireIdle()
	})
}

func TestPollTurnsOthersPullsIntoClaims(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.repo.Put(
			fakehub.Row{Number: 10, Pull: true, Body: "Fixes #1 and closes Acme/Widgets#2"},
			fakehub.Row{Number: 11, Pull: true, Body: "Fixes #3\n\n" + domain.Marker + "fix -->"},
			fakehub.Row{Number: 12, Pull: true, Body: "> " + domain.Marker + "fix -->\n\nA better way. Fixes #3"},
		)
		w.poll()
		require.Empty(w, w.issues)
		require.Equal(w, map[int][]int{10: {1, 2}, 12: {3}}, w.claims)
		w.thread(10).Close()
		w.poll()
		require.Equal(w, map[int][]int{10: nil, 12: {3}}, w.claims)
	})
}

func TestPollFetchesOnePageAhead(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.repo.Fill(500)
		w.hub.SetLatency(time.Second)
		var fetched []int
		stop := errors.New("disk full")
		err := w.client.Poll(w.Context(), widgets, domain.PollCursor{}, false, func(domain.Page) error {
			time.Sleep(time.Minute)
			if fetched = append(fetched, w.hub.Counts().Requests); len(fetched) == 3 {
				return stop
			}
			return nil
		})
		require.ErrorIs(w, err, stop)
		require.Equal(w, []int{2, 3, 4}, fetched)
	})
}

func TestPollConvergesOnRandomHistories(t *testing.T) {
	for seed := range uint64(3) {
		everyHub(t, func(w *world) {
			const issues = 220
			random := rand.New(rand.NewPCG(seed, 0))
			w.repo.Fill(issues)
			act := func() {
				w.hub.SetLag(time.Duration(random.IntN(2)*random.IntN(500)) * time.Second)
				switch thread := w.thread(1 + random.IntN(issues)); random.IntN(6) {
				case 0:
					thread.Close()
				case 1:
					thread.Reopen()
				default:
					thread.Edit(fmt.Sprint(random.Int()), "")
				}
			}
			for range 12 {
				for range []int{0, 1, 5, 150}[random.IntN(4)] {
					act()
				}
				w.hub.Inject(fakehub.Fault{Path: "&page=", Before: act, Lose: random.IntN(4) == 0})
				_, _ = w.tryPoll(false) // a lost reply is part of the history
				w.hub.Heal()
				time.Sleep(time.Duration(random.IntN(400)) * time.Second)
			}
			time.Sleep(overlap)
			w.poll()
			w.requireIdle()
			for n := 1; n <= issues; n++ {
				row, got := w.thread(n).Row(), w.issues[n]
				require.Equal(w, !row.Closed, got.State == domain.IssueOpen, "seed %d, issue %d", seed, n)
				require.True(w, row.Closed || row.Title == got.Title, "seed %d, issue %d", seed, n)
			}
		})
	}
}
