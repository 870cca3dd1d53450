package state_test

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Each folder of testdata holds what a killed controller left, in one format of the database.
// A released format's folder never changes. This writes the newest:
//
//	go test -tags e2e ./internal/e2e -run TestMakeFixture -fixture
func TestFixtures(t *testing.T) {
	folders, err := filepath.Glob("testdata/format-*")
	require.NoError(t, err)
	migrations, err := filepath.Glob("migrations/*.sql")
	require.NoError(t, err)
	require.Len(t, folders, len(migrations), "each format has a fixture")
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(folder)))
			store, err := state.Open(dir)
			require.NoError(t, err)
			defer store.Close()
			r := &record{Store: store, t: t}
			r.requireSound()
			r.requireEveryIssue()
			r.requireSameEvents()
			r.requireWorkable()
		})
	}
}

// column runs a query of one column on a state folder.
func column(t testing.TB, dir, query string, args ...any) (values []string) {
	db, err := sql.Open("sqlite", filepath.Join(dir, state.DatabaseFile))
	require.NoError(t, err)
	defer db.Close()
	rows, err := db.Query(query, args...)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		require.NoError(t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(t, rows.Err())
	return values
}

func (r *record) requireSound() {
	const schema = `SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name`
	require.Equal(r.t, column(r.t, openRecord(r.t, r.t.TempDir()).Dir(), schema), column(r.t, r.Dir(), schema),
		"add a migration or, if this format is unreleased, write its fixture again (see TestFixtures)")
	require.Equal(r.t, []string{"ok"}, column(r.t, r.Dir(), `PRAGMA integrity_check`))
	require.Empty(r.t, column(r.t, r.Dir(), `SELECT "table" FROM pragma_foreign_key_check`))
	totals := column(r.t, r.Dir(), `SELECT sum(amount) FROM calls UNION SELECT sum(amount) FROM spend UNION SELECT sum(spent) FROM turns UNION SELECT sum(spent) FROM issues`)
	require.Len(r.t, totals, 1, "the ledger's totals differ")
}

func (r *record) requireEveryIssue() {
	counts := read(r, func(db state.Reader) (map[reconcile.Status]int, error) { return db.Counts(state.IssueFilter{}) })
	var packs, patches int
	for n, status := range []reconcile.Status{
		reconcile.Done, reconcile.PROpen, reconcile.Running, reconcile.AwaitingApproval, reconcile.Scoped, reconcile.Parked, reconcile.New,
	} {
		key := domain.Key{Repo: "acme/widgets", Number: []int{1, 2, 3, 4, 11, 12, 13}[n]} // pull requests took the numbers between
		is := read(r, func(db state.Reader) (*reconcile.Issue, error) { return db.Issue(key) })
		require.Equal(r.t, status, is.Status, key)
		require.Equal(r.t, 1, counts[status], status)
		require.Positive(r.t, is.Spent, key)
		again, err := json.Marshal(is)
		require.NoError(r.t, err)
		require.JSONEq(r.t, column(r.t, r.Dir(), `SELECT doc FROM issues WHERE number = ?`, key.Number)[0], string(again), "a field of %s is no longer read", key)

		text := read(r, func(db state.Reader) (domain.IssueText, error) { return db.Text(key, is.Content) })
		require.Equal(r.t, is.Content, text.Digest(), "%s would be ranked again", key)
		for _, digest := range is.Blobs() {
			require.NotEmpty(r.t, read(r, func(db state.Reader) ([]byte, error) { return db.Blob(key, digest) }))
		}
		if is.Pack != nil {
			pack := read(r, func(db state.Reader) (*domain.Pack, error) { return db.Pack(key, is.Pack.Digest) })
			require.Equal(r.t, is.Pack.Digest, pack.Digest(), "the approval of %s would not hold", key)
			packs++
		}
		if is.Fix != nil {
			patches += len(is.Fix.Patches)
		}
		turns := read(r, func(db state.Reader) ([]state.Turn, error) { return db.Turns(key) })
		require.NotNil(r.t, turns[0].Result.Verdict, key)
	}
	require.GreaterOrEqual(r.t, packs, 4)
	require.Positive(r.t, patches)
}

// requireSameEvents has the table write the log afresh.
func (r *record) requireSameEvents() {
	path := filepath.Join(r.Dir(), state.EventsFile)
	kept, err := os.ReadFile(path)
	require.NoError(r.t, err)
	require.NotEmpty(r.t, kept)
	require.NoError(r.t, os.Remove(path))
	require.NoError(r.t, r.SyncEventLog())
	written, err := os.ReadFile(path)
	require.NoError(r.t, err)
	require.Equal(r.t, string(kept), string(written))
}

// requireWorkable takes up the run that was under way, whose call is still booked at its hold.
func (r *record) requireWorkable() {
	config, live := read(r, state.ConfigFact.Get), read(r, state.Reader.LiveTurns)
	require.Len(r.t, live, 1)
	run := live[0]
	ledger := r.ledger(run.StartedAt)
	require.Positive(r.t, run.Spent)
	require.Equal(r.t, run.Cap-run.Spent, ledger.Reserved)
	require.Equal(r.t, reconcile.WaitPaused, ledger.Holds[reconcile.HoldAll].Reason)
	schedule := read(r, func(db state.Reader) (reconcile.Schedule, error) { return db.Plan(config.Profile, run.StartedAt) })
	require.True(r.t, slices.Contains(schedule.Waiting, reconcile.Waiting{Reason: reconcile.WaitApproval, Count: 1}), "%+v", schedule.Waiting)

	r.config = &config
	hold, err := r.hold(run.Name, domain.Cent, 2*run.Cap, run.StartedAt)
	require.NoError(r.t, err)
	require.Equal(r.t, ledger.Reserved, hold.Amount)
}
