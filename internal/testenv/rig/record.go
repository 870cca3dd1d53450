package rig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// StateDir is the binary's state folder.
func (r *Rig) StateDir() string { return filepath.Join(r.Dir, ".crucible") }

// Record is one snapshot of the database.
type Record struct {
	Issues []*reconcile.Issue
	Turns  []state.Turn // by issue, and then oldest first
	Events []state.Event
	Spent  domain.Money // the ledger's total, open holds included
}

// Record reads the database, beside a daemon or not.
func (r *Rig) Record() (rec Record) {
	r.TB.Helper()
	store, err := state.OpenBeside(r.StateDir())
	require.NoError(r.TB, err)
	defer store.Close()
	require.NoError(r.TB, store.View(func(read state.Reader) (err error) {
		if rec.Issues, err = read.List(state.IssueFilter{}); err != nil {
			return err
		}
		for _, is := range rec.Issues {
			turns, err := read.Turns(is.Key)
			if err != nil {
				return err
			}
			rec.Turns, rec.Spent = append(rec.Turns, turns...), rec.Spent+is.Spent
		}
		rec.Events, err = read.Events(state.EventFilter{})
		return err
	}))
	return rec
}

// Count is the number of issues with a status.
func (rec Record) Count(status reconcile.Status) (n int) {
	for _, is := range rec.Issues {
		if is.Status == status {
			n++
		}
	}
	return n
}

// Live is the number of turns that have not ended.
func (rec Record) Live() (n int) {
	for _, turn := range rec.Turns {
		if turn.EndedAt.IsZero() {
			n++
		}
	}
	return n
}

// RequireBlameless requires that no issue has ever been parked, or had a failure counted against it.
func (r *Rig) RequireBlameless() {
	r.TB.Helper()
	for _, e := range r.Record().Events {
		require.False(r.TB, e.Kind == reconcile.EventFailure || e.To == reconcile.Parked, "%s: %+v", e.Key, e.Event)
	}
}

// RequireWholeLog requires events.ndjson to be the events table, with no gap. Call it with no daemon running.
func (r *Rig) RequireWholeLog() {
	r.TB.Helper()
	var table strings.Builder
	for i, e := range r.Record().Events {
		require.EqualValues(r.TB, i+1, e.Seq)
		require.NoError(r.TB, json.NewEncoder(&table).Encode(e))
	}
	log, err := os.ReadFile(filepath.Join(r.StateDir(), state.EventsFile))
	require.NoError(r.TB, err)
	require.NotEmpty(r.TB, log)
	require.Equal(r.TB, table.String(), string(log))
	aside, _ := filepath.Glob(filepath.Join(r.StateDir(), state.EventsFile+".*"))
	require.Empty(r.TB, aside, "the log was set aside, not repaired")
}

// AwaitOneDay keeps a test of the daily caps from starting just before they do, at midnight.
func AwaitOneDay() {
	if left := time.Until(domain.NextDay(time.Now())); left < 3*time.Minute {
		time.Sleep(left)
	}
}
