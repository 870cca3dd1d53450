package simulation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

// heal ends every fault. A daemon that is up is left running, since a restart would hide a lost wake-up.
func (w *world) heal() {
	w.note("HEAL")
	w.weather, w.fuse, w.mode = weather{}, 0, controller.Daemon
	w.downtime = func() time.Duration { return time.Second }
	w.hub.Heal()
	w.hub.SetLag(0)
	w.unarchive()
	if w.config.invalid {
		w.push(func(*domain.Profile) {})
	}
	if w.process != nil && w.process.Mode != controller.Daemon {
		w.terminate()
	}
	if w.process == nil {
		w.start()
	}
}

// settle runs until a whole round of polls passes with no commit, no counted request and no model
// call, and with nothing left undone.
func (w *world) settle() {
	w.t.Helper()
	var unrest string
	for range 40 {
		commits, calls := w.books.commits, w.model.Count()
		w.hub.ResetCounts()
		w.run(cadence + time.Second)
		if counts := w.hub.Counts(); w.books.commits > commits || w.model.Count() > calls || counts.Counted > 0 {
			unrest = fmt.Sprintf("a round still makes %d commits, %d model calls and %d counted requests", w.books.commits-commits, w.model.Count()-calls, counts.Counted)
		} else if unrest = w.undone(); unrest == "" {
			return
		} else {
			w.run(5 * cadence) // a backoff, perhaps
		}
	}
	w.forbid(true, rests, "%s", unrest)
	w.report()
}

// undone names something that the controller should still see to.
func (w *world) undone() string {
	if w.process == nil || !w.process.serving || w.process.InForce().Revision != w.config.revision() {
		return "the newest profile is not in force"
	}
	profile := w.config.good.Profile
	if live := query(w, state.Reader.LiveTurns); len(live)+len(w.engine.jobs) > 0 {
		return fmt.Sprintf("%d turns are live, and %d Jobs are left", len(live), len(w.engine.jobs))
	}
	if pending := query(w, func(r state.Reader) ([]state.Request, error) { return r.Pending(time.Now(), 1) }); len(pending) > 0 {
		return "a request has no answer"
	}
	for scope, h := range query(w, state.Reader.Holds) {
		_, known := profile.Repo(domain.Repo(scope[strings.LastIndex(string(scope), " ")+1:]))
		if h.Until.After(time.Now()) || h.Until.IsZero() && known && h.Commit != w.head(widgets) {
			return "the hold on " + string(scope) + " stands"
		}
	}
	for _, thread := range w.issues {
		key := w.keyOf(thread)
		if _, known := profile.Repo(key.Repo); known {
			if what := w.undoneFor(w.issue(key), thread); what != "" {
				doc, _ := json.Marshal(w.issue(key))
				return fmt.Sprintf("%s %s: %s", key, what, doc)
			}
		}
	}
	for _, pull := range w.ourPulls() {
		if _, known := profile.Repo(pull.Key.Repo); known {
			if what := w.undoneOn(pull); what != "" {
				doc, _ := json.Marshal(w.issue(w.git.branches[pull.Branch].offer.Key))
				return fmt.Sprintf("%s %s: %s", pull.Key, what, doc)
			}
		}
	}
	return ""
}

// keyOf names a thread by the name that its repository has in the profile.
func (w *world) keyOf(thread *fakehub.Thread) domain.Key {
	key := thread.Key()
	if key.Repo != gadgets {
		key.Repo = widgets
	}
	return key
}

func (w *world) undoneFor(is *reconcile.Issue, thread *fakehub.Thread) string {
	row, gone := thread.Row(), w.gone[thread]
	text := domain.IssueText{Title: row.Title, Body: row.Body}
	for _, c := range thread.Comments() {
		if c.By != robot {
			text.Comments = append(text.Comments, domain.Comment{Author: c.By, Body: c.Body})
		}
	}
	unpriced := is.Status == reconcile.Scoped && w.config.good.Profile.Caps.Run == 0
	switch {
	case is.Status == "" && (row.Closed || !gone.IsZero()):
	case is.Status == "":
		return "is not tracked"
	case is.Stage() == reconcile.StageWorking && !unpriced, is.Turn != nil:
		return "is stuck"
	case len(is.Outbox) > 0:
		return "has a comment to make"
	case !gone.IsZero():
		if query(w, state.Reader.Repos)[is.Key.Repo].SweptAt.After(gone) && is.Upstream.State == domain.IssueOpen {
			return "has gone, and a sweep has not noticed"
		}
	case row.Closed != (is.Upstream.State != domain.IssueOpen):
		return "is not in its true state"
	case !row.Closed && is.Content != "" && !is.Unread && is.Content != text.Digest():
		return "has an old text"
	case is.Stage().Admits() && (is.Retry.NotBefore.After(time.Now()) || time.Since(is.EditedAt) < 2*cadence):
		return "waits for a timer"
	}
	return ""
}

func (w *world) undoneOn(pull fakehub.Pull) string {
	l := w.git.branches[pull.Branch]
	is := w.issue(l.offer.Key)
	watched := is.Watched() != nil && is.Watched().Key == pull.Key
	// An issue that was parked while its pull request was being opened finds that once it goes on.
	interrupted := is.Park != nil && is.Pack != nil && is.Pack.Name == l.offer.Name && is.Fix == nil && (is.Pack.Offer == nil || is.Candidate != nil)
	switch {
	case pull.Phase == domain.PullOpen && !watched && !interrupted:
		return "is open, and nobody watches it"
	case pull.Phase == domain.PullClosed && watched, pull.Phase == domain.PullMerged && watched && w.isFix(pull):
		return "is " + string(pull.Phase) + ", and that has not been noticed"
	case !watched:
	case !w.isFix(pull):
		if is.Pack.Approval != nil && !w.consented(l, w.nextTick()) {
			return "counts as approved, and is not"
		}
	case is.Park == nil && is.Pack != nil && len(is.Fix.Feedback) == 0:
		for _, c := range pull.Comments {
			if isWriter(c.By) && c.Body == "/crucible revise" && !slices.Contains(is.Fix.Handled, domain.RemarkID(fmt.Sprint("comment-", c.ID))) && !approvedSince(pull, c) {
				return "has feedback that was lost"
			}
		}
	}
	return ""
}

func approvedSince(pull fakehub.Pull, c fakehub.Comment) bool {
	return slices.ContainsFunc(pull.Reviews, func(r fakehub.Review) bool {
		return r.By == c.By && r.Vote == fakehub.Approve && !r.At.Before(c.CreatedAt)
	})
}

// finish shuts the controller down, and reads events.ndjson.
func (w *world) finish() {
	w.terminate()
	w.report()
	var want bytes.Buffer
	for _, e := range w.books.events {
		require.NoError(w.t, json.NewEncoder(&want).Encode(e))
	}
	got, err := os.ReadFile(filepath.Join(w.dir, state.EventsFile))
	require.NoError(w.t, err)
	require.Equal(w.t, want.String(), string(got), "broken promise (%s): events.ndjson differs from what was committed", survives)
}
