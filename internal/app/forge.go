package app

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/crucible-dev/crucible/gitstate"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
)

// forgeLink is the forge of whichever profile is in force. The mirror and the config repo
// outlive any one profile, so they reach the forge through it.
type forgeLink struct {
	env domain.Env

	mu       sync.Mutex
	settings domain.Forge
	client   *forge.Client
}

// newForgeLink starts from the last good profile, if there is one, since reading the next may take its token.
func newForgeLink(env domain.Env, last *domain.Profile) *forgeLink {
	link := &forgeLink{env: env, settings: domain.Forge{APIURL: "https://api.github.com", TokenEnv: "GITHUB_TOKEN"}}
	if last != nil {
		link.settings = last.Forge
	}
	link.client, _ = forge.New(link.settings, env, forge.Options{}) // a missing token is reported when a profile needs it
	return link
}

// use keeps the client, with its ETags and its knowledge of the rate limit, unless the settings change.
func (l *forgeLink) use(settings domain.Forge) (*forge.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil || !reflect.DeepEqual(settings, l.settings) {
		client, err := forge.New(settings, l.env, forge.Options{})
		if err != nil {
			return nil, err
		}
		l.settings, l.client = settings, client
	}
	return l.client, nil
}

func (l *forgeLink) current() (*forge.Client, domain.Forge) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.client, l.settings
}

// Remote implements mirror.Remotes.
func (l *forgeLink) Remote(ctx context.Context, repo domain.Repo) (domain.Remote, error) {
	client, _ := l.current()
	if client == nil {
		return domain.Remote{}, errors.New("the forge's credential is not set")
	}
	return client.Remote(ctx, repo)
}

func (l *forgeLink) rateLimit() (remaining int, known bool) {
	if client, _ := l.current(); client != nil {
		return client.RateLimit()
	}
	return 0, false
}

// tokenFor lends the forge's token to a config repo on that same forge, and to no other host.
func (l *forgeLink) tokenFor(ctx context.Context, url string) (domain.Secret, error) {
	client, settings := l.current()
	if _, takesToken := forge.RepoAt(settings.APIURL, url); !takesToken || client == nil {
		return "", nil
	}
	return client.Token(ctx)
}

func (l *forgeLink) openSource(opts Options) (*gitstate.Source, error) {
	return gitstate.Open(gitstate.Options{Location: opts.Config, Profile: opts.Profile, StateDir: opts.StateDir, Env: opts.Env, Token: l.tokenFor})
}

// OpenSource opens the config repo for a command that only reads it. last may be nil.
func OpenSource(opts Options, last *domain.Profile) (*gitstate.Source, error) {
	return newForgeLink(opts.Env, last).openSource(opts)
}
