// Package viewtest builds histories for the tests of whatever reads the database. It takes
// issues through reconcile.Decide and the store's own methods, as a controller would.
package viewtest

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Profile is the file whose profile is in force in a new World.
const Profile = `repos: [{name: acme/widgets}]
forge: {api_url: "http://127.0.0.1:1"}
caps: {daily_usd: 50, ground_usd: 1, scope_usd: 4, run_usd: 10}
ranker: {provider: anthropic, model: small, base_url: "http://127.0.0.1:1"}
agent: {kind: command, command: "true", provider: anthropic, model: small, base_url: "http://127.0.0.1:1"}
prices: {small: {input: 1, output: 5}}
`

// Hostile is a title that would take effect in a spreadsheet, a page, a terminal and a chat.
const Hostile = "=cmd|' /C calc'!A0 <img src=x onerror=alert(1)><script>document.title='taken'</script> \x1b]0;taken\x07\x1b[2J \u202e` <!channel> @here"

// Key is an issue of the one repository in Profile.
func Key(n int) domain.Key { return domain.Key{Repo: "acme/widgets", Number: n} }

// World is a database and a clock.
type World struct {
	Dir    string // the state folder
	Store  *state.Store
	Config domain.Config
	Now    time.Time

	tb       testing.TB
	tx       *state.Tx
	identity state.Identity
	pulls    int
}

// New has Profile in force, and no issues.
func New(tb testing.TB) *World {
	w := &World{Dir: filepath.Join(tb.TempDir(), "state"), Now: time.Now(), tb: tb, pulls: 200_000}
	lock, err := state.Lock(w.Dir)
	w.must(err)
	w.Restart()
	tb.Cleanup(func() { w.must(errors.Join(w.Store.Close(), lock.Close())) })
	p, err := profile.Parse("default.yaml", []byte(Profile))
	w.must(err)
	w.Config = domain.Config{Name: "default", Profile: p}
	w.Configure(func(*domain.Profile) {})
	return w
}

func (w *World) must(err error) {
	if err != nil {
		require.NoError(w.tb, err)
	}
}

// Restart closes the database, if it is open, and opens it.
func (w *World) Restart() {
	if w.Store != nil {
		w.must(w.Store.Close())
	}
	var err error
	w.Store, err = state.Open(w.Dir)
	w.must(err)
	w.identity, err = state.Query(w.Store, state.Reader.Identity)
	w.must(err)
}

// Local answers at the World's time.
func (w *World) Local() view.Local {
	return view.Local{Store: w.Store, Now: func() time.Time { return w.Now }}
}

// Pass moves the clock on.
func (w *World) Pass(d time.Duration) { w.Now = w.Now.Add(d) }

// Write runs in a transaction: its own, or that of a Write around it.
func (w *World) Write(write func(*state.Tx) error) {
	if w.tx != nil {
		w.must(write(w.tx))
		return
	}
	w.must(w.Store.Update(func(tx *state.Tx) error {
		w.tx = tx
		defer func() { w.tx = nil }()
		return write(tx)
	}))
}

// Configure puts an edit of the profile in force.
func (w *World) Configure(edit func(*domain.Profile)) {
	edit(w.Config.Profile)
	w.Config.Revision = domain.Revision(domain.DigestOf([]byte(w.Config.Revision)))
	w.Write(func(tx *state.Tx) error { return tx.SetConfig(w.Config) })
	w.Log(domain.Key{}, reconcile.Event{Kind: reconcile.EventConfig, Detail: "profile default is in force"})
}

// Reject records a revision that is not valid.
func (w *World) Reject(why string) {
	w.Write(func(tx *state.Tx) error {
		return state.ConfigTroubleFact.Set(tx, state.ConfigTrouble{Rejected: "0badc0ffee15900d", Error: why})
	})
	w.Log(domain.Key{}, reconcile.Event{Kind: reconcile.EventRejected, Detail: why})
}

// Hold places a hold, as of now.
func (w *World) Hold(h reconcile.Hold) {
	h.Since = w.Now
	w.Write(func(tx *state.Tx) error { return tx.PutHold(h) })
}

