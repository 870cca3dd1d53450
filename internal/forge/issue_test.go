package forge

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

func TestIssueTellsMovesApart(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.repo.Fill(5)
		w.repo.Put(fakehub.Row{Number: 6, Pull: true})
		other, hidden := must(w.hub.AddRepo("acme/other", nil)), must(w.hub.AddRepo("acme/hidden", nil))
		hidden.SetPrivate(true)
		hidden.Grant(fakehub.Daemon, "")
		w.thread(1).Transfer(other) // where it is number 1 too
		w.thread(2).Transfer(hidden)
		w.thread(3).Delete()
		w.thread(4).Close()
		read := func(n int) (domain.Listing, error) {
			return w.client.Issue(w.Context(), domain.Key{Repo: widgets, Number: n})
		}

		for _, name := range []domain.Repo{widgets, "new-owner/gadgets"} {
			w.repo.Rename(name)
			for i, want := range []domain.IssueState{domain.IssueTransferred, domain.IssueDeleted, domain.IssueDeleted, domain.IssueClosed, domain.IssueOpen} {
				got := must(read(i + 1))
				require.Equal(w, want, got.State, "%s#%d", name, i+1)
				require.Equal(w, domain.Key{Repo: widgets, Number: i + 1}, got.Key)
			}
			w.restart()
			require.Equal(w, domain.IssueOpen, must(read(5)).State)
			require.Equal(w, name, must(w.client.Repo(w.Context(), widgets)).Name)
		}
		_, err := read(6)
		require.ErrorContains(w, err, "it is a pull request")

		w.repo.SetPrivate(true)
		w.repo.Grant(fakehub.Daemon, "")
		_, err = read(5)
		require.ErrorIs(w, err, domain.ErrNotFound, "a hidden repository is not a deleted issue")
	})
}

func TestCommentsArePeoplesOnly(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		issue := w.repo.OpenIssue(fakehub.Stranger, "Title", "")
		for range 120 {
			issue.Comment("stale[bot]", "Still there?")
		}
		require.NoError(w, w.client.Comment(w.Context(), issue.Key(), "note", "Ours"))
		quoting := "> " + domain.Marker + "note -->\n> Ours\n\nI disagree."
		issue.Comment(fakehub.Stranger, quoting)
		issue.Comment(fakehub.Daemon, "A person who shares our login")
		require.Equal(w, []domain.Comment{{Author: fakehub.Stranger, Body: quoting}, {Author: fakehub.Daemon, Body: "A person who shares our login"}},
			must(w.client.Comments(w.Context(), issue.Key())))
	})
}

func TestCommentIsWrittenOnceAndThenEdited(t *testing.T) {
	for name, become := range map[string]func(*world){"token": (*world).restart, "App": (*world).becomeApp} {
		t.Run(name, func(t *testing.T) {
			play(t, fakehub.Options{}, func(w *world) {
				become(w)
				issue := w.repo.OpenIssue(fakehub.Stranger, "Title", "")
				key, marker := issue.Key(), domain.Marker+"note -->\n"
				issue.Comment(fakehub.Stranger, marker+"Forged")
				issue.Comment("other[bot]", marker+"Forged")
				say := func(id, body string) error { return w.client.Comment(w.Context(), key, id, body) }

				w.hub.Inject(fakehub.Fault{Method: http.MethodPost, Path: "/comments", Lose: true})
				requireWait(w, say("note", "First\n"), domain.Outage)
				require.Zero(w, w.cost(func() { require.NoError(w, say("note", "First\n")) }).Writes)

				w.repo.Rename("acme/gadgets")
				require.NoError(w, say("note", "Second"))
				w.hub.SetLatency(time.Second)
				var both sync.WaitGroup
				for range 2 {
					both.Go(func() { assert.NoError(w, say("note-2", strings.Repeat("é", 200_000))) })
				}
				both.Wait()

				comments := issue.Comments()
				require.Len(w, comments, 4)
				require.Equal(w, []string{marker + "Forged", marker + "Forged", marker + "Second"}, []string{comments[0].Body, comments[1].Body, comments[2].Body})
				require.LessOrEqual(w, len(comments[3].Body), maxBody)
				require.True(w, utf8.ValidString(comments[3].Body))
			})
		})
	}
}
