package controller

import (
	"context"
	"log/slog"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/state"
)

// Mode says how much of the loop a controller runs.
type Mode int

// Modes.
const (
	// Daemon polls on the profile's cadences until its context ends.
	Daemon Mode = iota
	// Once polls each source one time, and returns when only people, caps or timers can move things.
	Once
	// ByHand answers requests until its context ends, and works only on the issues that they wish for.
	ByHand
)

// Deps is everything outside the controller.
type Deps struct {
	Mode    Mode
	Store   *state.Store
	Config  ConfigRepo
	Engine  Engine
	Gateway Gateway
	// Connect returns the forge as a profile describes it, without any I/O. Its error rejects the profile.
	Connect func(*domain.Profile) (Forge, Publisher, error)
	Log     *slog.Logger
	// Focus is for ByHand: the issues that its command wished for while another controller was answering.
	Focus []domain.Key
}

// ConfigRepo is where the profile comes from, and where its manifests go.
type ConfigRepo interface {
	// Current returns the newest revision. When that is invalid, the error comes with a Config
	// that holds only its Name and Revision; when the repo cannot be read, only its Name.
	Current(ctx context.Context) (domain.Config, error)
	// Announce tells whoever pushed a revision whether it took force.
	Announce(ctx context.Context, revision domain.Revision, rejection error) error
	// CommitBack commits cfg's manifests, and returns the commit if there was anything to commit.
	CommitBack(ctx context.Context, cfg domain.Config) (domain.Commit, error)
}

// Forge is what the controller reads from GitHub.
type Forge interface {
	Repo(ctx context.Context, repo domain.Repo) (domain.RepoInfo, error)
	Poll(ctx context.Context, repo domain.Repo, cursor domain.PollCursor, sweep bool, page func(domain.Page) error) error
	Issue(ctx context.Context, key domain.Key) (domain.Listing, error)
	Comments(ctx context.Context, key domain.Key) ([]domain.Comment, error)
	Watch(ctx context.Context, pull domain.Key, cursor domain.WatchCursor) (state domain.PullState, changed bool, err error)
}

// Publisher is what the controller writes to GitHub. Every call is safe to repeat.
type Publisher interface {
	Offer(ctx context.Context, p *domain.Profile, offer domain.Offer) (domain.Pull, error)
	Propose(ctx context.Context, p *domain.Profile, proposal domain.Proposal) (domain.Pull, error)
	Release(ctx context.Context, p *domain.Profile, pull domain.Pull, root domain.Commit) (released domain.Pull, clean bool, err error)
	Notify(ctx context.Context, notice domain.Notice) error
	Traces(ctx context.Context, p *domain.Profile, repo domain.Repo) ([]domain.Trace, error)
}

// Engine carries out every turn but rank.
type Engine interface {
	Run(ctx context.Context, spec domain.TurnSpec) (domain.TurnResult, error)
	Started(name domain.TurnName) bool
	Remove(ctx context.Context, name domain.TurnName) (logTail []byte, err error)
	Turns() ([]domain.TurnName, error)
	Head(ctx context.Context, repo domain.Repo) (domain.Commit, error)
}

// Gateway is the way to the models. It books its calls through the controller's Ledger.
type Gateway interface {
	Rank(ctx context.Context, token domain.Secret, model domain.Model, key domain.Key, text domain.IssueText) (domain.Verdict, error)
	// Forget returns once every call of the turn is booked.
	Forget(turn domain.TurnName)
}
