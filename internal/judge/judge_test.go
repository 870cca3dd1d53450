package judge_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
)

var lower = domain.Judge{Kind: domain.JudgeMeasure, Direction: domain.Lower}

func TestATestNeedsItsStatusAndItsPattern(t *testing.T) {
	for e, want := range map[judge.Execution]bool{
		{Output: "start\nok 1\nend\n"}:                      true,
		{Output: "start\r\nok 1\r\n"}:                       true,
		{Output: "not ok 1\n"}:                              false,
		{Output: "ok 1\n", Failure: "exited with status 1"}: false,
	} {
		s := judge.Series{Judge: domain.Judge{Kind: domain.JudgeTest, Expect: `^ok \d$`}}
		s.Add(e)
		require.Equal(t, want, s.Passed(), "%+v", e)
	}
}

func TestOnlyAValidLastLineIsAScore(t *testing.T) {
	for output, want := range map[string]bool{
		"warm-up\n" + `{"valid": true, "score": -1.5, "more": 1}` + "\r\n\n": true,
		`{"valid": true, "score": 1}` + "\ndone":                             false,
		`{"valid": false, "score": 1, "solved": true}`:                       false,
		`{"score": 1}`:                    false,
		`{"valid": true}`:                 false,
		`{"valid": true, "score": NaN}`:   false,
		`{"valid": true, "score": 1e308}`: false,
		``:                                false,
	} {
		s := judge.Series{Judge: lower}
		s.Add(judge.Execution{Output: output})
		require.Equal(t, want, s.Scored(), output)
		require.Equal(t, want, s.Fault == "", output)
		require.False(t, s.Passed(), output)
	}
}

func FuzzMeasure(f *testing.F) {
	f.Add(`{"valid": true, "score": 1.5, "solved": true}`, "x\n"+`{"valid": true, "score": -1e300}`)
	f.Fuzz(func(t *testing.T, a, b string) {
		before, after, err := judge.Selftest(lower, printing(a), printing(b)).Run()
		require.NoError(t, err)
		require.LessOrEqual(t, len(after.Reading().Output), judge.MaxOutput)
		if after.Shortfall(before) == "" {
			require.Less(t, *after.Reading().Score, *before.Reading().Score)
		}
	})
}

func printing(output string) judge.Execute {
	return func(int) (judge.Execution, error) { return judge.Execution{Output: output}, nil }
}

// Timings have a spread of 5, and one in twenty is held up by half as much again.
func TestNoiseRarelyPassesForAGainAndAGainIsSeen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	timing := func(mean float64) judge.Execute {
		return func(n int) (judge.Execution, error) {
			score := mean + 5*random.NormFloat64()
			if random.IntN(20) == 0 {
				score *= 1.5
			}
			return printing(fmt.Sprintf(`{"valid": true, "score": %g}`, score))(n)
		}
	}
	accepted := func(direction domain.Direction, mean float64) (n int) {
		for range 2000 {
			before, after, err := judge.Verification(domain.Judge{Kind: domain.JudgeMeasure, Direction: direction}, timing(100), timing(mean)).Run()
			require.NoError(t, err)
			if after.Shortfall(before) == "" {
				n++
			}
		}
		return n
	}
	require.Less(t, accepted(domain.Lower, 100), 20)
	require.Greater(t, accepted(domain.Lower, 50), 1900)
	require.Zero(t, accepted(domain.Higher, 50))
	require.Greater(t, accepted(domain.Higher, 200), 1900)
}

func TestGuard(t *testing.T) {
	g := judge.Guard{Protect: []string{"**/*_test.go", "golden"}, Frozen: []string{"checks/a.sh"}, Ours: []string{"ours_test.go"}}
	for path, want := range map[string][2]bool{ // whether it may be changed, and added
		"main.go": {true, true}, "checks/b.sh": {true, true}, "ours_test.go": {true, true}, "goldenrod": {true, true},
		"a_test.go": {false, true}, "deep/a_test.go": {false, true}, "golden/one": {false, true},
		"checks/a.sh": {}, "checks": {}, "checks/a.sh/x": {}, ".github/workflows/ci.yml": {},
	} {
		require.Equal(t, want, [2]bool{g.Objection(path, false) == "", g.Objection(path, true) == ""}, path)
	}
}
