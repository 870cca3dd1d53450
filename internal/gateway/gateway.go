// Package gateway stands between every model call and its provider. It keeps the credential, holds
// each call's worst case in the ledger before sending it, and settles on the usage reported.
package gateway

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"sync"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Ledger is the durable record of money.
type Ledger interface {
	// Grant says what a token may call, or returns domain.ErrNoGrant.
	Grant(ctx context.Context, token domain.Secret) (domain.Grant, error)
	// Hold durably sets aside as much of most as fits under every cap, or refuses with a
	// *domain.OverCapError if not even least fits, or with domain.ErrNoGrant. A refusal changes nothing.
	Hold(ctx context.Context, turn domain.TurnName, least, most domain.Money) (domain.Hold, error)
	// Settle replaces the hold by the cost. usage is nil when the provider reported none.
	Settle(ctx context.Context, call domain.CallID, cost domain.Money, usage *domain.Usage) error
}

// Observer learns what keeps a turn from its model.
type Observer interface {
	// Called reports how a call ended, before its response ends: nil (the provider answered, even with
	// a 400 of the caller's making), a *domain.OverCapError or a *domain.WaitError. It hears nothing
	// of token counts, of requests refused for their form, or of calls that Forget aborted.
	// It must not wait for Forget, which waits for it.
	Called(grant domain.Grant, err error)
}

// Options configure a Gateway. Ledger and Env are required.
type Options struct {
	Ledger    Ledger
	Observer  Observer
	Env       domain.Env
	Transport http.RoundTripper // reaches providers and Google's token endpoints
	Log       *slog.Logger
}

// Gateway is an http.Handler for agents, and an http.RoundTripper for callers in this process.
type Gateway struct {
	opts Options

	mu     sync.Mutex
	turns  map[domain.TurnName]*turn
	google *googleAccount

	newLimitName sync.Map // the domain.Models whose chat completions refuse max_tokens
}

// New returns a gateway.
func New(opts Options) *Gateway {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Transport == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.MaxIdleConnsPerHost = transport.MaxIdleConns
		transport.Proxy = func(r *http.Request) (*url.URL, error) {
			if r.Header.Get(metadataHeader) != "" {
				return nil, nil // the metadata server is local, and its tokens travel in the clear
			}
			return http.ProxyFromEnvironment(r)
		}
		opts.Transport = transport
	}
	return &Gateway{opts: opts, turns: map[domain.TurnName]*turn{}}
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	res, err := g.RoundTrip(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer res.Body.Close()
	maps.Copy(w.Header(), res.Header)
	w.WriteHeader(res.StatusCode)
	if _, err := io.Copy(flusher{w}, res.Body); err != nil {
		panic(http.ErrAbortHandler) // a cut stream must not look whole to the client
	}
}

type flusher struct{ http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.ResponseWriter.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.ResponseWriter).Flush()
}

// RoundTrip makes a call without a socket; the URL's host is ignored. It fails only when r's
// context ends. A call that was already sent then goes on, so that its usage can be booked.
func (g *Gateway) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	res := g.serve(r)
	if res == nil {
		return nil, context.Cause(r.Context())
	}
	return &http.Response{StatusCode: res.status, Header: res.header, Body: res.body, ContentLength: -1, Request: r}, nil
}

// Forget aborts the open calls of a turn that has ended, waits until they are booked, and drops
// the turn's state. Refusing its token from then on is the ledger's part.
func (g *Gateway) Forget(name domain.TurnName) {
	g.mu.Lock()
	t := g.turns[name]
	g.mu.Unlock()
	if t == nil {
		return
	}
	t.end()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.turns[name] == t {
		delete(g.turns, name)
	}
}

func (g *Gateway) turn(name domain.TurnName) *turn {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.turns[name] == nil {
		g.turns[name] = newTurn()
	}
	return g.turns[name]
}
