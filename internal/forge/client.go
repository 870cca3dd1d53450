// Package forge talks to GitHub, by REST alone.
//
// A rate limit, an outage and a refused credential come back as a *domain.WaitError, and a 404 as
// domain.ErrNotFound. Results name a repository as it was asked for, even after a rename.
// A Client is safe for concurrent use.
package forge

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/google/go-github/v62/github"
	"golang.org/x/net/http/httpproxy"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/location"
)

const (
	requestTimeout = time.Minute
	maxRedirects   = 5
)

// Options are a Client's surroundings.
type Options struct {
	Transport http.RoundTripper // nil for the network
}

// Client is one credential's view of one GitHub.
type Client struct {
	cfg  domain.Forge
	api  *github.Client
	gate *gate
	auth *auth

	writing    turnstile
	lastWrite  time.Time // guarded by writing
	commenting turnstile

	moved   memo[domain.Repo, int64] // the ids of renamed repositories
	replies memo[string, *reply]     // by path, for conditional requests
	watches memo[domain.Key, watchUpdate]
}

// New prepares a client, and sends nothing.
func New(cfg domain.Forge, env domain.Env, opts Options) (*Client, error) {
	if err := location.CheckHTTP(cfg.APIURL); err != nil {
		return nil, fmt.Errorf("forge.api_url %w", err)
	}
	base, err := url.Parse(strings.TrimRight(cfg.APIURL, "/") + "/")
	if err != nil {
		return nil, fmt.Errorf("forge.api_url: %w", err)
	}
	if opts.Transport == nil {
		opts.Transport = network(env)
	}
	c := &Client{cfg: cfg, gate: &gate{base: base, next: opts.Transport}, writing: newTurnstile(), commenting: newTurnstile()}
	if c.auth, err = newAuth(cfg, env, c.gate); err != nil {
		return nil, err
	}
	c.api = newAPI(base, c.auth)
	return c, nil
}

// RateLimit is how many requests GitHub last said are left this hour.
func (c *Client) RateLimit() (remaining int, known bool) { return c.gate.remaining() }

func newAPI(base *url.URL, transport http.RoundTripper) *github.Client {
	api := github.NewClient(&http.Client{Transport: transport, CheckRedirect: checkRedirect})
	api.BaseURL, api.UserAgent = base, "crucible"
	return api
}

// checkRedirect keeps net/http from turning a redirected write into a GET, which would look like success.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || next.Method != via[0].Method {
		return http.ErrUseLastResponse
	}
	return nil
}

func network(env domain.Env) http.RoundTripper {
	proxy := (&httpproxy.Config{
		HTTPSProxy: cmp.Or(env("HTTPS_PROXY"), env("https_proxy")),
		NoProxy:    cmp.Or(env("NO_PROXY"), env("no_proxy")),
	}).ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     90 * time.Second,
		// Without pings, one dead HTTP/2 connection would time out every request for minutes.
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		ForceAttemptHTTP2: true,
	}
}

func isLoopback(u *url.URL) bool {
	return strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
}

// origin is a URL's scheme, host and port, in a form that compares.
func origin(u *url.URL) string {
	if u.Scheme == "https" {
		return "https://" + strings.TrimSuffix(strings.ToLower(u.Host), ":443")
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}

// wrap names the operation that failed, if it did.
func wrap(err *error, operation string, subject any) {
	if *err != nil {
		*err = fmt.Errorf("%s %v: %w", operation, subject, *err)
	}
}

// turnstile is a lock that can be held across I/O, since a waiter leaves when its context ends.
type turnstile chan struct{}

func newTurnstile() turnstile { return make(turnstile, 1) }

func (t turnstile) enter(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turnstile) leave() { <-t }

// memo holds what is cheap to learn again, so when full it may forget anything.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

const memoSize = 2048

func (m *memo[K, V]) get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

func (m *memo[K, V]) put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) >= memoSize {
		m.values = map[K]V{}
	}
	m.values[key] = value
}
