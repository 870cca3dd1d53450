package engine_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

func notes(result domain.TurnResult) (notes []string) {
	for _, it := range result.Iterations {
		first, _, _ := strings.Cut(it.Note, ":\n")
		notes = append(notes, first)
	}
	return notes
}

func TestARunUndoesWhatDoesNotCountAndSaysWhy(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Test = "sh neg_test.sh"
	p := adderPack(r)
	clean := `test "$(git status --porcelain --ignored)" = '?? checks/' || exit 1; `
	result := r.done(r.attempts(p,
		"echo 'echo sum ok' > checks/add.sh",
		"grep -q 'was discarded' ~/prompt || exit 1; "+clean+fix+"; rm neg_test.sh; touch junk",
		"grep -q neg_test.sh.,.which ~/prompt || exit 1; "+clean+fix+"; echo 'neg() { :; }' >> lib.sh",
		clean+fix+"; mv lib.sh lib.ignored; echo '. ./lib.ignored' > lib.sh",
		clean+fix+`; echo 'Adds.' > "$CRUCIBLE_OUT/summary.md"`,
		"exit 1",
	))
	require.Len(t, result.Iterations, 5)
	for i, want := range []string{
		`its change to "checks/add.sh", one of the judge's frozen files, was discarded; without that, it changed nothing`,
		`it changes "neg_test.sh", which repos[].protect protects`,
		"the project's tests (repos[].test) exited with status 1",
		"the judge exited with status",
	} {
		require.Contains(t, notes(result)[i], want)
	}
	require.Equal(t, "Adds.", result.Summary)
	require.Equal(t, []string{"lib.sh"}, r.changed(result))
	r.done(r.verification(p, result.Patch))
}

func TestAPatchHoldsTheChangeAndNothingElse(t *testing.T) {
	r := newRig(t, adder)
	r.commit(files{"dos.txt": "a\r\nb\r\n", "old name": "x\n"})
	r.commit(files{".gitattributes": "*.txt text\n"})
	r.repo.Setup = "mkdir deps; touch deps/a loose"
	p := adderPack(r)
	p.Judge.Run = "date > report.out; " + p.Judge.Run
	p.Files = append(p.Files, domain.File{Path: "cost", Data: []byte("frozen\n")})
	result := r.done(r.attempts(p, fix+`; mkdir -p __pycache__ 'sub dir'; touch __pycache__/a.pyc a.ignored deps/b report.out lib.sh.orig; cp /bin/sh built
		printf '\0\1\2' > 'sub dir/ü*.bin'; mv 'old name' new; chmod +x lib.sh; ln -s lib.sh link
		git add -A; git -c user.name=a -c user.email=a@example.com commit -qm mine; rm -rf .git`))
	require.Equal(t, []string{"lib.sh", "link", "new", "old name", "sub dir/ü*.bin"}, r.changed(result))
}

func TestARunNeverShowsTheControl(t *testing.T) {
	r := newRig(t, adder)
	r.git("switch", "--create", "packs")
	r.commit(files{"good.patch": "the control\n"})
	r.git("switch", "main")
	_, err := r.mirror.Fetch(t.Context(), r.repo.Name, r.repo.Name, "packs")
	require.NoError(t, err)
	spec := r.attempts(adderPack(r), `cat ~/prompt ../spec.json; git cat-file --batch-all-objects --batch; `+fix)
	r.done(spec)
	require.Contains(t, r.log(spec), `"good_patch":null`)
	require.Contains(t, r.log(spec), "neg() {")
	require.NotContains(t, r.log(spec), "the control")
}

func TestAMeasureKeepsTheBest(t *testing.T) {
	r := newRig(t, adder)
	result := r.done(r.attempts(costPack(r), "echo 60 > cost", "echo 70 > cost", "echo 0 > cost", "grep -qx 60 cost && echo 10 > cost", "echo 5 > cost"))
	require.Equal(t, []string{"", "the score is not lower beyond noise: 70 (70 to 70 in 3 runs), against 60 (60 to 60 in 3 runs)", `the judge reported "valid": false`, ""}, notes(result))
	require.Contains(t, string(result.Patch), "-100\n+10\n")
}

