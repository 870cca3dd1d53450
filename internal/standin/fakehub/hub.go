// Package fakehub stands in for GitHub in tests, benchmarks and the demo.
//
// A Hub serves the part of the REST API that Crucible uses, quirks included, and real git
// repositories over smart HTTP. Its Go API plays the people:
//
//	hub := fakehub.New(fakehub.Options{Dir: dir})
//	url, err := hub.Listen("")                  // api_url; the token is fakehub.Token
//	repo, err := hub.AddRepo("acme/widgets", fakehub.Files{"go.mod": "module widgets\n"})
//	issue := repo.OpenIssue(fakehub.Stranger, "It crashes", "Every time.")
//	_, err = hub.Thread(pull).Review(fakehub.Maintainer, fakehub.Approve, "")
//
// Every method is safe for concurrent use.
package fakehub

import (
	"cmp"
	"crypto/rsa"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// The usual cast. Any other login works too, and one that ends in "[bot]" is a bot.
const (
	Maintainer domain.Login = "maintainer"    // administers every repository
	Daemon     domain.Login = "crucible-bot"  // may write to every repository; Token is its token
	App        domain.Login = "crucible[bot]" // the App's login, with the same access
	Stranger   domain.Login = "stranger"      // has no access beyond the public's
)

// Token is Daemon's token.
const Token = "ghp_madeUpForTheStandIn0000000000000000"

// Options choose among the ways that GitHub has been seen to behave.
type Options struct {
	// Dir is an absolute path for the bare repositories. With none the hub runs no git, and branches move by SetBranch.
	Dir string
	// Now is the hub's clock; nil is the system's.
	Now func() time.Time
	// ExclusiveSince leaves a row whose time equals `since` out of lists.
	ExclusiveSince bool
	// OffsetPages pages the issue list by number alone, without a cursor.
	OffsetPages bool
}

// Hub is one GitHub. It answers both at its root and under /api/v3.
type Hub struct {
	opts   Options
	routes *http.ServeMux

	mu        sync.Mutex
	server    *http.Server
	url       string
	lastID    int64
	repos     map[int64]*Repo
	names     map[domain.Repo]*Repo // former names too
	tokens    map[string]credential
	appKey    *rsa.PrivateKey
	quotas    map[domain.Login]*quota
	rateLimit int
	throttled time.Time
	skew      time.Duration
	lag       time.Duration
	latency   time.Duration
	faults    []*Fault
	counts    Counts
}

// New returns an empty hub.
func New(opts Options) *Hub {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	h := &Hub{
		opts: opts, lastID: 1000, rateLimit: 5000,
		repos: map[int64]*Repo{}, names: map[domain.Repo]*Repo{},
		tokens: map[string]credential{Token: {login: Daemon}}, quotas: map[domain.Login]*quota{},
	}
	h.routes = h.route()
	return h
}

// Listen serves the hub at addr, or on a free loopback port if addr is empty, and returns its URL.
func (h *Hub) Listen(addr string) (string, error) {
	listener, err := net.Listen("tcp", cmp.Or(addr, "127.0.0.1:0"))
	if err != nil {
		return "", fmt.Errorf("start the GitHub stand-in: %w", err)
	}
	defer h.lock()()
	h.server, h.url = &http.Server{Handler: h, ReadHeaderTimeout: time.Minute}, "http://"+listener.Addr().String()
	go h.server.Serve(listener) //nolint:errcheck // it returns only when Close is called
	return h.url, nil
}

// URL is what Listen returned.
func (h *Hub) URL() string {
	defer h.lock()()
	return h.url
}

// Close stops listening.
func (h *Hub) Close() {
	defer h.lock()()
	if h.server != nil {
		_ = h.server.Close() // the listener is gone either way
	}
}

// RoundTrip answers a request in this process, whatever its host, so that a client needs no socket.
func (h *Hub) RoundTrip(r *http.Request) (*http.Response, error) {
	in := r.Clone(r.Context())
	in.Host, in.Body = r.URL.Host, cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	defer in.Body.Close()
	out := httptest.NewRecorder()
	if err := h.serve(out, in); err != nil {
		return nil, err
	}
	resp := out.Result()
	resp.Request = r
	return resp, nil
}

// ServeHTTP serves the REST API and git.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.serve(w, r) != nil {
		panic(http.ErrAbortHandler) // net/http's way to drop a connection
	}
}

// Now is the hub's time, in whole seconds as GitHub shows it.
func (h *Hub) Now() time.Time {
	defer h.lock()()
	return h.now()
}

func (h *Hub) now() time.Time { return h.opts.Now().Add(h.skew).UTC().Truncate(time.Second) }

func (h *Hub) lock() (unlock func()) {
	h.mu.Lock()
	return h.mu.Unlock
}

func (h *Hub) nextID() int64 {
	h.lastID++
	return h.lastID
}
