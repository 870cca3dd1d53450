package profile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDiff(t *testing.T) {
	old := parse(t, edit("  - name", "  - name: acme/gone\n  - name"))
	require.Empty(t, Diff(old, parse(t, edit("widgets\n", "widgets\n  - name: acme/gone\n"))), "order means nothing")
	next := parse(t, edit("widgets\n", "widgets\n    test: make\n  - name: acme/new\n", "50", "40")+"approval: {approvers: [maintainer]}")
	require.Equal(t, []Change{
		{"repos[acme/widgets].test", "", "make"},
		{"repos", "", "acme/new"},
		{"repos", "acme/gone", ""},
		{"approval.approvers", "", `["maintainer"]`},
		{"caps.daily_usd", "50", "40"},
		{"caps.rank_daily_usd", "10", "8"},
	}, Diff(old, next))
	require.Contains(t, Diff(nil, next), Change{"caps.daily_usd", "", "40"})
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		minimal:                                  "no test is set for acme/widgets",
		manyRepos(5):                             "",
		minimal + "paused: true":                 "paused is true",
		withRepo("ci: run"):                      "meets the CI's secrets",
		withCaps("daily_usd: 0"):                 "daily_usd is 0",
		withCaps("daily_usd: .01"):               "every rank waits",
		withCaps("daily_usd: 5, run_usd: 6"):     "every run waits",
		withCaps("daily_usd: 5, scope_usd: 6"):   "every scope waits",
		withCaps("daily_usd: 5, scope_usd: 5"):   "every ground turn waits",
		withCaps("daily_usd: 50, open_prs: 0"):   "open_prs is 0",
		withCaps("daily_usd: 50, issue_usd: 9"):  "no issue can finish",
		withCaps("daily_usd: 50, issue_usd: 12"): "can park before its run",
	} {
		got := strings.Join(Warnings(parse(t, text)), "\n")
		require.Contains(t, got, want)
		require.Equal(t, want == "", got == "")
	}
}
