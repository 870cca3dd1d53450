//go:build e2e

package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

const (
	eventSamples = 100
	busyTurns    = 8
)

// BenchmarkEvents times three events to their effects on an idle daemon, and again once it has
// eight agents calling the model and a backlog being ranked eight at a time.
func BenchmarkEvents(b *testing.B) {
	atEachSize(b, func(b *testing.B, issues int) {
		f := newFleet(b, fleetRepos)
		pulls := f.offer(2)
		f.fill(issues)
		f.triage(issues)
		f.Set("cadence.reviews", "100ms")
		f.Set("agent.command", strconv.Quote("while echo Go on. | /run/crucible/crucible "+demo.AgentCommand+"; do :; done"))
		f.CommitConfig()
		commit, log := bareCommit(b), f.listen()
		log.await("started")
		time.Sleep(time.Second) // for the first polls

		var commits samples
		measure := func(event func() span) (all samples) {
			for range eventSamples {
				all = append(all, event())
				commits.time(commit)
			}
			return all
		}
		idle := []samples{measure(f.approval(log, pulls[0], 1)), measure(f.profileCommit(log))}
		ranks := f.paceModel(20 * time.Millisecond)
		f.Set("caps.concurrent_ranks", "1")
		f.CommitConfig()
		idle = append(idle, measure(ranks.handover(b)))
		bare := commits.median()

		ranks = f.paceModel(500 * time.Millisecond)
		f.Set("caps.concurrent_ranks", "0", "caps.concurrent_turns", strconv.Itoa(busyTurns)) // nothing is grounded while ranking goes on
		f.CommitConfig()
		rig.Await(b, "the agents", func() bool { return f.Script.Asked(domain.TurnGround) > 4*busyTurns })
		agents := f.liveTurns(domain.TurnGround)
		require.Len(b, agents, busyTurns)
		f.Set("caps.concurrent_ranks", strconv.Itoa(busyTurns))
		log.await(f.CommitConfig().Short() + " is in force")
		busy := []samples{measure(f.approval(log, pulls[1], 2)), measure(f.profileCommit(log)), measure(ranks.handover(b))}
		require.Equal(b, agents, f.liveTurns(domain.TurnGround))

		for i, name := range []string{"approval", "profile", "turn"} {
			record(b, name+" idle p99", idle[i].percentile(99), bare, 50)
			record(b, name+" busy p99", busy[i].percentile(99), idle[i].percentile(99), 2)
			record(b, name+" busy median", busy[i].median(), idle[i].median(), noTarget)
		}
	})
}

// approval approves a pack just as the daemon asks after it, and times that to the start of the run.
// The approval is dismissed as the run checks it, so that the pack can be approved again.
func (f *fleet) approval(log *ear, pull fakehub.Pull, issue int) func() span {
	thread := f.Hub.Thread(pull.Key)
	return func() span {
		seen := make(chan time.Time, 1)
		f.Hub.Inject(fakehub.Fault{Method: http.MethodGet, Path: fmt.Sprintf("%s/pulls/%d", pull.Key.Repo, pull.Key.Number), Before: func() {
			f.Hub.Advance(time.Second)
			review, err := thread.Review(fakehub.Maintainer, fakehub.Approve, "")
			assert.NoError(f.b, err)
			f.Hub.Inject(fakehub.Fault{Path: fmt.Sprintf("%s/issues/%d", pull.Key.Repo, issue), Before: func() { thread.Dismiss(review) }})
			seen <- time.Now()
		}})
		started := log.await("turn-start issue=" + domain.Key{Repo: pull.Key.Repo, Number: issue}.String() + " ")
		log.await("was withdrawn")
		return span(started.at.Sub(<-seen))
	}
}

// profileCommit moves the branch to a commit that changes a cap, as git does, and times that to its being in force.
func (f *fleet) profileCommit(log *ear) func() span {
	git := func(args ...string) string { return testenv.Git(f.b, f.Dir, args...) }
	branch, scopes := filepath.Join(f.Dir, ".git", "refs", "heads", "main"), 100
	return func() span {
		scopes++
		f.Set("caps.scopes_per_day", strconv.Itoa(scopes))
		git("add", "profiles")
		commit := git("commit-tree", "-p", "HEAD", "-m", "Change a cap", git("write-tree"))
		require.NoError(f.b, os.WriteFile(branch+".lock", []byte(commit+"\n"), 0o600))
		start := time.Now()
		require.NoError(f.b, os.Rename(branch+".lock", branch))
		return span(log.await(domain.Revision(commit).Short() + " is in force").at.Sub(start))
	}
}

// rankCalls follows the slots of the ranker as the model sees them.
type rankCalls struct {
	mu        sync.Mutex
	answered  []time.Time // whose slots have not been taken again
	handovers samples
}

// paceModel answers the ranker in about so long, and agents in about a second with nothing to do.
func (f *fleet) paceModel(latency time.Duration) *rankCalls {
	calls := &rankCalls{}
	about := func(d time.Duration) time.Duration { return d/2 + rand.N(d) }
	f.Script.Amend(func(r fakemodel.Request, reply *fakemodel.Reply) {
		if _, _, isAgent := demo.Caller(r); isAgent {
			*reply = fakemodel.Reply{Text: ":", Delay: about(time.Second)}
			return
		}
		calls.mu.Lock()
		if len(calls.answered) > 0 {
			calls.handovers, calls.answered = append(calls.handovers, span(time.Since(calls.answered[0]))), calls.answered[1:]
		}
		calls.mu.Unlock()
		time.Sleep(about(latency))
		calls.mu.Lock()
		defer calls.mu.Unlock()
		calls.answered = append(calls.answered, time.Now())
	})
	return calls
}

// handover gives, one by one, the times from now on between a turn's last answer and the call of the turn that takes its slot.
func (c *rankCalls) handover(b *testing.B) func() span {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handovers = nil
	return func() (next span) {
		rig.Await(b, "a turn to follow another", func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			if len(c.handovers) > 0 {
				next, c.handovers = c.handovers[0], c.handovers[1:]
			}
			return next > 0
		})
		return next
	}
}