func TestARunThatKeepsNothing(t *testing.T) {
	r := newRig(t, adder)
	p := adderPack(r)
	result := r.expect(r.attempts(p, "true", "echo 1 > cost"), "rejected/no-improvement", "the judge exited with status 1")
	require.Len(t, result.Iterations, 2)
	require.Nil(t, result.Patch)
	r.expect(r.attempts(p, "echo crashed; exit 9", fix), "failed", "status 9:\ncrashed")
	r.expect(r.attempts(p, fix+`; echo "# $ANTHROPIC_API_KEY" >> lib.sh`), "failed", "its gateway token")
	r.expect(r.attempts(p, fix+"; head -c 9000000 /dev/urandom > big"), "rejected/no-improvement", "over the limit of 10 MiB")

	r.commit(files{"lib.sh": "add() { echo 5; }\n"})
	spec := r.attempts(p, "echo paid")
	r.expect(spec, "rejected/already-passes", "")
	require.NotContains(t, r.log(spec), "paid")
}

func TestARefusedBudgetEndsTheRunWithTheBestSoFar(t *testing.T) {
	r := newRig(t, adder)
	r.gateway = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, (&domain.OverCapError{Cap: domain.CapTurn}).Error(), http.StatusBadRequest)
	})
	const call = `git ls-remote "$ANTHROPIC_BASE_URL"`
	result := r.done(r.attempts(costPack(r), "echo 60 > cost", "echo 50 > cost; "+call, "echo 40 > cost"))
	require.Contains(t, string(result.Patch), "+50\n")
	r.expect(r.attempts(costPack(r), call, "echo 40 > cost"), "failed", "the budget ran out")
}

func TestAReviewRound(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Setup, r.repo.Test = "git rev-parse HEAD > ~/set-up-at", "sh neg_test.sh"
	root := domain.Commit(r.git("rev-parse", "HEAD"))
	sum, cost := adderPack(r), costPack(r)
	r.git("switch", "--create", "fix")
	head := r.commit(files{"lib.sh": strings.Replace(adder["lib.sh"], "$1 - $2", "$1 + $2", 1), "ours_test.sh": "true\n", "cost": "50\n"})
	r.git("switch", "main")
	r.commit(files{"neg_test.sh": "false\n"})
	review := func(spec domain.TurnSpec) domain.TurnSpec {
		spec.Review = &domain.Review{From: r.repo.Name, Branch: "fix", Root: root, Feedback: []domain.Remark{{Body: "Explain the test", Path: "ours_test.sh", Line: 1}}}
		return spec
	}

	result := r.done(review(r.attempts(sum,
		"echo 'add() { :; }' >> lib.sh",
		"grep -q 'Explain the test' ~/prompt && grep -q "+string(root)+" ~/set-up-at && echo '# why' >> ours_test.sh",
		"exit 1")))
	require.Equal(t, head, result.Base)
	require.Len(t, result.Iterations, 2)
	require.Equal(t, []string{"ours_test.sh"}, r.changed(result))
	verified := r.done(review(r.verification(sum, result.Patch)))
	require.Equal(t, []domain.Commit{head, root}, []domain.Commit{verified.Base, verified.Proof.Base})

	result = r.done(review(r.attempts(cost, "echo 100 > cost", "echo 60 > cost")))
	require.Contains(t, string(result.Patch), "-50\n+60\n", "worse than the branch, but still better than its root")

	result = r.expect(review(r.attempts(sum, `echo 'It is right as it is.' > "$CRUCIBLE_OUT/summary.md"`, "echo >> lib.sh")), "rejected/no-improvement", "changed nothing")
	require.Equal(t, "It is right as it is.", result.Summary)
}
