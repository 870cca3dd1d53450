package simulation

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/reconcile/controller"
)

var (
	histories = flag.Uint64("histories", 20, "how many random histories to play")
	firstSeed = flag.Uint64("seed", 1, "the first history's seed")
	verbose   = flag.Bool("story", false, "print each history, and not only one that fails")
)

const stepsInHistory = 45

func TestHistories(t *testing.T) {
	reached := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			simulate(t, seed, func(w *world) {
				w.playHistory()
				w.count(reached)
			})
		})
	}
	t.Logf("in %d histories: %v", *histories, reached)
	if *histories >= 20 && !t.Failed() {
		for _, what := range []string{"kills", "packs", "fixes", "review rounds"} {
			require.NotZero(t, reached[what], "the histories are too tame to mean much: no %s", what)
		}
	}
}

func (w *world) count(reached map[string]int) {
	reached["crash points"] += w.points
	reached["kills"] += w.kills
	reached["lost databases"] += w.epoch - 1
	reached["model calls"] += w.model.Count()
	reached["packs"] += len(w.pulls(false))
	reached["fixes"] += len(w.pulls(true))
	reached["review rounds"] += len(slices.DeleteFunc(w.engine.started(domain.TurnRun), func(s domain.TurnSpec) bool { return s.Review == nil }))
}

// Between two gates the order of goroutines is the runtime's, so now and then a replay may differ.
func TestASeedReplaysItsHistory(t *testing.T) {
	same := uint64(0)
	seeds := max(3, *histories/100)
	for seed := range seeds {
		var stories [2][]string
		for i := range stories {
			simulate(t, seed, func(w *world) {
				w.playHistory()
				stories[i] = slices.Clone(w.journal)
			})
		}
		if slices.Equal(stories[0], stories[1]) {
			same++
		}
	}
	t.Logf("%d of %d seeds told the same story twice", same, seeds)
	require.Greater(t, same, seeds/2)
}

// move is something that can happen at a step, and how often.
type move struct {
	weight int
	do     func()
}

func (w *world) playHistory() {
	moves := w.setScene()
	var total int
	for _, m := range moves {
		total += m.weight
	}
	w.start()
	for range stepsInHistory {
		// Short spans of gates land the next move in the middle of something.
		if chance(w.random, 50) {
			w.advance(cadence, 1+w.random.IntN(25))
		} else {
			w.run(some(w.random, pick(w.random, 5*time.Second, cadence, cadence)))
		}
		n := w.random.IntN(total)
		w.countConsents()
		moves[slices.IndexFunc(moves, func(m move) bool { n -= m.weight; return n < 0 })].do()
		if w.countConsents(); chance(w.random, 25) {
			w.clearUp()
		}
	}
	w.heal()
	w.settle()
	if len(w.gone) > 0 {
		w.terminate()
		w.run(usualProfile.Cadence.Sweep.Std())
		w.start()
		w.settle()
	}
	w.finish()
}

// setScene gives each history a character of its own. One with few kinds of trouble gets further than one with all.
func (w *world) setScene() []move {
	r := w.random
	often := func(weight int) int { return weight * pick(r, 0, 1, 1, 3) }
	if chance(r, 50) {
		w.useCluster()
	}
	w.weather = weather{slow: often(2), lostReplies: often(1), badGateways: often(1), cutStreams: often(3), garbage: often(4), mischief: often(6)}
	w.downtime = func() time.Duration { return some(r, pick(r, time.Second, time.Second, 20*time.Second, 2*cadence)) }
	w.hub.SetLag(pick(r, 0, 0, 0, 20*time.Second))
	if chance(r, 40) {
		time.Sleep(time.Until(domain.NextDay(time.Now())) - some(r, 10*time.Minute))
	}
	repos := []domain.Repo{widgets}
	if chance(r, 25) {
		w.addRepo(gadgets)
		repos = append(repos, gadgets)
		w.push(toggleGadgets)
	}
	for range r.IntN(3) {
		w.push(w.changeProfile)
	}
	file := func() { w.file(pick(r, repos...), w.someBody()) }
	for range 1 + r.IntN(3) {
		file()
	}
	on := func(fixes bool, do func(fakehub.Pull)) func() {
		return func() {
			if pulls := w.openPulls(fixes); len(pulls) > 0 {
				do(pick(r, pulls...))
			}
		}
	}
	return []move{
		{1, file}, {often(5), w.meddleWithIssue}, {often(4), w.override}, {4, w.unblock},
		{14, on(false, w.approve)}, {often(3), on(false, w.forgeApproval)}, {often(3), on(false, w.meddleWithPack)},
		{10, on(true, w.meddleWithFix)}, {1, on(true, w.forgeApproval)},
		{often(3), w.reconfigure}, {often(3), w.changeWeather},
		{3 + often(4), func() { w.fuse = w.points + 1 + r.IntN(pick(r, 10, 60)) }}, {often(1), w.bounce},
	}
}

