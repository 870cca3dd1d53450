package view

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Summary is the loop at a glance.
type Summary struct {
	At     time.Time                `json:"at"`
	Config ConfigState              `json:"config"`
	Budget reconcile.Budget         `json:"budget"`
	Paused bool                     `json:"paused"`
	Counts map[reconcile.Status]int `json:"counts"`
	Holds  []Hold                   `json:"holds"` // a pause is among them
	Turns  map[domain.TurnKind]int  `json:"turns"` // under way
}

// Hold is something that keeps turns from starting.
type Hold struct {
	Advice
	Scope  reconcile.HoldScope `json:"scope"`
	Detail string              `json:"detail"`
	Since  time.Time           `json:"since,omitzero"`
	Until  time.Time           `json:"until,omitzero"` // when it is next tried; never, if absent
}

func status(s *snapshot, _ struct{}) (Summary, error) {
	p, err := s.profile()
	if err != nil {
		return Summary{}, err
	}
	ledger, ledgerErr := s.Ledger(s.now)
	counts, countsErr := s.Counts(state.IssueFilter{})
	holds := standingHolds(ledger.Holds, p.Profile, s.now)
	return Summary{
		At: s.now, Config: p.State, Budget: ledger.Budget(p.Profile), Counts: counts, Holds: holds, Turns: ledger.Live,
		Paused: slices.ContainsFunc(holds, func(h Hold) bool { return h.Reason == reconcile.WaitPaused }),
	}, errors.Join(ledgerErr, countsErr)
}

// standingHolds lists the holds that matter under a profile. One whose time is up stays until a
// probe has succeeded: a refused credential must not come and go with its backoff.
func standingHolds(stored reconcile.Holds, p *domain.Profile, now time.Time) []Hold {
	holds := []Hold{}
	if p.Paused {
		holds = append(holds, Hold{Advice: adviceOn(reconcile.WaitPaused, domain.Key{}), Scope: reconcile.HoldAll, Detail: pausedByProfile})
	}
	for _, scope := range slices.Sorted(maps.Keys(stored)) {
		h, active := stored.Active(scope, now)
		if (active || h.Reason != reconcile.WaitRateLimit) && concerns(h, p) {
			holds = append(holds, Hold{adviceOn(h.Reason, domain.Key{}), h.Scope, h.Detail, h.Since, h.Until})
		}
	}
	return holds
}

// concerns reports whether a hold could stop any turn: its repository or provider may have left the profile.
func concerns(h reconcile.Hold, p *domain.Profile) bool {
	alone := reconcile.Holds{h.Scope: h}
	return slices.ContainsFunc(p.Repos, func(repo domain.RepoProfile) bool {
		_, ranks := alone.Blocking(p, repo, domain.TurnRank, time.Time{})
		_, runs := alone.Blocking(p, repo, domain.TurnRun, time.Time{})
		return ranks || runs
	})
}

// LiveTurn is a turn under way.
type LiveTurn struct {
	state.Turn
	Title string `json:"title"`
}

func liveTurns(s *snapshot, _ struct{}) ([]LiveTurn, error) {
	turns, err := s.LiveTurns()
	live := make([]LiveTurn, len(turns))
	for i, turn := range turns {
		is, err := s.Issue(turn.Key)
		if err != nil {
			return nil, err
		}
		live[i] = LiveTurn{turn, is.Upstream.Title}
	}
	return live, err
}
