package state_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// The store reads only the heads of the queue. That must give the plan of the whole backlog,
// also under a profile that is only being previewed.
func TestPlanFromTheIndexIsThePlanOfEveryRow(t *testing.T) {
	picked := map[domain.TurnKind]int{}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		r := openRecord(t, t.TempDir())
		keys := fillAtRandom(r, random)
		for range 10 {
			p := randomProfile(random)
			if random.IntN(2) == 0 {
				r.config.Profile = p
				r.update(func(tx *state.Tx) error { return tx.SetConfig(*r.config) })
			}
			now := noon.Add(time.Duration(random.IntN(8)) * time.Minute)
			var whole reconcile.Backlog
			for _, key := range keys {
				if is := read(r, func(r state.Reader) (*reconcile.Issue, error) { return r.Issue(key) }); is.Park == nil {
					whole.Issues = append(whole.Issues, is)
				}
			}
			want := reconcile.Plan(whole, r.ledger(now), p, now)
			got := read(r, func(r state.Reader) (reconcile.Schedule, error) { return r.Plan(p, now) })
			require.Equal(t, want.Picks, got.Picks, "seed %d", seed)
			require.Equal(t, waiting(want), waiting(got), "seed %d", seed)
			for _, pick := range got.Picks {
				picked[pick.Action]++
			}
		}
	}
	require.Len(t, picked, 3, "the histories must exercise rank, ground and scope")
}

func waiting(s reconcile.Schedule) (n int) {
	for _, w := range s.Waiting {
		n += w.Count
	}
	return n
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomProfile(random *rand.Rand) *domain.Profile {
	p := testConfig().Profile
	p.AllowT3, p.PrescopeGrounded = random.IntN(2) == 0, random.IntN(2) == 0
	p.Caps.Daily = pick(random, 0, 3*dollar, 12*dollar, 50*dollar)
	p.Caps.RankDaily = pick(random, 0, 0, domain.Cent, dollar)
	p.Caps.ConcurrentTurns, p.Caps.AwaitingApproval = random.IntN(6), random.IntN(8)
	p.Repos[0].Labels = pick(random, domain.LabelRules{}, domain.LabelRules{Skip: []domain.Label{"Docs"}}, domain.LabelRules{Priority: map[domain.Label]int{"bug": 2, "docs": -1}})
	p.Repos = p.Repos[:2+random.IntN(2)]
	return p
}

func fillAtRandom(r *record, random *rand.Rand) (keys []domain.Key) {
	r.update(func(tx *state.Tx) error {
		for number := range 80 {
			key := domain.Key{Repo: pick(random, r.config.Profile.RepoNames()...), Number: number + 1}
			keys = append(keys, key)
			news := []reconcile.Observation{listed(key, "It crashes", time.Duration(1+random.IntN(4))*time.Hour, pick[domain.Label](random, "bug", "docs", "idea"))}
			for _, kind := range []domain.TurnKind{domain.TurnRank, domain.TurnGround}[:random.IntN(3)] {
				verdict := &domain.Verdict{Tier: pick(random, domain.T0, domain.T1, domain.T2, domain.T3, domain.TierN), Confidence: pick(random, domain.High, domain.Low)}
				news = append(news, reconcile.Admitted{Name: "turn", Kind: kind}, reconcile.Ended{Turn: "turn", Result: domain.TurnResult{Outcome: domain.OutcomeDone, Verdict: verdict}})
			}
			if random.IntN(5) == 0 {
				news = append(news, pick[reconcile.Observation](random,
					listed(key, "Edited", 0), reconcile.Claimed{Rival: 99}, reconcile.Override{Verb: reconcile.VerbBump}, reconcile.Failed{Effect: reconcile.EffectRead}))
			}
			for _, n := range news {
				require.NoError(r.t, r.tell(tx, key, n))
			}
		}
		return tx.PutHold(reconcile.Hold{Scope: reconcile.HoldBase("acme/gadgets"), Reason: reconcile.WaitSetup, Until: noon.Add(3 * time.Minute)})
	})
	return keys
}
