package reconcile_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// Random steps alone seldom get far, so each history starts somewhere along the way to a pull request.
func TestAnyHistoryKeepsTheRules(t *testing.T) {
	onward := []string{"admit", "checked", "done", "offered", "published", "an hour passes", "writer approves", "writer wants changes"}
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		history := slices.Clone(toPullRequest[:1+random.IntN(len(toPullRequest))])
		w := replay(history...)
		for range 40 {
			name := steps[random.IntN(len(steps))].name
			if random.IntN(2) == 0 {
				name = onward[random.IntN(len(onward))]
			}
			history = append(history, name)
			before := w.issue
			stored, err := json.Marshal(before)
			require.NoError(t, err)
			d := w.do(name)
			if broken := brokenRule(w, name, before, stored, d); broken != "" {
				t.Fatalf("%s, after %q", broken, history)
			}
		}
	}
}

func brokenRule(w *world, step string, before *reconcile.Issue, stored []byte, d reconcile.Decision) string {
	is := d.Issue
	after, _ := json.Marshal(before)
	running := is.Turn != nil && is.Turn.Kind == domain.TurnRun && !is.Turn.Stop
	byHand := step == "crucible unpark" || step == "crucible rescope"
	switch {
	case string(after) != string(stored):
		return "Decide changed its snapshot"
	case (running || slices.Contains(d.Effects, reconcile.EffectPublish)) && (is.Pack == nil || is.Pack.Approval == nil):
		return "work goes on without an approval"
	case is.Pack != nil && (is.Pack.Spent > is.Pack.Terms.Ceiling || running && is.Pack.RoundSpent+is.Turn.Cap > is.Pack.Terms.Run):
		return "the approved price can be passed"
	case before.Park != nil && before.Park.By() == reconcile.Human && !byHand && is.Status != reconcile.Done && (is.Park == nil || is.Park.By() != reconcile.Human):
		return "a person's park was lifted"
	case before.Status == reconcile.Done && is.Status != reconcile.Done:
		return "a finished issue came back"
	case (is.Park != nil) != (is.Status == reconcile.Parked):
		return "the status and the park disagree"
	case len(d.Effects) > 0 && !is.Live():
		return "a restart would forget the effects"
	case is.Park != nil && is.Turn != nil && !is.Turn.Stop:
		return "a parked issue's turn goes on"
	}
	if again := w.decide(nil); !reflect.DeepEqual(again.Issue, is) {
		return "deciding again, with no news, changed something"
	}
	return ""
}

func TestEveryReasonHasAWayOut(t *testing.T) {
	for _, reason := range reconcile.Reasons() {
		require.NotEmpty(t, reason.Meaning(), reason)
		require.NotEmpty(t, reason.WayOut(), reason)
	}
}
