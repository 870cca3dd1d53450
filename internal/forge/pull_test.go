package forge

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

func TestOpenPullMakesOneDraft(t *testing.T) {
	for name, disturb := range map[string]func(*world, NewPull){
		"undisturbed": func(*world, NewPull) {},
		"lost reply":  func(w *world, _ NewPull) { w.hub.Inject(fakehub.Fault{Method: http.MethodPost, Lose: true}) },
		"overtaken": func(w *world, p NewPull) {
			w.hub.Inject(fakehub.Fault{Method: http.MethodPost, Before: func() { must(tokenClient(hubURL, fakehub.Token, w.hub).OpenPull(w.Context(), p)) }})
		},
		"moved to another owner": func(w *world, _ NewPull) { w.repo.Rename("other/gadgets") },
		"moved before the write": func(w *world, _ NewPull) {
			w.hub.Inject(fakehub.Fault{Method: http.MethodPost, Before: func() { w.repo.Rename("other/gadgets") }})
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, fakehub.Options{}, func(w *world) {
				p := w.newPull("crucible/fix+1")
				p.Title, p.Body = strings.Repeat("Long\n", 100), strings.Repeat("x", 100_000)
				_, err := w.client.FindPull(w.Context(), widgets, widgets, p.Branch)
				require.ErrorIs(w, err, domain.ErrNotFound)

				disturb(w, p)
				opened := must(w.client.OpenPull(w.Context(), p))
				require.Equal(w, domain.Key{Repo: widgets, Number: 1}, opened.Key)
				require.Equal(w, w.repo.Branches()[p.Branch], opened.Head)
				require.Equal(w, opened, must(w.client.Pull(w.Context(), opened.Key)))

				w.thread(1).Close()
				require.Equal(w, domain.PullClosed, must(w.client.OpenPull(w.Context(), p)).Phase)
				require.Len(w, w.repo.Pulls(), 1)
				require.True(w, w.repo.Pulls()[0].Draft)
			})
		})
	}
}

func TestOpenPullFromAFork(t *testing.T) {
	for _, name := range []domain.Repo{"acme-bot/widgets", "acme/widgets-fork"} {
		play(t, fakehub.Options{}, func(w *world) {
			p := w.newPull("crucible/fix")
			own := must(w.client.OpenPull(w.Context(), p))
			must(w.repo.Fork(name))
			p.From = name
			forked := must(w.client.OpenPull(w.Context(), p))
			require.NotEqual(w, own.Key, forked.Key)
			require.Equal(w, name, must(w.client.Pull(w.Context(), forked.Key)).From)
			require.Equal(w, own, must(w.client.FindPull(w.Context(), widgets, widgets, p.Branch)))
		})
	}
}

func TestOpenPullSaysWhyItWasRefused(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		p := w.newPull("crucible/fix")
		require.NoError(w, w.repo.SetBranch(p.Branch, w.repo.Branches()[p.Base], true))
		_, err := w.client.OpenPull(w.Context(), p)
		require.ErrorContains(w, err, "No commits between")
		require.False(w, isWait(err))
	})
}

func TestClosePull(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		key, thread := w.openPull()
		writes := func() int { return w.cost(func() { require.NoError(w, w.client.ClosePull(w.Context(), key)) }).Writes }
		require.Equal(w, 1, writes())
		require.Equal(w, domain.PullClosed, w.repo.Pulls()[0].Phase)
		require.Zero(w, writes())
		thread.Reopen()
		require.NoError(w, thread.Merge(fakehub.Maintainer))
		require.Zero(w, writes())
		require.Equal(w, domain.PullMerged, must(w.client.FindPull(w.Context(), widgets, widgets, "crucible/fix")).Phase)
	})
}

func TestBranchesAndStatuses(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		head := must(w.repo.Commit(fakehub.Change{Branch: "crucible/a#1"}))
		for _, prefix := range []string{"crucible/", "crucible/a#"} {
			require.Equal(w, map[domain.Branch]domain.Commit{"crucible/a#1": head}, must(w.client.Branches(w.Context(), widgets, prefix)))
		}
		must(w.hub.AddRepo("acme/empty", nil))
		require.Empty(w, must(w.client.Branches(w.Context(), "acme/empty", "")))
		require.Empty(w, must(w.client.Branches(w.Context(), "acme/missing", "")))

		require.NoError(w, w.client.SetStatus(w.Context(), widgets, head, "judge", false, strings.Repeat("x", 500)))
		require.NoError(w, w.client.SetStatus(w.Context(), widgets, head, "judge", true, "Passed"))
		require.Equal(w, "failure", w.repo.Statuses(head)[0].State)
		require.Equal(w, fakehub.Status{Context: "judge", State: "success", Description: "Passed"}, w.repo.Statuses(head)[1])
	})
}
