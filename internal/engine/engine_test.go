package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

const hang = "echo ready; sleep 3600"

var errShutdown = errors.New("shutting down")

// cut runs a turn until its log says "ready", and then cancels it with a cause.
func (r *rig) cut(spec domain.TurnSpec, cause error) (domain.TurnResult, error) {
	ctx, cancel := context.WithCancelCause(r.t.Context())
	defer cancel(nil)
	r.onLog = func(text string) {
		if strings.Contains(text, "ready") {
			cancel(cause)
		}
	}
	defer func() { r.onLog = nil }()
	return r.Run(ctx, spec)
}

func TestAFinishedTurnIsNotPaidForTwice(t *testing.T) {
	r := newRig(t, adder)
	spec := r.attempts(adderPack(r), "echo thinking; "+fix)
	require.False(t, r.Started(spec.Name))
	first := r.done(spec)
	require.Equal(t, "agent", r.steps())
	r.requireNowhere(token)

	r.commit(nil)
	r.restart()
	require.True(t, r.Started(spec.Name))
	require.Equal(t, first, r.done(spec))
	require.Empty(t, r.steps())

	// Killed after the Job ended, and before the result was written.
	require.NoError(t, os.Remove(filepath.Join(r.state, "turns", string(spec.Name), "result.json")))
	spec.Agent.Command = "exit 1"
	require.Equal(t, first, r.done(spec))
	require.True(t, r.jobs[0].AdoptOnly)

	turns, err := r.Turns()
	require.NoError(t, err)
	require.Equal(t, []domain.TurnName{spec.Name}, turns)
	tail, err := r.Remove(t.Context(), spec.Name)
	require.NoError(t, err)
	require.Contains(t, string(tail), "thinking")
	tail, err = r.Remove(t.Context(), spec.Name)
	require.NoError(t, err)
	require.Empty(t, tail)
	require.False(t, r.Started(spec.Name))
	left, err := filepath.Glob(filepath.Join(r.state, "[jt]*", "*"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAfterAShutdown(t *testing.T) {
	r := newRig(t, adder)
	interrupt := func(spec domain.TurnSpec) domain.TurnSpec {
		_, err := r.cut(spec, errShutdown)
		require.ErrorIs(t, err, context.Canceled)
		r.restart()
		return spec
	}
	r.expect(interrupt(r.spec(domain.TurnScope, hang)), "interrupted", "the controller stopped")
	r.expect(interrupt(r.attempts(costPack(r), "echo 60 > cost; "+hang)), "interrupted", "")
	kept := r.done(interrupt(r.attempts(costPack(r), "echo 60 > cost", "echo 50 > cost; "+hang)))
	require.Contains(t, string(kept.Patch), "+60\n")

	// What costs nothing starts over, on the base that it began with.
	seen := t.TempDir() + "/seen"
	r.repo.Setup = "test -e " + seen + " || { touch " + seen + "; " + hang + "; }"
	spec := interrupt(r.withPack(domain.TurnSelftest, adderPack(r), ""))
	r.commit(nil)
	require.Equal(t, kept.Base, r.done(spec).Base)
}

func TestAStoppedTurnHandsBackWhatItKept(t *testing.T) {
	r := newRig(t, adder)
	result, err := r.cut(r.attempts(costPack(r), "echo 60 > cost", "echo 50 > cost; "+hang), domain.ErrStopped)
	require.NoError(t, err)
	require.Equal(t, domain.OutcomeDone, result.Outcome)
	require.Contains(t, string(result.Patch), "+60\n")

	for _, setup := range []string{"", hang} {
		r.repo.Setup = setup
		result, err = r.cut(r.attempts(costPack(r), hang), domain.ErrStopped)
		require.NoError(t, err)
		require.Equal(t, domain.OutcomeStopped, result.Outcome)
	}
}

func TestRemoveEndsARunningTurn(t *testing.T) {
	r := newRig(t, adder)
	spec := r.spec(domain.TurnGround, hang)
	ready, ended := make(chan bool, 10), make(chan domain.Outcome)
	r.onLog = func(string) { ready <- true }
	go func() {
		result, _ := r.Run(t.Context(), spec)
		ended <- result.Outcome
	}()
	<-ready
	require.Contains(t, r.log(spec), "ready", "the log is live")
	_, err := r.Remove(t.Context(), spec.Name)
	require.NoError(t, err)
	require.Equal(t, domain.OutcomeStopped, <-ended)
	require.False(t, r.Started(spec.Name))

	_, err = r.Remove(t.Context(), "..")
	require.ErrorContains(t, err, "not a turn's name")
}
