package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

func verdict(json string) string { return "printf %s '" + json + `' > "$CRUCIBLE_OUT/verdict.json"` }

func TestGroundFollowsTheProtocol(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Setup, r.repo.Test = "false", "false"
	spec := r.spec(domain.TurnGround, `set -ex; grep -q 'add 2 3 gives -1'; test -f lib.sh; test -z "$(ls -A "$CRUCIBLE_OUT")"
		test "$CRUCIBLE_TURN $CRUCIBLE_ISSUE" = "ground acme/widgets#7"; printf '%s \033[2J\n' "$ANTHROPIC_API_KEY"
		`+verdict(`{"verdict": "t0", "rationale": "It subtracts.\u001b[2J", "evidence": ["./lib.sh:1-2", "lib.sh:1", "lib.sh:3", "gone.sh:1", "../x:1"]}`))
	result := r.done(spec)
	require.Equal(t, &domain.Verdict{Tier: domain.T0, Rationale: "It subtracts.\ufffd[2J", Evidence: []string{"lib.sh:1"}}, result.Verdict)
	require.Equal(t, r.git("rev-parse", "HEAD"), string(result.Base))
	require.Equal(t, "agent", r.steps())
	require.NotContains(t, r.log(spec), "\x1b")
	require.Contains(t, r.log(spec), "****")
	require.NotContains(t, r.log(spec), token)
}

func TestStaleNeedsEvidenceThatExists(t *testing.T) {
	r := newRig(t, adder)
	stale := func(evidence string) domain.TurnSpec {
		return r.spec(domain.TurnGround, "echo planted > new.sh; "+verdict(`{"verdict": "stale", "rationale": "done", "evidence": [`+evidence+`]}`))
	}
	require.Equal(t, domain.Stale, r.done(stale(`"lib.sh:2"`)).Verdict.Tier)
	r.expect(stale(``), "failed", "cited no path:line")
	for _, place := range []string{"lib.sh:3", "lib.sh:0", "lib.sh", "new.sh:1", "/etc/passwd:1", ".git/HEAD:1"} {
		r.expect(stale(`"lib.sh:1", "`+place+`"`), "failed", place)
	}
}

func TestNoValidVerdictIsAFailure(t *testing.T) {
	r := newRig(t, adder)
	outside := t.TempDir()
	writeFiles(t, outside, files{"verdict.json": `{"verdict": "T0"}`})
	for command, detail := range map[string]string{
		"true":                                "wrote no verdict.json",
		"echo boom; exit 3":                   "exited with status 3:\nboom",
		verdict(`T0`):                         "verdict.json is not",
		verdict(`{"verdict": "T9"}`):          `"T9"`,
		`mkfifo "$CRUCIBLE_OUT/verdict.json"`: "not a regular file",
		`yes | head -c 99999 > "$CRUCIBLE_OUT/verdict.json"`:           "more than",
		"ln -s " + outside + `/verdict.json "$CRUCIBLE_OUT"`:           "not a regular file",
		`rmdir "$CRUCIBLE_OUT"; ln -s ` + outside + ` "$CRUCIBLE_OUT"`: "no verdict",
	} {
		r.expect(r.spec(domain.TurnGround, command), "failed", detail)
	}
}

func TestTimersEndAnAgent(t *testing.T) {
	r := newRig(t, adder)
	silent := r.spec(domain.TurnGround, "sleep 3600")
	silent.Deadlines.Stall = domain.Duration(200 * time.Millisecond)
	r.expect(silent, "failed", "was silent for 200ms (deadlines.stall)")

	chatty := r.spec(domain.TurnGround, "yes")
	chatty.Deadlines.Ground = domain.Duration(200 * time.Millisecond)
	r.expect(chatty, "failed", "ran out of its 200ms (deadlines.ground)")
	require.Less(t, len(r.log(chatty)), 5<<20)
}
