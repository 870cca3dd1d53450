package engine

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

func FuzzVerdict(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"verdict": " STALE", "rationale": "r", "evidence": ["a/b.go:12-14 (the check)", "/crucible/repo/c:L3", "../d:1"]}` + "\r\n"))
	f.Add([]byte(`{"verdict": "N", "evidence": null}`))
	f.Add([]byte(`[]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := parseVerdict(data)
		if err != nil {
			require.ErrorContains(t, err, verdictFile)
			return
		}
		require.Contains(t, []domain.Tier{domain.T0, domain.T1, domain.T2, domain.T3, domain.TierN, domain.Stale}, v.Tier)
		require.LessOrEqual(t, len(v.Evidence), maxEvidence)
		for _, citation := range v.Evidence {
			if file, line, ok := parsePlace(citation); ok {
				require.True(t, fs.ValidPath(file) && line > 0, citation)
			}
		}
	})
}
