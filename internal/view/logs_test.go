package view_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/engine"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/state"
)

func TestFollowingALogShowsEachLineOnce(t *testing.T) {
	w, key := viewtest.New(t), viewtest.Key(1)
	w.Add(key, "An issue", viewtest.Ranked)
	require.Empty(t, ask(t, w, view.Logs, view.LogArgs{Key: "1"}).Turn)

	turn := w.Start(key, domain.TurnGround)
	write := func(text string) {
		path := engine.LogPath(w.Dir, turn)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	end := func() { w.End(key, turn, domain.TurnResult{Outcome: domain.OutcomeInterrupted}) }
	betweenLooks := []func(){
		func() { write("one\ncaf\xc3") },
		func() { write("one\ncafé\n") },
		func() { // its last line is written, and its files go, before the next look
			end()
			require.NoError(t, os.Remove(engine.LogPath(w.Dir, turn)))
		},
		func() {
			w.Write(func(tx *state.Tx) error { return tx.SaveLog(turn, []byte("one\ncafé\nthree\n")) })
			turn = w.Start(key, domain.TurnScope)
			write("next turn\n")
		},
		func() {
			write("next turn\nno line break")
			end()
		},
	}
	var shown []string
	_, err := view.FollowLog(view.LogArgs{Key: "1"},
		func(args view.LogArgs) (view.Log, error) { return view.Logs.Answer(t.Context(), w.Local(), args) },
		func() bool {
			betweenLooks[0]()
			betweenLooks = betweenLooks[1:]
			return true
		},
		func(log view.Log) error {
			shown = append(shown, log.Text)
			return nil
		})
	require.NoError(t, err)
	require.Equal(t, []string{"one\n", "café\n", "three\n", "next turn\n", "no line break"}, shown)

	require.Equal(t, "one\ncafé\nthree\n", ask(t, w, view.Logs, view.LogArgs{Key: "1", Turn: "ground"}).Text)
	_, err = view.Logs.Answer(t.Context(), w.Local(), view.LogArgs{Key: "1", Turn: "../outer.sqlite"})
	require.ErrorContains(t, err, "has had no turn")
}
