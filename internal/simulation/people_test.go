package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

const operator domain.Login = "operator"

// file opens an issue.
func (w *world) file(repo domain.Repo, body string) domain.Key {
	thread := w.hub.Repo(repo).OpenIssue(fakehub.Stranger, "A complaint", body)
	w.issues = append(w.issues, thread)
	w.note("FILE %s: %s", w.keyOf(thread), body)
	return w.keyOf(thread)
}

// submit leaves a request row, as a command beside the daemon does, without ringing.
func (w *world) submit(key domain.Key, o reconcile.Override) state.RequestID {
	w.note("OPERATOR %s %s %s", o.Verb, o.Wish, key)
	if o.Actor = operator; o.Verb == reconcile.VerbResume {
		w.resumed = w.epoch
	}
	ids, err := w.beside.Submit([]state.Request{{Key: key, Override: o}}, time.Now())
	require.NoError(w.t, err)
	return ids[0]
}

func (w *world) ring() {
	if w.process != nil {
		w.process.Ring()
	}
}

// command submits a request and waits for its answer.
func (w *world) command(key domain.Key, verb reconcile.Verb) (answer *reconcile.Answer) {
	id := w.submit(key, reconcile.Override{Verb: verb})
	w.ring()
	w.until("the request is answered", func() bool {
		answer = query(w, func(r state.Reader) (*reconcile.Answer, error) { return r.AnswerTo(id) })
		return answer != nil
	})
	return answer
}

func (w *world) review(pull domain.Key, by domain.Login, vote fakehub.Vote) {
	w.note("REVIEW %s by %s: %s", pull, by, vote)
	_, err := w.hub.Thread(pull).Review(by, vote, "Looked at it.")
	require.NoError(w.t, err)
}

func (w *world) comment(on domain.Key, by domain.Login, body string) {
	w.note("COMMENT %s by %s: %s", on, by, body)
	w.hub.Thread(on).Comment(by, body)
}

func (w *world) commitTo(repo domain.Repo, branch domain.Branch) {
	w.note("COMMIT to %s of %s", branch, repo)
	_, err := w.hub.Repo(repo).Commit(fakehub.Change{Branch: branch})
	require.NoError(w.t, err)
}

// pulls lists our packs' pull requests, or our fixes'.
func (w *world) pulls(fixes bool) []fakehub.Pull {
	return slices.DeleteFunc(w.ourPulls(), func(p fakehub.Pull) bool { return w.isFix(p) != fixes })
}

func (w *world) openPulls(fixes bool) []fakehub.Pull {
	return slices.DeleteFunc(w.pulls(fixes), func(p fakehub.Pull) bool { return p.Phase != domain.PullOpen })
}

func (w *world) someBody() string {
	return fmt.Sprint(pick(w.random, "It crashes", "It crashes", "It crashes", "It hangs", "It leaks", "It is slow", "It is slow", "A vague wish", "It needs a GPU", "An ancient wish"), w.random.IntN(2))
}

func (w *world) someWriter() domain.Login { return pick(w.random, fakehub.Maintainer, colleague) }

func (w *world) meddleWithIssue() {
	thread := pick(w.random, w.issues...)
	key := w.keyOf(thread)
	if !w.gone[thread].IsZero() {
		return
	}
	what := pick(w.random, "edit", "edit", "edit", "comment", "comment", "chatter", "chatter", "label", "label", "close", "close", "reopen", "reopen", "reopen", "rival", "go")
	if thread.Row().Closed && chance(w.random, 50) {
		what = "reopen"
	}
	w.note("ISSUE %s: %s", key, what)
	switch what {
	case "edit":
		thread.Edit("A complaint", w.someBody())
	case "comment":
		thread.Comment(fakehub.Stranger, "Me too.")
	case "chatter":
		thread.Comment(robot, "Still open.")
	case "label":
		thread.Label(pick[domain.Label](w.random, "bug", "urgent", "wontfix"))
	case "close":
		thread.Close()
	case "reopen":
		thread.Reopen()
	case "rival":
		w.toggleRival(key)
	default:
		w.gone[thread] = time.Now()
		if to := w.hub.Repo(gadgets); to != nil && key.Repo == widgets {
			w.issues = append(w.issues, thread.Transfer(to))
		} else {
			thread.Delete()
		}
	}
}

func (w *world) toggleRival(key domain.Key) {
	repo := w.hub.Repo(key.Repo)
	for _, pull := range repo.Pulls() {
		if pull.Author == fakehub.Stranger && pull.Phase == domain.PullOpen {
			w.hub.Thread(pull.Key).Close()
			return
		}
	}
	w.commitTo(key.Repo, "rival")
	_, err := repo.OpenPull(fakehub.NewPull{By: fakehub.Stranger, Branch: "rival", Title: "My go", Body: fmt.Sprintf("Fixes #%d", key.Number)})
	require.NoError(w.t, err)
}

