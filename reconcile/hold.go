package reconcile

import (
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// HoldScope names what a Hold stops.
type HoldScope string

// The scopes that stop everything of their kind.
const (
	HoldAll    HoldScope = "all"    // `crucible pause`
	HoldForge  HoldScope = "forge"  // every request, until a rate limit resets
	HoldRunner HoldScope = "runner" // every agent turn
)

// HoldProvider stops the turns that would call m.
func HoldProvider(m domain.Model) HoldScope { return HoldScope("provider " + m.Account()) }

// HoldPoll stops a repository whose issues cannot be listed, or that is archived.
func HoldPoll(r domain.Repo) HoldScope { return HoldScope("poll " + r) }

// HoldCheckout stops the agent turns of a repository that git cannot reach.
func HoldCheckout(r domain.Repo) HoldScope { return HoldScope("checkout " + r) }

// HoldBase stops the scopes and runs of a repository whose default branch is broken.
func HoldBase(r domain.Repo) HoldScope { return HoldScope("base " + r) }

// Hold keeps Plan from starting turns. It is stored, so `crucible plan` and a restart both see it.
type Hold struct {
	Scope   HoldScope `json:"scope"`
	Reason  Reason    `json:"reason"`
	Detail  string    `json:"detail,omitempty"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"` // zero: until it is lifted
	Strikes int       `json:"strikes,omitempty"`
	// A hold on a base is about one commit under one recipe, and lapses when either changes.
	Commit domain.Commit `json:"commit,omitempty"`
	Recipe domain.Digest `json:"recipe,omitempty"`
}

// Holds are the stored holds, expired ones included: they remember how far a backoff has come.
type Holds map[HoldScope]Hold

// Active returns the hold on a scope, if it is in force.
func (hs Holds) Active(scope HoldScope, now time.Time) (Hold, bool) {
	h, found := hs[scope]
	return h, found && (h.Until.IsZero() || h.Until.After(now))
}

// Strike returns a scope's hold after one more obstacle. Only GitHub's rate limit is waited out
// in full; anything else is probed at least once a minute.
func (hs Holds) Strike(scope HoldScope, reason Reason, err *domain.WaitError, now time.Time) Hold {
	h, active := hs.Active(scope, now)
	if h.Reason != reason {
		h = Hold{Scope: scope, Reason: reason, Since: now}
	}
	if !active {
		h.Strikes++ // calls that fail together are one strike
	}
	wait := max(err.After, probeDelay(h.Strikes))
	if reason != WaitRateLimit {
		wait = min(wait, time.Minute)
	}
	if until := now.Add(wait); until.After(h.Until) {
		h.Until = until
	}
	h.Detail = err.Error()
	return h
}

// setupRetry is how long a failed setup stands, since it may have been the network's fault.
const setupRetry = 10 * time.Minute

// BaseHold is the hold that a turn's broken base calls for.
func BaseHold(repo domain.Repo, recipe domain.Digest, r domain.TurnResult, now time.Time) Hold {
	h := Hold{Scope: HoldBase(repo), Reason: WaitBaseRed, Detail: r.Detail, Since: now, Commit: r.Base, Recipe: recipe}
	if r.Outcome == domain.OutcomeSetupFailed {
		h.Reason, h.Until = WaitSetup, now.Add(setupRetry)
	}
	return h
}

// Blocking returns the hold that stops a kind of turn in a repository, if any does. A ground
// turn waits for a broken base too, as nothing could be scoped after it.
func (hs Holds) Blocking(p *domain.Profile, repo domain.RepoProfile, kind domain.TurnKind, now time.Time) (Hold, bool) {
	if len(hs) == 0 {
		return Hold{}, false
	}
	scopes := []HoldScope{HoldAll, HoldForge, HoldPoll(repo.Name), HoldProvider(p.ModelFor(kind))}
	if kind != domain.TurnRank {
		scopes = append(scopes, HoldRunner, HoldCheckout(repo.Name), HoldBase(repo.Name))
	}
	for _, scope := range scopes {
		if h, active := hs.Active(scope, now); active && (h.Recipe == "" || h.Recipe == p.Recipe(repo)) {
			return h, true
		}
	}
	return Hold{}, false
}
