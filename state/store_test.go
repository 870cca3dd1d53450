package state_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func TestTheEventLogMendsATornTail(t *testing.T) {
	dir := t.TempDir()
	r, path := openRecord(t, dir), filepath.Join(dir, state.EventsFile)
	r.startTurn(1, domain.TurnRank)
	failure := errors.New("rolled back")
	require.ErrorIs(t, r.Update(func(tx *state.Tx) error { return errors.Join(tx.Log(state.Event{}), failure) }), failure)
	r.update(func(tx *state.Tx) error {
		return tx.Log(state.Event{At: noon, Event: reconcile.Event{Detail: string(bytes.Repeat([]byte("long\n"), 2000))}})
	})
	r.startTurn(2, domain.TurnRank)
	require.NoError(t, r.SyncEventLog())
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	var seqs []int64
	for line := range bytes.Lines(whole) {
		var e state.Event
		require.NoError(t, json.Unmarshal(line, &e))
		seqs = append(seqs, e.Seq)
	}
	require.Equal(t, []int64{1, 2, 3}, seqs)

	for _, torn := range [][]byte{nil, whole[:7], whole[:9000], whole[:len(whole)-1], append(whole[:9000:9000], make([]byte, 5000)...), whole} {
		require.NoError(t, os.WriteFile(path, torn, 0o600))
		require.NoError(t, r.SyncEventLog())
		mended, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, whole, mended)
	}
}

func TestARestoredBackupIsWholeAndPaused(t *testing.T) {
	dir := t.TempDir()
	r := openRecord(t, dir)
	turn := r.startTurn(1, domain.TurnScope)
	_, err := r.hold(turn, dollar, dollar, noon)
	require.NoError(t, err)
	backup := filepath.Join(t.TempDir(), "backup.sqlite")
	require.NoError(t, r.Backup(backup, noon))
	require.ErrorContains(t, r.Backup(backup, noon), "exists")
	require.Empty(t, r.ledger(noon).Holds)

	r.startTurn(2, domain.TurnScope)
	require.NoError(t, r.SyncEventLog())
	require.NoError(t, r.Close())
	require.NoError(t, os.Rename(backup, filepath.Join(dir, state.DatabaseFile)))
	r = openRecord(t, dir)
	require.Equal(t, dollar, r.ledger(noon).Spent)
	require.Contains(t, r.ledger(noon).Holds[reconcile.HoldAll].Detail, "restored from a backup")

	require.NoError(t, r.SyncEventLog())
	kept, err := filepath.Glob(filepath.Join(dir, state.EventsFile+".*.old"))
	require.NoError(t, err)
	require.Len(t, kept, 1, "the later history is set aside, not lost")
}

func TestOneControllerAtATime(t *testing.T) {
	dir := t.TempDir()
	lock, err := state.Lock(dir)
	require.NoError(t, err)
	_, err = state.Lock(dir)
	require.ErrorIs(t, err, state.ErrLocked)
	require.NoError(t, lock.Close())
	lock, err = state.Lock(dir)
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}

func TestGitIgnoresANewStateFolder(t *testing.T) {
	checkout := t.TempDir()
	testenv.Git(t, checkout, "init")
	lock, err := state.Lock(filepath.Join(checkout, "state"))
	require.NoError(t, err)
	defer lock.Close()
	require.Empty(t, testenv.Git(t, checkout, "status", "--porcelain"))
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	store, err := state.OpenBeside(dir)
	require.NoError(t, err)
	defer store.Close()
	schedule, err := state.Query(store, func(r state.Reader) (reconcile.Schedule, error) { return r.Plan(testConfig().Profile, noon) })
	require.NoError(t, err)
	require.Equal(t, 50*dollar, schedule.Budget.Left())
	require.NoDirExists(t, dir)
}

func TestAnUnreadableDatabaseIsLeftAlone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd?name#1")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, openRecord(t, dir).Close())
	path := filepath.Join(t.TempDir(), state.DatabaseFile)
	require.NoError(t, os.Rename(filepath.Join(dir, state.DatabaseFile), path))
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (99, 1)`)
	require.NoError(t, errors.Join(err, db.Close()))
	_, err = state.Open(filepath.Dir(path))
	require.ErrorContains(t, err, "upgrade Crucible")

	junk := bytes.Repeat([]byte("not a database\n"), 100)
	require.NoError(t, os.WriteFile(path, junk, 0o600))
	_, err = state.Open(filepath.Dir(path))
	require.ErrorContains(t, err, path)
	require.ErrorContains(t, err, "restore a backup")
	left, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, junk, left)
}

func TestOldTextsAreDropped(t *testing.T) {
	r := openRecord(t, t.TempDir())
	key := domain.Key{Repo: "acme/widgets", Number: 1}
	first, second := listed(key, "First", 0), listed(key, "Second", 0)
	r.update(func(tx *state.Tx) error { return errors.Join(r.tell(tx, key, first), r.tell(tx, key, second)) })
	require.Equal(t, second.Text(), read(r, func(r state.Reader) (domain.IssueText, error) { return r.Text(key, second.Text().Digest()) }))
	_, err := state.Query(r.Store, func(r state.Reader) (domain.IssueText, error) { return r.Text(key, first.Text().Digest()) })
	require.ErrorIs(t, err, domain.ErrNotFound)
}