// Log records an event.
func (w *World) Log(key domain.Key, e reconcile.Event) {
	w.Write(func(tx *state.Tx) error {
		return tx.Log(state.Event{At: w.Now, Key: key, Event: e, Revision: w.Config.Revision})
	})
}

// Issue reads an issue, which is nil if it is not tracked.
func (w *World) Issue(key domain.Key) (is *reconcile.Issue) {
	w.Write(func(tx *state.Tx) (err error) {
		if is, err = tx.Issue(key); errors.Is(err, domain.ErrNotFound) {
			return nil
		}
		return err
	})
	return is
}

// Tell gives an issue news, and stores the decision.
func (w *World) Tell(key domain.Key, news reconcile.Observation, blobs state.Blobs) {
	w.Write(func(tx *state.Tx) error {
		old := w.Issue(key)
		snapshot := reconcile.Snapshot{Issue: old, News: news}
		if old == nil {
			snapshot.Issue = &reconcile.Issue{Key: key}
		}
		d := reconcile.Decide(snapshot, w.Config.Profile, w.Now)
		for _, e := range d.Events {
			w.Log(key, e)
		}
		repo, _ := w.Config.Profile.Repo(key.Repo)
		return tx.SaveIssue(old, d.Issue, repo.Labels, blobs)
	})
}

// Listing is an open issue as the forge would list it now.
func (w *World) Listing(key domain.Key, title string) domain.Listing {
	return domain.Listing{
		Key: key, State: domain.IssueOpen, Title: title, Body: "Steps to reproduce are below.", Author: "stranger",
		URL: fmt.Sprintf("https://forge.example/%s/issues/%d", key.Repo, key.Number), UpdatedAt: w.Now,
	}
}

// List is a poll's row.
func (w *World) List(l domain.Listing) {
	news, blobs := reconcile.Listed{Listing: l}, state.Blobs{}
	blobs.AddText(news.Text())
	w.Tell(l.Key, news, blobs)
}

// Start begins a turn, which the forge then clears.
func (w *World) Start(key domain.Key, kind domain.TurnKind) (name domain.TurnName) {
	w.Write(func(tx *state.Tx) (err error) {
		most := w.Config.Profile.TurnCap(kind)
		name, err = tx.StartTurn(w.identity, &w.Config, key, kind, most, w.Now)
		w.Tell(key, reconcile.Admitted{Name: name, Kind: kind, Cap: most}, nil)
		if is := w.Issue(key); !is.Turn.Cleared {
			listing := w.Listing(key, is.Upstream.Title)
			listing.Labels, listing.UpdatedAt = is.Upstream.Labels, is.Upstream.UpdatedAt
			w.Tell(key, reconcile.Checked{Turn: name, Read: reconcile.Read{Version: is.Upstream.Version, Listing: listing}}, nil)
		}
		return err
	})
	return name
}

// Call holds an amount for a model call, whatever the day has cost, and leaves the call open.
func (w *World) Call(turn domain.TurnName, amount domain.Money) (hold domain.Hold) {
	roomy := *w.Config.Profile
	roomy.Caps.Daily, roomy.Caps.RankDaily = 1e6*domain.Dollar, 1e6*domain.Dollar
	w.Write(func(tx *state.Tx) (err error) {
		hold, err = tx.Hold(&roomy, turn, 0, amount, w.Now)
		return err
	})
	return hold
}

// Bill is a model call that settles below its hold.
func (w *World) Bill(turn domain.TurnName, cost domain.Money) {
	w.Write(func(tx *state.Tx) error {
		return tx.Settle(w.Call(turn, 2*cost).Call, cost, &domain.Usage{Input: 1, Output: 1})
	})
}

// End stores a turn's result.
func (w *World) End(key domain.Key, turn domain.TurnName, result domain.TurnResult) {
	w.Write(func(tx *state.Tx) error {
		blobs := state.Blobs{}
		if blobs.AddBytes(result.Patch); result.Pack != nil {
			w.must(blobs.AddPack(result.Pack))
		}
		cost, err := tx.EndTurn(turn, result, w.Now)
		w.Tell(key, reconcile.Ended{Turn: turn, Result: result, Cost: cost}, blobs)
		return err
	})
}
