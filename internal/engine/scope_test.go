package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

const writePack = `mkdir "$CRUCIBLE_OUT/files"
echo '. ./lib.sh; test "$(add 2 3)" = 5 && echo ok' > "$CRUCIBLE_OUT/files/check.sh"
printf 'goal: add adds\njudge: {kind: test, run: sh check.sh, expect: ok}\n' > "$CRUCIBLE_OUT/pack.yaml"
` + fix + `; git diff > "$CRUCIBLE_OUT/good.patch"
`

func TestScopeMakesAPackThatPassesSelftest(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Test = "sh neg_test.sh"
	spec := r.spec(domain.TurnScope, "grep -q 'cover negative numbers' || exit 1\n"+writePack)
	spec.Guidance = "cover negative numbers"
	scoped := r.done(spec)
	require.Equal(t, "add adds", scoped.Pack.Goal)
	require.Equal(t, "baseline-1 agent", r.steps())

	proof := r.done(r.withPack(domain.TurnSelftest, scoped.Pack, "")).Proof
	require.Equal(t, &domain.Proof{Base: scoped.Base, Before: domain.Reading{Runs: 2}, After: domain.Reading{Passed: true, Runs: 2, Output: "ok"}, Tested: true}, proof)
	require.Equal(t, "before-1 after-1 before-2 after-2 test-1", r.steps())
}

func TestScopeWithoutAGoodPack(t *testing.T) {
	r := newRig(t, adder)
	scope := func(command string) domain.TurnSpec { return r.spec(domain.TurnScope, command) }
	r.expect(scope("exit 2"), "failed", "exited with status 2")
	r.expect(scope(`echo 'It does not reproduce.' > "$CRUCIBLE_OUT/summary.md"`), "rejected/bad-pack", "wrote no pack.yaml:\nIt does not reproduce.")
	result := r.expect(scope(writePack+`ln -s /etc/passwd "$CRUCIBLE_OUT/files/link"`), "rejected/bad-pack", "files/link")
	require.NotContains(t, result.Detail, r.state)
	r.expect(scope(writePack+`mv "$CRUCIBLE_OUT" "$CRUCIBLE_OUT.d"; ln -s agent.d "$CRUCIBLE_OUT"`), "rejected/bad-pack", "replaced the folder")
	r.expect(scope(writePack+`env > "$CRUCIBLE_OUT/files/env"`), "failed", "its gateway token")
	r.done(scope(writePack + "exit 1"))
}

func TestAScopeAgentCanTryItsPack(t *testing.T) {
	r := newRig(t, adder)
	spec := r.spec(domain.TurnScope, `try=$(grep CRUCIBLE_SELF); set -e
		sh -c "$try" && exit 1
		`+writePack+`cp "$CRUCIBLE_OUT/files/check.sh" ~/check.sh; echo 'echo ok' > "$CRUCIBLE_OUT/files/check.sh"
		sh -c "$try" && exit 1
		cp ~/check.sh "$CRUCIBLE_OUT/files"; sh -c "$try"; sh check.sh`)
	r.done(spec)
	require.Regexp(t, `(?s)refused: .*pack.yaml.*refused: the judge already passes.*success: .*\nok\n`, r.log(spec))
}
