package main

import (
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/state"
)

func TestReportEqualsTheLedger(t *testing.T) {
	w := viewtest.Fleet(t, 500, 3)
	key := viewtest.Key(9000)
	w.Now = domain.NextDay(w.Now).Add(-49 * time.Hour)
	w.Add(key, "Unlucky", viewtest.Approved)
	w.Turn(key, domain.TurnRun, domain.TurnResult{Outcome: domain.OutcomeFailed, Detail: "the agent crashed"})
	turn := w.Start(key, domain.TurnRun)
	w.Bill(turn, 333_333_333)
	w.Pass(2 * time.Hour)           // over midnight
	w.Call(turn, 77*domain.Cent+19) // never settled
	w.Restart()
	w.End(key, turn, domain.TurnResult{Outcome: domain.OutcomeInterrupted})

	db, err := sql.Open("sqlite", filepath.Join(w.Dir, state.DatabaseFile))
	require.NoError(t, err)
	defer db.Close()
	q := asking(t, w)
	for _, period := range []state.Period{{}, {Since: domain.DayOf(w.Now)}, {Repo: key.Repo}} {
		var want state.Spend
		require.NoError(t, db.QueryRow(`SELECT sum(amount), count(*) FROM calls c JOIN turns t ON t.id = turn WHERE c.day >= ? AND ? IN ('', repo)`,
			period.Since, period.Repo).Scan(&want.Amount, &want.Calls))
		args := []string{"report", "--repo", string(period.Repo)}
		if period.Since != "" {
			args = append(args, "--since", string(period.Since))
		}

		var accounts view.Accounts
		require.NoError(t, json.Unmarshal([]byte(q.ok(append(args, "--json")...)), &accounts))
		for _, sums := range [][]state.Spend{{accounts.Total}, accounts.ByDay, accounts.ByRepo, accounts.ByStage, accounts.Lines} {
			var got state.Spend
			for _, sum := range sums {
				got.Amount, got.Calls = got.Amount+sum.Amount, got.Calls+sum.Calls
			}
			require.Equal(t, want, got, args)
		}
		for _, by := range append(view.Words(view.Groupings), "") {
			records, err := csv.NewReader(strings.NewReader(q.ok(append(args, "--csv", "--by", by)...))).ReadAll()
			require.NoError(t, err)
			var got domain.Money
			for _, record := range records[1:] {
				amount, err := domain.ParseMoney(record[len(record)-1])
				require.NoError(t, err)
				got += amount
			}
			require.Equal(t, want.Amount, got, "%v by %s", args, by)
		}
		require.Contains(t, q.ok(args...), "Spent "+want.Amount.String())
		require.Contains(t, q.ok(append(args, "--markdown")...), "## Spent "+want.Amount.String())
	}
}
