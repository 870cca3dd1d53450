package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func testConfig() *domain.Config {
	return &domain.Config{Name: "default", Revision: "one", Profile: &domain.Profile{
		Repos:   []domain.RepoProfile{{Name: "acme/widgets"}, {Name: "acme/gadgets"}, {Name: "acme/gizmos"}},
		Cadence: domain.Cadence{Discovery: domain.Duration(time.Minute), Settle: domain.Duration(5 * time.Minute)},
		Caps: domain.Caps{
			Daily: 50 * domain.Dollar, RankDaily: 10 * domain.Dollar, Issue: 40 * domain.Dollar, Ground: domain.Dollar, Scope: 4 * domain.Dollar, Run: 10 * domain.Dollar,
			ScopesPerDay: 20, ConcurrentRanks: 8, ConcurrentRuns: 2, ConcurrentTurns: 4, AwaitingApproval: 5, OpenPRs: 5, RunIterations: 6,
		},
		PrescopeGrounded: true,
		Ranker:           domain.Model{Provider: domain.Anthropic, Model: "claude-haiku-5-5"},
	}}
}

// record is a database, with the least of a controller around it.
type record struct {
	*state.Store
	t      testing.TB
	config *domain.Config
}

func openRecord(t testing.TB, dir string) *record {
	store, err := state.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	r := &record{store, t, testConfig()}
	r.update(func(tx *state.Tx) error { return tx.SetConfig(*r.config) })
	return r
}

func (r *record) update(write func(*state.Tx) error) {
	r.t.Helper()
	require.NoError(r.t, r.Update(write))
}

func read[T any](r *record, query func(state.Reader) (T, error)) T {
	r.t.Helper()
	v, err := state.Query(r.Store, query)
	require.NoError(r.t, err)
	return v
}

func (r *record) tell(tx *state.Tx, key domain.Key, news reconcile.Observation) error {
	old, _ := tx.Issue(key)
	snapshot := reconcile.Snapshot{Issue: old, News: news}
	if old == nil {
		snapshot.Issue = &reconcile.Issue{Key: key}
	}
	blobs := state.Blobs{}
	if listed, ok := news.(reconcile.Listed); ok {
		blobs.AddText(listed.Text())
	}
	d := reconcile.Decide(snapshot, r.config.Profile, noon)
	for _, e := range d.Events {
		require.NoError(r.t, tx.Log(state.Event{At: noon, Key: key, Event: e}))
	}
	repo, _ := r.config.Profile.Repo(key.Repo)
	return tx.SaveIssue(old, d.Issue, repo.Labels, blobs)
}

func listed(key domain.Key, title string, age time.Duration, labels ...domain.Label) reconcile.Listed {
	return reconcile.Listed{Listing: domain.Listing{Key: key, State: domain.IssueOpen, Title: title, Labels: labels, UpdatedAt: noon.Add(-age)}}
}

// startTurn tracks a new issue, and starts a turn for it.
func (r *record) startTurn(number int, kind domain.TurnKind) (name domain.TurnName) {
	key := domain.Key{Repo: "acme/widgets", Number: number}
	r.update(func(tx *state.Tx) (err error) {
		require.NoError(r.t, r.tell(tx, key, listed(key, "It crashes", 0)))
		name, err = tx.StartTurn(state.Identity{Suffix: "test"}, r.config, key, kind, r.config.Profile.TurnCap(kind), noon)
		return err
	})
	return name
}

func (r *record) hold(turn domain.TurnName, least, most domain.Money, at time.Time) (hold domain.Hold, err error) {
	err = r.Update(func(tx *state.Tx) error {
		hold, err = tx.Hold(r.config.Profile, turn, least, most, at)
		return err
	})
	return hold, err
}

func (r *record) ledger(at time.Time) reconcile.Ledger {
	return read(r, func(r state.Reader) (reconcile.Ledger, error) { return r.Ledger(at) })
}
