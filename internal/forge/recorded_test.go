//go:build recorded

package forge

import (
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

func openRecording(t *testing.T, variable string) *os.File {
	file, err := os.Open(os.Getenv(variable))
	require.NoError(t, err, "set %s to the recording's path", variable)
	t.Cleanup(func() { file.Close() })
	return file
}

// change is a state of an issue or a pull request, as a backup saw it.
type change struct {
	SeenAt    time.Time         `json:"seen_at"`
	Number    int               `json:"number"`
	Kind      string            `json:"kind"`
	State     domain.IssueState `json:"state"`
	UpdatedAt time.Time         `json:"updated_at"`
	TextHash  string            `json:"text_hash"`
	Labels    []domain.Label    `json:"labels"`
	Comments  int               `json:"comments"`
}

func TestRecordedChangesEndInTheirTrueState(t *testing.T) {
	var changes []change
	for decoder := json.NewDecoder(openRecording(t, "CRUCIBLE_RECORDED_CHANGES")); decoder.More(); {
		var c change
		require.NoError(t, decoder.Decode(&c))
		changes = append(changes, c)
	}
	require.NotEmpty(t, changes)
	slices.SortStableFunc(changes, func(a, b change) int { return a.SeenAt.Compare(b.SeenAt) })

	everyHub(t, func(w *world) {
		truth, polls := map[int]change{}, 0
		for i, c := range changes {
			w.repo.Put(fakehub.Row{
				Number: c.Number, Pull: c.Kind != "issue", Closed: c.State != domain.IssueOpen,
				Title: c.TextHash, Labels: c.Labels, Comments: c.Comments, UpdatedAt: c.UpdatedAt,
			})
			if c.Kind == "issue" {
				truth[c.Number] = c
			}
			if i+1 == len(changes) || changes[i+1].SeenAt.After(c.SeenAt) {
				w.hub.Advance(c.SeenAt.Sub(w.hub.Now()))
				w.poll()
				polls++
			}
		}
		w.requireIdle()
		for number, want := range truth {
			got, tracked := w.issues[number]
			if !tracked && want.State != domain.IssueOpen {
				continue // closed before the first poll
			}
			require.Equal(w, want.State, got.State, "issue %d", number)
			// The backup saw one edit of a closed issue eight months after its date, which no
			// watermark can cover. Reopening an issue delivers its text afresh.
			if want.State == domain.IssueOpen || want.SeenAt.Sub(want.UpdatedAt) < 30*24*time.Hour {
				require.Equal(w, []any{want.TextHash, want.Comments}, []any{got.Title, got.Comments}, "issue %d", number)
			}
		}
		// Renaming a label moves no issue's updated_at, so only a sweep can show it.
		must(w.tryPoll(true))
		for number, want := range truth {
			if want.State == domain.IssueOpen {
				require.ElementsMatch(w, want.Labels, w.issues[number].Labels, "issue %d", number)
			}
		}
		w.Logf("%d changes, %d polls, %d issues, %d of them tracked", len(changes), polls, len(truth), len(w.issues))
	})
}

func TestRecordedRowsAreToldApart(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.hub.Advance(30 * 365 * 24 * time.Hour) // the fake clock starts before the recording
		require.NoError(w, w.repo.LoadOpen(openRecording(t, "CRUCIBLE_RECORDED_ISSUES")))
		w.poll()
		require.Len(w, w.issues, 243)
		require.Len(w, w.claims, 363)
		w.poll()
		w.requireIdle()
	})
}
