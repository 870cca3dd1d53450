// Package web serves the fleet page, the JSON API, the metrics and the probes. Nothing here writes.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

// Options are what a Server shows, and to whom.
type Options struct {
	// Addr with no host, as in ":8080" or "8080", means loopback. A token does not widen that:
	// a laptop may have one set for asking another daemon.
	Addr string
	// Token, if set, is asked of everyone. Without one, only a loopback address serves more than the probes.
	Token     domain.Secret
	Store     *state.Store
	Stats     func() controller.Stats
	RateLimit func() (remaining int, known bool) // optional
	Log       *slog.Logger
}

// Server is a bound address.
type Server struct {
	Options
	listener net.Listener
	handler  http.Handler
	local    view.Local
}

// Listen binds the address, so that a port in use is an error before any work starts.
func Listen(o Options) (*Server, error) {
	addr := strings.TrimSpace(o.Addr)
	if port := strings.TrimPrefix(addr, ":"); !strings.ContainsAny(port, ":.") {
		addr = "127.0.0.1:" + port
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("serve the fleet page (choose another address with --listen): %w", err)
	}
	o.Token = domain.Secret(strings.TrimSpace(o.Token.Reveal())) // a Secret made from a file ends in a line break
	s := &Server{Options: o, listener: listener, local: view.Local{Store: o.Store, Now: time.Now}}
	s.handler = s.routes()
	if s.sealed() {
		o.Log.Warn(sealedBecause, "address", listener.Addr())
	}
	return s, nil
}

func (s *Server) address() *net.TCPAddr { return s.listener.Addr().(*net.TCPAddr) }

// URL is where this machine reaches the server.
func (s *Server) URL() string {
	addr := *s.address()
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + addr.String()
}

// Serve answers until ctx ends, and then releases the address.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler: s.handler, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })() // every request is a read, so none is worth waiting for
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the fleet page: %w", err)
	}
	return nil
}

func (s *Server) routes() http.Handler {
	private := http.NewServeMux()
	s.routePages(private)
	s.routeAPI(private)
	private.Handle("GET /metrics", s.metrics())

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET /readyz", s.readyz)
	mux.Handle("/", s.guard(private))
	return mux
}

// maxStuck is how long the worker may stay on one key. It waits for nothing but the database.
const maxStuck = time.Minute

// healthz says nothing of GitHub or the provider: a restart would mend neither.
func (s *Server) healthz(w http.ResponseWriter, _ *http.Request) {
	if stuck := s.Stats().Stuck; stuck > maxStuck {
		http.Error(w, "the worker has not advanced for "+view.Span(stuck), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// readyz holds with a rejected revision too, since turns still need the gateway behind the same Service.
func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	switch cfg, err := state.Query(s.Store, state.ConfigFact.Get); {
	case err != nil:
		s.Log.Error("not ready: the database cannot be read", "error", err)
		http.Error(w, "the database cannot be read", http.StatusServiceUnavailable)
	case cfg.Profile == nil:
		http.Error(w, "no profile is in force yet", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