func toggleGadgets(p *domain.Profile) {
	if _, known := p.Repo(gadgets); known {
		p.Repos = p.Repos[:1]
	} else {
		p.Repos = append(p.Repos, domain.RepoProfile{Name: gadgets, CI: domain.CIHold})
	}
}

func (w *world) changeProfile(p *domain.Profile) {
	r, caps := w.random, &p.Caps
	cents := func(choices ...domain.Money) domain.Money { return pick(r, choices...) * domain.Cent }
	switch r.IntN(12) {
	case 0, 1:
		caps.Daily = cents(0, 160, 220, 300, 500, 5000)
	case 2:
		caps.Issue = cents(60, 120, 230, 400, 2000)
	case 3:
		caps.Ground, caps.Scope, caps.Run = cents(5, 50, 50), cents(0, 10, 100, 100), cents(0, 10, 50, 200, 400)
	case 4:
		caps.RankDaily = pick(r, 0, domain.Cent/2, domain.Dollar)
	case 5:
		caps.ConcurrentRanks, caps.ConcurrentTurns, caps.ConcurrentRuns = 1+r.IntN(2), 1+r.IntN(2), r.IntN(3)
	case 6:
		caps.AwaitingApproval, caps.OpenPRs, caps.ScopesPerDay, caps.ReviewRounds = 1+r.IntN(3), r.IntN(3), 1+r.IntN(5), r.IntN(3)
	case 7:
		p.PrescopeGrounded, p.AllowT3, p.Paused = chance(r, 50), chance(r, 50), chance(r, 15)
	case 8:
		p.Repos[0].Labels = domain.LabelRules{Skip: []domain.Label{pick[domain.Label](r, "wontfix", "bug")}}
	case 9:
		if w.hub.Repo(gadgets) != nil {
			toggleGadgets(p)
		}
	default:
		p.Caps, p.Paused = usualProfile.Caps, false
	}
}

// reconfigure pushes a profile. Its watcher's event may be dropped, or come twice.
func (w *world) reconfigure() {
	if chance(w.random, 15) {
		w.config.pushes++
		w.config.invalid = true
		w.note("PUSH an invalid profile")
	} else {
		w.push(w.changeProfile)
	}
	for n := w.random.IntN(3); n > 0 && w.process != nil; n-- {
		w.process.ConfigChanged()
	}
}

func (w *world) changeWeather() {
	r := w.random
	what := pick(r, "forge down", "forge down", "rate limit", "provider down", "provider down", "runner down", "config down", "disk full", "disk full", "red base", "archived", "renamed")
	w.note("WEATHER %s", what)
	w.stormy = true
	switch what {
	case "forge down":
		w.weather.hubDown = true
	case "rate limit":
		w.hub.Throttle(time.Second + some(r, 3*time.Minute))
	case "provider down":
		w.weather.providerStatus = pick(r, http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusTooManyRequests, http.StatusBadGateway, 529)
	case "runner down":
		w.weather.runnerDown = true
	case "config down":
		w.weather.configDown = true
	case "disk full":
		w.weather.diskFull = true
	case "red base":
		w.commitTo(widgets, fakehub.DefaultBranch)
		w.weather.red = w.head(widgets)
	case "archived":
		w.archived = true
		w.hub.Repo(widgets).SetArchived(true)
	default:
		w.hub.Repo(widgets).Rename("acme/renamed")
	}
}

func (w *world) clearUp() {
	if !w.stormy {
		return
	}
	w.note("WEATHER clear")
	v := &w.weather
	w.stormy = false
	v.hubDown, v.runnerDown, v.configDown, v.diskFull, v.providerStatus = false, false, false, false, 0
	if w.unarchive(); v.red == w.head(widgets) {
		w.commitTo(widgets, fakehub.DefaultBranch)
	}
}

// unarchive excuses one failure for each issue: a write that has just been refused can no longer be explained.
func (w *world) unarchive() {
	if w.archived {
		for _, thread := range w.issues {
			w.faults[w.keyOf(thread)]++
		}
	}
	w.archived = false
	w.hub.Repo(widgets).SetArchived(false)
}

// bounce ends the controller from outside, and may bring it back in another mode, much later, or on a new database.
func (w *world) bounce() {
	r := w.random
	if chance(r, 50) {
		w.terminate()
	} else {
		w.kill()
		w.tearEventLog()
	}
	w.mode = pick(r, controller.Daemon, controller.Daemon, controller.Daemon, controller.Once, controller.ByHand)
	switch r.IntN(8) {
	case 0, 1:
		w.note("DATABASE LOST")
		w.newDatabase()
	case 2:
		w.run(24 * time.Hour)
	}
	if w.mode == controller.ByHand {
		w.submit(domain.Key{}, reconcile.Override{Verb: reconcile.VerbTriage})
		w.submit(w.keyOf(pick(r, w.issues...)), reconcile.Override{Verb: reconcile.VerbWish, Wish: reconcile.WishFix})
	}
	w.restartAt = time.Now().Add(w.downtime())
}
