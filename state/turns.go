package state

import (
	"errors"
	"fmt"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Turn is a turn's row.
type Turn struct {
	Name      domain.TurnName   `json:"name"`
	Key       domain.Key        `json:"key"`
	Kind      domain.TurnKind   `json:"kind"`
	Revision  domain.Revision   `json:"revision"`
	Cap       domain.Money      `json:"max_usd"`
	Spent     domain.Money      `json:"spent_usd"`
	Revoked   bool              `json:"stopping,omitempty"`
	StartedAt time.Time         `json:"started_at"`
	EndedAt   time.Time         `json:"ended_at,omitzero"`
	Result    domain.TurnResult `json:"result,omitzero"` // without its pack or patch
	Terms     TurnTerms         `json:"-"`
}

// TurnTerms are what a turn keeps however the profile changes under it.
type TurnTerms struct {
	Model domain.Model `json:"model,omitzero"`
	Price domain.Price `json:"price,omitzero"`
}

type turnRow struct {
	Name       domain.TurnName
	Repo       domain.Repo
	Number     int
	Kind       domain.TurnKind
	Revision   domain.Revision
	Cap, Spent domain.Money
	Revoked    bool
	Started    millis
	Ended      millis
	Terms      doc[TurnTerms]
	Result     doc[domain.TurnResult]
}

const selectTurns = `SELECT name, repo, number, kind, revision, cap, spent, revoked AND ended_at IS NULL AS revoked,
	started_at AS started, coalesce(ended_at, 0) AS ended, terms, result FROM turns `

func (row turnRow) turn() Turn {
	return Turn{
		Name: row.Name, Key: domain.Key{Repo: row.Repo, Number: row.Number}, Kind: row.Kind, Revision: row.Revision, Cap: row.Cap, Spent: row.Spent,
		Revoked: row.Revoked, StartedAt: row.Started.time(), EndedAt: row.Ended.time(), Terms: row.Terms.v, Result: row.Result.v,
	}
}

// Turn reads one turn, or answers domain.ErrNotFound.
func (r Reader) Turn(name domain.TurnName) (Turn, error) {
	row, err := one[turnRow](r, selectTurns+`WHERE name = ?`, name)
	return row.turn(), err
}

// Terms reads what a turn's token is good for, or answers domain.ErrNoGrant.
func (r Reader) Terms(name domain.TurnName) (TurnTerms, error) {
	d, err := one[doc[TurnTerms]](r, `SELECT terms FROM turns WHERE name = ? AND ended_at IS NULL AND NOT revoked`, name)
	if errors.Is(err, domain.ErrNotFound) || !name.Kind().Paid() {
		err = domain.ErrNoGrant
	}
	return d.v, err
}

// LiveTurns lists the turns that have not ended, oldest first.
func (r Reader) LiveTurns() ([]Turn, error) {
	rows, err := all[turnRow](r, selectTurns+`INDEXED BY turns_live WHERE ended_at IS NULL ORDER BY id`)
	return convert(rows, turnRow.turn), err
}

// Turns lists an issue's turns, oldest first.
func (r Reader) Turns(key domain.Key) ([]Turn, error) {
	rows, err := all[turnRow](r, selectTurns+`WHERE repo = ? AND number = ? ORDER BY id`, key.Repo, key.Number)
	return convert(rows, turnRow.turn), err
}

// StartTurn commits a turn's row, and with it the reservation of its cap.
func (tx *Tx) StartTurn(id Identity, cfg *domain.Config, key domain.Key, kind domain.TurnKind, most domain.Money, now time.Time) (domain.TurnName, error) {
	n, err := one[int64](tx.Reader, `SELECT coalesce(max(id), 0) + 1 FROM turns`)
	if err != nil {
		return "", err
	}
	var terms TurnTerms
	if kind.Paid() {
		terms.Model = cfg.Profile.ModelFor(kind)
		terms.Price, _ = cfg.Profile.Price(terms.Model)
	}
	name := domain.TurnName(fmt.Sprintf("%s-%d-%s", kind, n, id.Suffix))
	return name, tx.exec(`INSERT INTO turns (id, name, repo, number, kind, day, revision, cap, started_at, terms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		n, name, key.Repo, key.Number, kind, domain.DayOf(now), cfg.Revision, most, toMillis(now), asDoc(terms))
}

// RevokeTurn makes a turn's token useless.
func (tx *Tx) RevokeTurn(name domain.TurnName) error {
	return tx.exec(`UPDATE turns SET revoked = 1 WHERE name = ?`, name)
}

// EndTurn stores a turn's result, which releases what is left of its reservation. It returns
// what the turn cost. A turn ends once: a second result changes nothing.
func (tx *Tx) EndTurn(name domain.TurnName, result domain.TurnResult, now time.Time) (domain.Money, error) {
	result.Pack, result.Patch = nil, nil
	err := tx.exec(`UPDATE turns SET ended_at = ?, outcome = ?, result = ? WHERE name = ? AND ended_at IS NULL`, toMillis(now), result.Outcome, asDoc(result), name)
	if err != nil {
		return 0, err
	}
	return one[domain.Money](tx.Reader, `SELECT spent FROM turns WHERE name = ?`, name)
}

// KeptLogs is how many finished turns keep the end of their log, so that disk use stays flat.
const KeptLogs = 500

// SaveLog keeps the end of a finished turn's log, and drops the oldest beyond KeptLogs.
func (tx *Tx) SaveLog(name domain.TurnName, tail []byte) error {
	if err := tx.exec(`UPDATE turns SET log = ? WHERE name = ?`, tail, name); err != nil {
		return err
	}
	return tx.exec(`UPDATE turns SET log = NULL WHERE id IN
		(SELECT id FROM turns INDEXED BY turns_logged WHERE log IS NOT NULL ORDER BY ended_at DESC LIMIT -1 OFFSET ?)`, KeptLogs)
}

// Log reads what SaveLog kept.
func (r Reader) Log(name domain.TurnName) ([]byte, error) {
	return one[[]byte](r, `SELECT log FROM turns WHERE name = ?`, name)
}
