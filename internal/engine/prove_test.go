package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
)

func TestSelftestRefusesAJudgeThatProvesNothing(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Test = "sh neg_test.sh"
	count := t.TempDir() + "/count"
	for detail, spoil := range map[string]func(*domain.Pack){
		"already passes":                        func(p *domain.Pack) { p.Judge.Run = "echo sum ok" },
		"with good.patch, the judge exited":     func(p *domain.Pack) { p.GoodPatch = r.patch("echo 1 > cost") },
		"its output does not match":             func(p *domain.Pack) { p.Judge.Expect = "never" },
		"does not apply":                        func(p *domain.Pack) { p.GoodPatch = []byte(strings.Replace(string(p.GoodPatch), "$1 - $2", "?", 1)) },
		`"checks/add.sh", one of the judge's`:   func(p *domain.Pack) { p.GoodPatch = r.patch(fix + "; mkdir checks; echo > checks/add.sh") },
		`"neg_test.sh", which repos[].protect`:  func(p *domain.Pack) { p.GoodPatch = r.patch(fix + "; echo > neg_test.sh") },
		"with good.patch, the project's tests ": func(p *domain.Pack) { p.GoodPatch = r.patch(fix + "; echo 'neg() { :; }' >> lib.sh") },
		"flaky": func(p *domain.Pack) {
			p.Judge.Run = "echo >> " + count + "; test $(wc -l < " + count + ") -lt 4 && " + p.Judge.Run
		},
	} {
		p := adderPack(r)
		spoil(p)
		r.expect(r.withPack(domain.TurnSelftest, p, ""), "rejected/selftest", detail)
	}
}

func TestSelftestOfAMeasure(t *testing.T) {
	r := newRig(t, adder)
	p := costPack(r)
	proof := r.done(r.withPack(domain.TurnSelftest, p, "")).Proof
	require.Equal(t, []float64{100, 50}, []float64{*proof.Before.Score, *proof.After.Score})
	require.False(t, proof.Tested)

	p.GoodPatch = r.patch("echo 0 > cost")
	r.expect(r.withPack(domain.TurnSelftest, p, ""), "rejected/selftest", `"valid": false`)
	p.GoodPatch = r.patch("echo 101 > cost")
	r.expect(r.withPack(domain.TurnSelftest, p, ""), "rejected/selftest", "not lower beyond noise")
}

func TestAHangIsAFailureOfTheJudge(t *testing.T) {
	r := newRig(t, adder)
	p := adderPack(r)
	p.Judge.Run = "sleep 3600"
	spec := r.withPack(domain.TurnSelftest, p, "")
	spec.Deadlines.Judge = domain.Duration(200 * time.Millisecond)
	r.expect(spec, "rejected/selftest", "did not end within 200ms (deadlines.judge)")
}

func TestVerifyProvesACandidateWithoutAToken(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Test = "sh neg_test.sh && sh checks/add.sh"
	spec := r.verification(adderPack(r), r.patch(fix+"; echo true > new_test.sh"))
	spec.Token = token
	proof := r.done(spec).Proof
	require.True(t, !proof.Before.Passed && proof.After.Passed && proof.Tested)
	for _, job := range r.jobs {
		require.True(t, job.Network == runner.None && job.Secrets == nil && job.Output == "", job.Step)
	}
	require.Equal(t, "before-1 after-1 after-2 test-1", r.steps())
}

func TestVerifyRefuses(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Test = "sh neg_test.sh"
	p := adderPack(r)
	p.Files = append(p.Files, domain.File{Path: "helper.sh", Data: []byte("neg() { echo $((-$1)); }\n")})
	for script, detail := range map[string]string{
		"true":                        "changes nothing",
		"echo 1 > cost":               "the judge exited with status 1",
		"echo 'exit 0' > lib.sh":      "its output does not match",
		fix + "; rm neg_test.sh":      `"neg_test.sh"`,
		fix + "; mv neg_test.sh n.sh": `"neg_test.sh"`,
		fix + "; ln -s . checks":      `"checks", one of the judge's`,
		fix + "; mkdir -p .github/workflows; echo > .github/workflows/ci.yml": `".github/workflows/ci.yml"`,
		// What the judge's execution does to its tree is gone by the time the tests run.
		fix + `; echo 'neg() { :; }; case $0 in *add.sh) echo > neg_test.sh; esac' >> lib.sh`: "the project's tests",
		// A frozen file that is not shipped will not be there for the pull request.
		fix + `; echo 'neg() { :; }; . ./helper.sh' >> lib.sh`: "the project's tests",
	} {
		r.expect(r.verification(p, r.patch(script)), "rejected/unverified", detail)
	}
}

func TestVerifyOnAHeadThatMoved(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Test = "sh neg_test.sh"
	p, patch := adderPack(r), r.patch(fix)
	head := r.commit(files{"cost": "1\n"})
	require.Equal(t, head, r.done(r.verification(p, patch)).Base)
	r.commit(files{"neg_test.sh": "false\n"})
	r.expect(r.verification(p, patch), "base-red", "without any change")
	r.commit(files{"lib.sh": "rewritten\n"})
	r.expect(r.verification(p, patch), "rejected/unverified", "does not apply")
}

func TestAFlakyTestGetsOneRetry(t *testing.T) {
	r := newRig(t, adder)
	seen := t.TempDir() + "/seen"
	r.repo.Test = "test -e " + seen + " || { touch " + seen + "; false; }"
	require.True(t, r.done(r.verification(adderPack(r), r.patch(fix))).Proof.Tested)
	require.Contains(t, r.steps(), "test-1 test-2")
}
