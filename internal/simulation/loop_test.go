package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

// tell plays one written story. The audit runs throughout, and the story must end at rest.
func tell(t *testing.T, story func(*world)) {
	simulate(t, *firstSeed, func(w *world) {
		story(w)
		w.heal()
		w.settle()
		w.finish()
	})
}

func (w *world) reach(key domain.Key, status reconcile.Status) {
	w.t.Helper()
	w.until(fmt.Sprint(key, " is ", status), func() bool { return w.issue(key).Status == status })
}

// offered files an issue, starts a controller if none runs, and returns once the pack is on offer.
func (w *world) offered() (issue, offer domain.Key) {
	if issue = w.file(widgets, "It crashes"); w.process == nil {
		w.start()
	}
	w.reach(issue, reconcile.AwaitingApproval)
	return issue, w.issue(issue).Pack.Offer.Key
}

func (w *world) fixed() (issue, fix domain.Key) {
	issue, offer := w.offered()
	w.review(offer, fakehub.Maintainer, fakehub.Approve)
	w.reach(issue, reconcile.PROpen)
	return issue, w.issue(issue).Fix.Key
}

// every has each Job of a kind behave in a way.
func (w *world) every(kind domain.TurnKind, direct func(*conduct)) {
	w.engine.direct = func(spec domain.TurnSpec, c *conduct) {
		if spec.Kind == kind {
			direct(c)
		}
	}
}

func (w *world) plan() reconcile.Schedule {
	return query(w, func(r state.Reader) (reconcile.Schedule, error) { return r.Plan(w.config.good.Profile, time.Now()) })
}

func (w *world) waitsFor(reason reconcile.Reason) bool {
	waiting := w.plan().Waiting
	return len(waiting) == 1 && waiting[0].Reason == reason
}

// The audit sets every admission pass against `plan` on the database as it was before, and an idle
// daemon against `plan` now. Here it does so on backlogs that are too long to start at once.
func TestPlanIsTheNextAdmissionPass(t *testing.T) {
	passes := 0
	for seed := range uint64(4) {
		simulate(t, *firstSeed+seed, func(w *world) {
			w.addRepo(gadgets)
			w.push(toggleGadgets)
			for range 14 {
				w.file(pick(w.random, widgets, gadgets), w.someBody())
				time.Sleep(some(w.random, 2*time.Second))
			}
			w.start()
			for range 12 {
				w.run(some(w.random, cadence))
				pick(w.random, w.reconfigure, w.override, w.meddleWithIssue)()
				for _, pull := range w.openPulls(false) {
					w.approve(pull)
				}
			}
			passes += w.books.passes
		})
	}
	require.Greater(t, passes, 20)
}

func TestASlowScopeDelaysNoOtherIssue(t *testing.T) {
	tell(t, func(w *world) {
		slow := w.file(widgets, "It hangs")
		w.engine.direct = func(spec domain.TurnSpec, c *conduct) {
			if c.pause = time.Millisecond; spec.Key == slow && spec.Kind == domain.TurnScope {
				c.pause = 25 * time.Minute
			}
		}
		w.start()
		w.until("the scope starts", func() bool { return len(w.engine.started(domain.TurnScope)) == 1 })

		began := time.Now()
		w.fixed()
		require.Less(t, time.Since(began), 2*cadence+10*time.Second, "it waits for one poll and one look at the approval, on the fake clock")
		require.Equal(t, domain.TurnScope, w.issue(slow).Turn.Kind)
		w.reach(slow, reconcile.AwaitingApproval)
	})
}

