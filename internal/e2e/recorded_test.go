//go:build e2e && recorded

package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

func TestRecordedIssuesAreRankedOnce(t *testing.T) {
	rows, err := os.Open(os.Getenv("CRUCIBLE_RECORDED_ISSUES"))
	require.NoError(t, err, "CRUCIBLE_RECORDED_ISSUES must name the recorded rows")
	defer rows.Close()
	r := rig.New(t)
	require.NoError(t, r.Repo.LoadOpen(rows))
	r.Set("caps.concurrent_turns", "0")
	r.Run("autopilot", "--once")
	issues := rig.Query[[]row](r, "ls")
	require.Len(t, issues, 243)
	for _, is := range issues {
		require.NotNil(t, is.Tier, is.Key)
	}
	require.Equal(t, 243, r.Model.Count())

	r.Run("autopilot", "--once")
	r.Hub.ResetCounts()
	r.Run("autopilot", "--once")
	require.Equal(t, 243, r.Model.Count())
	counts := r.Hub.Counts()
	require.Equal(t, []int{0, 1}, []int{counts.Counted, counts.Conditional})

	r.Set("caps.concurrent_turns", "")
	picks := rig.Query[plan](r, "plan").Picks
	require.Len(t, picks, 4)
	for _, pick := range picks {
		require.Equal(t, []any{domain.TurnGround, domain.Dollar}, []any{pick.Action, pick.Max})
		require.Contains(t, pick.Why, "T0")
	}
	t.Log(r.Run("plan"))
}
