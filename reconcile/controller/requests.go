package controller

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// requestBatch is how many requests share a transaction.
const requestBatch = 200

// serveRequests answers each waiting request in the transaction that carries it out, so a
// crash can neither repeat one nor lose it.
func (c *Controller) serveRequests() error {
	requests, err := state.Query(c.Store, func(r state.Reader) ([]state.Request, error) {
		return r.Pending(time.Now(), requestBatch+len(c.triages))
	})
	if err != nil || len(requests) == 0 {
		return err
	}
	return c.commit(func(ch *change) error {
		for _, request := range requests {
			if c.triages[request.ID] != nil {
				continue
			}
			ch.then(c.Ring) // there may be more
			if request.Verb == reconcile.VerbTriage {
				ch.then(func() { c.beginTriage(request.ID) })
				continue
			}
			answer, err := ch.serve(request)
			if err == nil {
				err = ch.Answer(request.ID, answer)
			}
			if err != nil || request.Key.IsZero() {
				return err // the next request must see this one's hold
			}
		}
		return nil
	})
}

func (ch *change) serve(request state.Request) (reconcile.Answer, error) {
	_, paused := ch.c.hold(reconcile.HoldAll)
	switch request.Verb {
	case reconcile.VerbPause:
		if paused {
			return reconcile.Answer{Text: "already paused"}, nil
		}
		detail := cmp.Or(request.Reason, "by "+string(request.Actor))
		hold := reconcile.Hold{Scope: reconcile.HoldAll, Reason: reconcile.WaitPaused, Detail: detail, Since: ch.now}
		return reconcile.Answer{Text: "paused: turns under way finish, and no paid turn starts"}, ch.place(hold, request.Actor)
	case reconcile.VerbResume:
		answer := reconcile.Answer{Text: "resumed"}
		if ch.config.Profile.Paused {
			answer = reconcile.Answer{Text: "still paused: the profile says `paused: true`, and only a commit can change that", Refused: true}
		} else if !paused {
			answer.Text = "was not paused"
		}
		return answer, ch.lift(request.Actor, reconcile.HoldAll)
	case reconcile.VerbWish, reconcile.VerbReverify:
		if ch.c.Mode == ByHand {
			ch.c.focus[request.Key] = true
		}
	default:
	}
	d, err := ch.tell(request.Key, request.Override, nil)
	if d.Issue == nil {
		d.Answer = reconcile.Answer{Text: "is not a tracked issue: name the issue, not its pull request; `crucible triage` finds new ones", Refused: true}
	}
	return d.Answer, err
}

// triage is a request that is answered when every repository has been polled.
type triage struct {
	left     map[domain.Repo]bool
	failures error
}

func (c *Controller) beginTriage(id state.RequestID) {
	t := &triage{left: map[domain.Repo]bool{}}
	c.triages[id] = t
	for _, repo := range c.profile().RepoNames() {
		t.left[repo] = true
		c.queue.Add(repoKey(repo))
	}
}

func (c *Controller) triageWants(repo domain.Repo) bool {
	for _, t := range c.triages {
		if t.left[repo] {
			return true
		}
	}
	return false
}

// polled counts a repository's poll towards the triage requests that wait for it.
func (ch *change) polled(repo domain.Repo, failure error) error {
	for id, t := range ch.c.triages {
		if !t.left[repo] {
			continue
		}
		failures := t.failures
		if failure != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", repo, failure))
		}
		ch.then(func() {
			t.failures = failures
			if delete(t.left, repo); len(t.left) == 0 {
				delete(ch.c.triages, id)
			}
		})
		if len(t.left) > 1 {
			continue
		}
		answer := reconcile.Answer{Text: "polled"}
		if failures != nil {
			answer = reconcile.Answer{Text: failures.Error(), Refused: true}
		}
		if err := ch.Answer(id, answer); err != nil {
			return err
		}
	}
	return nil
}