func TestEightApprovalsNeverPassOpenPRs(t *testing.T) {
	tell(t, func(w *world) {
		w.push(func(p *domain.Profile) { p.Caps.AwaitingApproval, p.Caps.ConcurrentRuns, p.Caps.OpenPRs = 8, 8, 3 })
		for range 8 {
			w.file(widgets, "It crashes")
		}
		w.start()
		w.until("eight packs are on offer", func() bool { return len(w.openPulls(false)) == 8 })
		for _, pull := range w.openPulls(false) {
			w.review(pull.Key, fakehub.Maintainer, fakehub.Approve)
		}
		w.settle()
		require.Len(t, w.pulls(true), 3)
		require.Len(t, w.engine.started(domain.TurnRun), 3)

		w.merge(w.pulls(true)[0])
		w.settle()
		require.Len(t, w.openPulls(true), 3)
		require.Len(t, w.engine.started(domain.TurnRun), 4)
	})
}

func TestARunFreesItsPacksSlotInTheSamePass(t *testing.T) {
	tell(t, func(w *world) {
		w.push(func(p *domain.Profile) { p.Caps.AwaitingApproval = 1 })
		approved, _ := w.offered()
		next := w.file(widgets, "It hangs")
		w.settle()
		w.command(approved, reconcile.VerbApprove)
		w.reach(approved, reconcile.Running)
		require.NotNil(t, w.issue(next).Turn)
	})
}

func TestThirtyCyclesStopAtTheIssuesCap(t *testing.T) {
	tell(t, func(w *world) {
		limit := 4 * domain.Dollar
		w.push(func(p *domain.Profile) { p.Caps.Issue, p.Caps.ScopesPerDay = limit, 1000 })
		w.every(domain.TurnScope, func(c *conduct) { c.tokens, c.outcome = 10_000, domain.OutcomeFailed })
		key := w.file(widgets, "It crashes")
		w.start()
		for cycle := range 30 {
			w.reach(key, reconcile.Parked)
			w.hub.Thread(key).Edit("A complaint", fmt.Sprint("It crashes, take ", cycle))
			w.command(key, reconcile.VerbUnpark)
			w.run(3 * cadence)
		}
		require.Equal(t, reconcile.ParkIssueCap, w.issue(key).Park.Reason)
		require.LessOrEqual(t, w.model.Bill(), limit)
		require.Greater(t, w.model.Bill(), limit/2)

		w.engine.direct = nil
		w.push(func(p *domain.Profile) { p.Caps.Issue = 2 * limit })
		w.reach(key, reconcile.AwaitingApproval)
	})
}

func TestARemovedRepositoryGivesItsSlotsBack(t *testing.T) {
	tell(t, func(w *world) {
		w.addRepo(gadgets)
		w.push(toggleGadgets)
		w.push(func(p *domain.Profile) { p.Caps.AwaitingApproval = 1 })
		w.start()
		w.reach(w.file(gadgets, "It crashes"), reconcile.AwaitingApproval)
		next := w.file(widgets, "It crashes")
		w.settle()
		require.Equal(t, reconcile.New, w.issue(next).Status)
		w.push(toggleGadgets)
		w.reach(next, reconcile.AwaitingApproval)
	})
}

// once runs `autopilot --once` to its end.
func (w *world) once() {
	w.t.Helper()
	w.mode, w.downtime = controller.Once, func() time.Duration { return 1000 * time.Hour }
	w.start()
	p := w.process
	w.until("the single pass ends", func() bool { return w.process == nil })
	require.NoError(w.t, p.err)
}

func TestOnceEnds(t *testing.T) {
	for name, trouble := range map[string]weather{
		"fair": {}, "forge down": {hubDown: true}, "provider down": {providerStatus: 529}, "runner down": {runnerDown: true}, "garbage": {garbage: 100},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(w *world) {
				key := w.file(widgets, "It crashes")
				w.weather = trouble
				w.once()
				w.weather = weather{}
				w.run(2 * cadence)
				w.once()
				require.Equal(t, reconcile.AwaitingApproval, w.issue(key).Status)

				w.review(w.issue(key).Pack.Offer.Key, fakehub.Maintainer, fakehub.Approve)
				w.once()
				require.Equal(t, reconcile.PROpen, w.issue(key).Status)
				require.Empty(t, w.openPulls(false), "it left a comment unsent")
				require.Empty(t, w.engine.jobs)
			})
		})
	}
}
