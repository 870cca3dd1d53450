package state

import (
	"errors"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

type daySpend struct{ Total, Ranked domain.Money }

func (r Reader) spentOn(day domain.Day) (daySpend, error) {
	return one[daySpend](r, `SELECT coalesce(sum(amount), 0) AS total, coalesce(sum(amount) FILTER (WHERE kind = 'rank'), 0) AS ranked FROM spend WHERE day = ?`, day)
}

// Hold books the worst case of a model call: as much of most as every cap allows.
func (tx *Tx) Hold(p *domain.Profile, turn domain.TurnName, least, most domain.Money, now time.Time) (domain.Hold, error) {
	row, err := one[struct {
		ID               int64
		Kind             domain.TurnKind
		Cap, Turn, Issue domain.Money
	}](tx.Reader, `SELECT t.id, t.kind, t.cap, t.spent AS turn, i.spent AS issue FROM turns t JOIN issues i USING (repo, number)
		WHERE t.name = ? AND t.ended_at IS NULL AND NOT t.revoked`, turn)
	if errors.Is(err, domain.ErrNotFound) || err == nil && !row.Kind.Paid() {
		err = domain.ErrNoGrant
	}
	if err != nil {
		return domain.Hold{}, err
	}
	day := domain.DayOf(now)
	today, err := tx.spentOn(day)
	if err != nil {
		return domain.Hold{}, err
	}
	account := reconcile.Account{Kind: row.Kind, Cap: row.Cap, Turn: row.Turn, Issue: row.Issue, Day: today.Total, Ranked: today.Ranked}
	amount, err := account.Allow(p, least, most)
	if err != nil {
		return domain.Hold{}, err
	}
	id, err := tx.insert(`INSERT INTO calls (turn, at, day, held, amount) VALUES (?, ?, ?, ?, ?)`, row.ID, toMillis(now), day, amount, amount)
	return domain.Hold{Call: domain.CallID(id), Amount: amount}, err
}

// Settle replaces a call's hold by its cost.
func (tx *Tx) Settle(call domain.CallID, cost domain.Money, usage *domain.Usage) error {
	return tx.exec(`UPDATE calls SET amount = ?, usage = nullif(?, 'null') WHERE id = ?`, cost, asDoc(usage), call)
}

// Ledger reads today's money, the slots and the holds.
func (r Reader) Ledger(now time.Time) (reconcile.Ledger, error) {
	day := domain.DayOf(now)
	today, spendErr := r.spentOn(day)
	holds, holdsErr := r.Holds()
	// A scope that an obstacle turned back before it had cost anything does not use one up.
	scopes, scopesErr := one[int](r, `SELECT count(*) FROM turns WHERE kind = 'scope' AND day = ?
		AND (spent > 0 OR outcome IS NULL OR outcome IN ('done', 'rejected', 'failed'))`, day)
	live, liveErr := all[struct {
		Kind     domain.TurnKind
		N        int
		Reserved domain.Money
	}](r, `SELECT kind, count(*) AS n, sum(max(0, cap - spent)) AS reserved FROM turns WHERE ended_at IS NULL GROUP BY kind`)
	slots, slotsErr := all[struct {
		Repo domain.Repo
		Slot reconcile.Slot
		N    int
	}](r, `SELECT repo, slot, sum(n) AS n FROM tally WHERE slot != '' GROUP BY repo, slot`)

	l := reconcile.Ledger{
		Spent: today.Total, RankSpent: today.Ranked, Scopes: scopes, Holds: holds,
		Live: map[domain.TurnKind]int{}, Slots: map[reconcile.Slot]int{}, RepoSlots: map[domain.Repo]map[reconcile.Slot]int{},
	}
	for _, row := range live {
		l.Live[row.Kind] = row.N
		l.Reserved += row.Reserved
		if row.Kind == domain.TurnRank {
			l.RankReserved = row.Reserved
		}
	}
	for _, row := range slots {
		if l.RepoSlots[row.Repo] == nil {
			l.RepoSlots[row.Repo] = map[reconcile.Slot]int{}
		}
		l.Slots[row.Slot] += row.N
		l.RepoSlots[row.Repo][row.Slot] = row.N
	}
	return l, errors.Join(spendErr, holdsErr, scopesErr, liveErr, slotsErr)
}
