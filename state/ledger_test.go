package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/state"
)

const dollar = domain.Dollar

func TestHoldsStayWithinTheTurn(t *testing.T) {
	r := openRecord(t, t.TempDir())
	turn := r.startTurn(1, domain.TurnScope)
	require.Equal(t, 4*dollar, r.ledger(noon).Reserved)

	first, err := r.hold(turn, dollar, 3*dollar, noon)
	require.NoError(t, err)
	second, err := r.hold(turn, dollar/2, 3*dollar, noon)
	require.NoError(t, err)
	require.Equal(t, []domain.Money{3 * dollar, dollar}, []domain.Money{first.Amount, second.Amount})
	_, err = r.hold(turn, 1, 1, noon)
	require.Equal(t, &domain.OverCapError{Cap: domain.CapTurn}, err)

	r.update(func(tx *state.Tx) error { return tx.Settle(first.Call, dollar/2, &domain.Usage{Input: 1}) })
	ledger := r.ledger(noon)
	require.Equal(t, []domain.Money{3 * dollar / 2, 5 * dollar / 2}, []domain.Money{ledger.Spent, ledger.Reserved})

	r.update(func(tx *state.Tx) error {
		cost, err := tx.EndTurn(turn, domain.TurnResult{Outcome: domain.OutcomeDone}, noon)
		require.Equal(t, 3*dollar/2, cost, "the call that never settled is booked at its hold")
		return err
	})
	require.Zero(t, r.ledger(noon).Reserved)
	_, err = r.hold(turn, 1, 1, noon)
	require.ErrorIs(t, err, domain.ErrNoGrant)
}

func TestALoweredCapHoldsAtTheNextCall(t *testing.T) {
	for want, lower := range map[domain.CapName]func(*domain.Caps){
		domain.CapDaily:   func(c *domain.Caps) { c.Daily = 0 },
		domain.CapIssue:   func(c *domain.Caps) { c.Issue = dollar },
		domain.CapLowered: func(c *domain.Caps) { c.Scope = dollar },
	} {
		r := openRecord(t, t.TempDir())
		turn := r.startTurn(1, domain.TurnScope)
		_, err := r.hold(turn, dollar, dollar, noon)
		require.NoError(t, err)
		lower(&r.config.Profile.Caps)
		_, err = r.hold(turn, 1, dollar, noon)
		require.Equal(t, &domain.OverCapError{Cap: want}, err)
	}
}

func TestACallIsBookedOnTheDayThatItBegan(t *testing.T) {
	dir := t.TempDir()
	r := openRecord(t, dir)
	turn := r.startTurn(1, domain.TurnScope)
	hold, err := r.hold(turn, dollar, 3*dollar, noon)
	require.NoError(t, err)
	require.NoError(t, r.Close())

	r, tomorrow := openRecord(t, dir), noon.Add(24*time.Hour)
	require.Equal(t, 3*dollar, r.ledger(noon).Spent)
	r.update(func(tx *state.Tx) error { return tx.Settle(hold.Call, dollar, nil) })
	require.Equal(t, dollar, r.ledger(noon).Spent)
	require.Equal(t, []domain.Money{0, 3 * dollar}, []domain.Money{r.ledger(tomorrow).Spent, r.ledger(tomorrow).Reserved})
}

func TestATokenIsForOneLivePaidTurn(t *testing.T) {
	r := openRecord(t, t.TempDir())
	id := read(r, state.Reader.Identity)
	paid, free := r.startTurn(1, domain.TurnScope), r.startTurn(2, domain.TurnVerify)
	name, genuine := id.Bearer(id.Token(paid))
	require.True(t, genuine && name == paid)
	_, genuine = id.Bearer(read(openRecord(t, t.TempDir()), state.Reader.Identity).Token(paid))
	require.False(t, genuine)

	r.update(func(tx *state.Tx) error { return tx.RevokeTurn(paid) })
	for _, turn := range []domain.TurnName{paid, free, "scope-9-test"} {
		_, err := state.Query(r.Store, func(r state.Reader) (state.TurnTerms, error) { return r.Terms(turn) })
		require.ErrorIs(t, err, domain.ErrNoGrant)
		_, err = r.hold(turn, 0, 0, noon)
		require.ErrorIs(t, err, domain.ErrNoGrant)
	}
}