func (w *world) approve(pull fakehub.Pull) {
	switch w.random.IntN(8) {
	case 0:
		w.merge(pull)
	case 1:
		w.submit(w.git.branches[pull.Branch].offer.Key, reconcile.Override{Verb: reconcile.VerbApprove})
		w.ring()
	case 2, 3:
		w.comment(pull.Key, w.someWriter(), "/crucible approve")
	default:
		w.review(pull.Key, w.someWriter(), fakehub.Approve)
	}
}

func (w *world) merge(pull fakehub.Pull) {
	w.note("MERGE %s", pull.Key)
	require.NoError(w.t, w.hub.Thread(pull.Key).Merge(fakehub.Maintainer))
}

// forgeApproval gives an approval that must not count.
func (w *world) forgeApproval(pull fakehub.Pull) {
	switch w.random.IntN(5) {
	case 0:
		w.review(pull.Key, pick(w.random, fakehub.Stranger, robot), fakehub.Approve)
	case 1:
		w.review(pull.Key, fakehub.Maintainer, fakehub.Pending)
	case 2:
		w.comment(pull.Key, fakehub.Maintainer, pick(w.random, "do not /crucible approve", "> /crucible approve", "/crucible approve later?"))
	default:
		w.comment(pull.Key, pick(w.random, fakehub.Stranger, robot), pick(w.random, "/crucible approve", "/crucible approve", "/crucible revise"))
	}
}

func (w *world) meddleWithPack(pull fakehub.Pull) {
	thread, l := w.hub.Thread(pull.Key), w.git.branches[pull.Branch]
	switch what := pick(w.random, "object", "object", "withdraw", "withdraw", "push", "rewrite", "rescope", "rescope", "close"); what {
	case "object":
		w.review(pull.Key, w.someWriter(), fakehub.RequestChanges)
	case "withdraw":
		w.note("WITHDRAW on %s", pull.Key)
		for _, r := range pull.Reviews {
			if r.Vote == fakehub.Approve {
				thread.Dismiss(r.ID)
			}
		}
		for _, c := range pull.Comments {
			if c.By != fakehub.Daemon {
				thread.DeleteComment(c.ID)
			}
		}
	case "push", "rewrite":
		w.consentTo(l).tampered = true
		if w.commitTo(pull.Key.Repo, pull.Branch); what == "rewrite" {
			require.NoError(w.t, w.hub.Repo(pull.Key.Repo).SetBranch(pull.Branch, l.packHead, true))
			w.comment(pull.Key, fakehub.Maintainer, "/crucible approve")
		}
	case "rescope":
		w.comment(pull.Key, w.someWriter(), "/crucible rescope\nTest the API.")
	default:
		w.note("CLOSE %s", pull.Key)
		thread.Close()
	}
}

func (w *world) meddleWithFix(pull fakehub.Pull) {
	switch what := pick(w.random, "object", "object", "revise", "revise", "ready", "Thanks!", "approve", "push", "push", "merge", "close"); what {
	case "object":
		w.review(pull.Key, w.someWriter(), fakehub.RequestChanges)
	case "approve":
		w.review(pull.Key, w.someWriter(), fakehub.Approve)
	case "revise", "ready":
		w.comment(pull.Key, w.someWriter(), "/crucible "+what)
	case "push":
		w.commitTo(pull.Key.Repo, pull.Branch)
	case "merge":
		w.merge(pull)
	case "close":
		w.note("CLOSE %s", pull.Key)
		w.hub.Thread(pull.Key).Close()
	default:
		w.comment(pull.Key, w.someWriter(), what)
	}
}

// override may leave several requests at once, and may forget to ring.
func (w *world) override() {
	key := w.keyOf(pick(w.random, w.issues...))
	for range pick(w.random, 1, 1, 2, 3) {
		o := reconcile.Override{Verb: pick(w.random,
			reconcile.VerbPark, reconcile.VerbUnpark, reconcile.VerbUnpark, reconcile.VerbUnpark, reconcile.VerbRescope, reconcile.VerbBump, reconcile.VerbStop,
			reconcile.VerbReverify, reconcile.VerbApprove, reconcile.VerbWish, reconcile.VerbPause, reconcile.VerbResume, reconcile.VerbResume, reconcile.VerbTriage)}
		switch o.Verb {
		case reconcile.VerbPause, reconcile.VerbResume, reconcile.VerbTriage:
			w.submit(domain.Key{}, o)
			continue
		case reconcile.VerbWish:
			o.Wish = pick(w.random, reconcile.WishGround, reconcile.WishScope, reconcile.WishFix, "")
		default:
		}
		w.submit(key, o)
	}
	for range pick(w.random, 0, 1, 1, 1, 2) {
		w.ring()
	}
}

// unblock is an operator who wants the work to go on.
func (w *world) unblock() {
	w.submit(domain.Key{}, reconcile.Override{Verb: reconcile.VerbResume})
	for _, thread := range w.issues {
		if key := w.keyOf(thread); w.issue(key).Park != nil {
			w.submit(key, reconcile.Override{Verb: reconcile.VerbUnpark})
		}
	}
	w.ring()
}
