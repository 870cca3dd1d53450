package state

import (
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// Event is an entry of the event log. Its JSON form is a line of events.ndjson.
type Event struct {
	Seq int64      `json:"seq"`
	At  time.Time  `json:"at"`
	Key domain.Key `json:"key,omitzero"`
	reconcile.Event
	Revision domain.Revision `json:"revision"` // of the profile under which it was decided
}

// Log appends an event, whose Seq it ignores.
func (tx *Tx) Log(e Event) error {
	tx.logged = true
	return tx.exec(`INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		toMillis(e.At), e.Key.Repo, e.Key.Number, e.Kind, e.From, e.To, e.Turn, e.Actor, e.Revision, e.Detail)
}

// EventFilter chooses events. Its zero value chooses all.
type EventFilter struct {
	After int64 // a Seq
	Since time.Time
	Repo  domain.Repo
	Key   domain.Key
	Kinds []reconcile.EventKind
	Limit int
}

type eventRow struct {
	Seq      int64
	At       millis
	Repo     domain.Repo
	Number   int
	Revision domain.Revision
	reconcile.Event
}

// Events reads events, oldest first.
func (r Reader) Events(f EventFilter) ([]Event, error) {
	conditions, args := []string{`seq > ?`}, []any{f.After}
	where := func(wanted bool, condition string, values ...any) {
		if wanted {
			conditions, args = append(conditions, condition), append(args, values...)
		}
	}
	where(!f.Since.IsZero(), `at >= ?`, toMillis(f.Since))
	where(f.Repo != "", `+repo = ?`, f.Repo)
	where(!f.Key.IsZero(), `repo = ? AND number = ?`, f.Key.Repo, f.Key.Number)
	where(len(f.Kinds) > 0, `kind IN (SELECT value FROM json_each(?))`, asDoc(f.Kinds))
	if f.Limit == 0 {
		f.Limit = -1
	}
	rows, err := all[eventRow](r, `SELECT seq, at, repo, number, kind, from_status AS "from", to_status AS "to", turn, actor, revision, detail
		FROM events WHERE `+strings.Join(conditions, " AND ")+` ORDER BY seq LIMIT ?`, append(args, f.Limit)...)
	return convert(rows, func(row eventRow) Event {
		return Event{Seq: row.Seq, At: row.At.time(), Key: domain.Key{Repo: row.Repo, Number: row.Number}, Event: row.Event, Revision: row.Revision}
	}), err
}

// LastSeq is the newest event's number, or 0.
func (r Reader) LastSeq() (int64, error) {
	return one[int64](r, `SELECT coalesce(max(seq), 0) FROM events`)
}
