package simulation

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile"
)

func TestAProvidersTroubleParksNothing(t *testing.T) {
	for name, status := range map[string]int{
		"outage": 529, "rate limit": http.StatusTooManyRequests, "spend limit": http.StatusPaymentRequired, "bad key": http.StatusUnauthorized,
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(w *world) {
				approved, offer := w.offered()
				w.weather.providerStatus = status
				w.review(offer, fakehub.Maintainer, fakehub.Approve)
				unranked := w.file(widgets, "It hangs")
				spent := w.issue(approved).Spent
				w.run(20 * time.Minute)
				for _, key := range []domain.Key{approved, unranked} {
					require.Nil(t, w.issue(key).Park)
					require.Zero(t, w.issue(key).Retry.Failures)
				}
				require.Equal(t, spent, w.issue(approved).Spent)

				w.weather.providerStatus = 0
				w.run(2 * cadence)
				require.Equal(t, reconcile.PROpen, w.issue(approved).Status)
				require.Equal(t, reconcile.AwaitingApproval, w.issue(unranked).Status)
			})
		})
	}
}

func TestAnOutageIsProbedByOneRankAMinute(t *testing.T) {
	tell(t, func(w *world) {
		for range 8 {
			w.file(widgets, "It needs a GPU")
		}
		w.weather.providerStatus = http.StatusBadGateway
		w.start()
		w.run(5 * time.Minute)
		calls := w.model.Count()
		w.run(10 * time.Minute)
		require.Equal(t, 10, w.model.Count()-calls)
	})
}

func TestAJobThatIsAlwaysLostBacksOff(t *testing.T) {
	for _, kind := range []domain.TurnKind{domain.TurnScope, domain.TurnSelftest} {
		t.Run(string(kind), func(t *testing.T) {
			tell(t, func(w *world) {
				w.every(kind, func(c *conduct) { *c = conduct{pause: time.Millisecond, outcome: domain.OutcomeInterrupted} })
				key := w.file(widgets, "It crashes")
				w.start()
				w.run(10 * time.Minute)
				require.Less(t, len(w.engine.started(kind)), 20)
				w.engine.direct = nil
				w.reach(key, reconcile.AwaitingApproval)
			})
		})
	}
}

func TestAPaidJobOutlastsAnOutageOfItsCluster(t *testing.T) {
	tell(t, func(w *world) {
		w.useCluster()
		key, offer := w.offered()
		w.every(domain.TurnRun, func(c *conduct) { c.pause = 5 * time.Minute })
		w.review(offer, fakehub.Maintainer, fakehub.Approve)
		w.run(2 * cadence)
		w.kill()
		w.weather.runnerDown = true
		w.once()
		w.heal()
		w.weather.runnerDown = true
		w.run(20 * time.Minute)
		require.Equal(t, reconcile.Running, w.issue(key).Status)

		w.weather.runnerDown = false
		w.reach(key, reconcile.PROpen)
		require.Len(t, w.engine.started(domain.TurnRun), 1)
	})
}

func TestAnApprovalWithdrawnWhileDownStartsNoRun(t *testing.T) {
	tell(t, func(w *world) {
		key, offer := w.offered()
		w.review(offer, fakehub.Maintainer, fakehub.Approve)
		for turn := w.issue(key).Turn; turn == nil || !turn.Cleared; turn = w.issue(key).Turn {
			w.advance(cadence, 1)
		}
		w.kill()
		w.review(offer, fakehub.Maintainer, fakehub.RequestChanges)
		w.start()
		w.settle()
		require.Empty(t, w.engine.started(domain.TurnRun))
	})
}

// Each story kills the controller at one point of the way from a new issue to an answered review.
func TestKilledAtEveryPoint(t *testing.T) {
	story := func(t *testing.T, cluster bool, fuse int) (points int) {
		tell(t, func(w *world) {
			if w.fuse = fuse; cluster {
				w.useCluster()
			}
			key, fix := w.fixed()
			w.review(fix, fakehub.Maintainer, fakehub.RequestChanges)
			w.until("the review is answered", func() bool { return len(w.hub.Thread(fix).Comments()) == 1 })
			points = w.points
			require.Len(t, w.ourPulls(), 2)
			require.Len(t, w.issue(key).Fix.Patches, 2)
			require.Equal(t, min(fuse, 1), w.kills)
		})
		return points
	}
	points := story(t, false, 0)
	t.Logf("the story has %d crash points", points)
	// It plays about as many stories as there are to be histories, so a long run takes every point.
	stride := max(1, 2*points/int(*histories))
	for fuse := 1; fuse < points; fuse += stride {
		for _, cluster := range []bool{false, true} {
			t.Run(fmt.Sprintf("point=%d,cluster=%t", fuse, cluster), func(t *testing.T) { story(t, cluster, fuse) })
		}
	}
}

func TestAFullDiskLosesNothing(t *testing.T) {
	tell(t, func(w *world) {
		key, offer := w.offered()
		w.every(domain.TurnRun, func(c *conduct) { c.pause = 3 * time.Minute })
		w.review(offer, fakehub.Maintainer, fakehub.Approve)
		w.run(2 * cadence)

		w.weather.diskFull = true
		late := w.file(widgets, "It hangs")
		w.submit(key, reconcile.Override{Verb: reconcile.VerbBump})
		calls := w.model.Count()
		w.run(20 * time.Minute)
		require.Equal(t, calls, w.model.Count(), "nothing is spent that cannot be booked")
		require.NotZero(t, w.process.Stats().Errors)

		w.weather.diskFull = false
		w.settle()
		require.Equal(t, reconcile.PROpen, w.issue(key).Status)
		require.Equal(t, reconcile.AwaitingApproval, w.issue(late).Status)
		require.Len(t, w.engine.started(domain.TurnRun), 1)
		require.Zero(t, w.kills)
	})
}

func TestALostDatabaseAdoptsAndPauses(t *testing.T) {
	tell(t, func(w *world) {
		fixed, fix := w.fixed()
		w.review(fix, fakehub.Maintainer, fakehub.RequestChanges)
		offered, offer := w.offered()
		closed, _ := w.offered()
		w.settle()
		answer, calls := w.hub.Thread(fix).Comments(), w.model.Count()

		w.kill()
		w.newDatabase()
		w.hub.Thread(closed).Close()
		w.review(offer, fakehub.Maintainer, fakehub.Approve)
		fresh := w.file(widgets, "It hangs")
		// The first search for our branches fails late, so the second comes with a list of changes.
		w.hub.Inject(fakehub.Fault{Path: "/pulls?", Skip: 3, Status: http.StatusBadGateway})
		w.start()
		w.settle()
		require.Equal(t, calls, w.model.Count())
		require.Equal(t, reconcile.WaitPaused, w.plan().Reasons[offered])
		require.Equal(t, reconcile.PROpen, w.issue(fixed).Status)
		require.Equal(t, answer, w.hub.Thread(fix).Comments(), "old feedback is not answered again")
		require.Len(t, w.openPulls(false), 1, "the closed issue's pack is withdrawn")

		w.command(domain.Key{}, reconcile.VerbResume)
		w.reach(offered, reconcile.PROpen)
		w.reach(fresh, reconcile.AwaitingApproval)
		require.Len(t, w.engine.started(domain.TurnScope), 4, "one for each issue")
	})
}
