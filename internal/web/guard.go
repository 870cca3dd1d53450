package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/crucible-dev/crucible/internal/view"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	sealedBecause = "only /healthz and /readyz are served: the address is not loopback, and the daemon has no " + string(view.TokenEnv)
)

// sealed reports whether others could reach the server, and nothing tells them from its operator.
func (s *Server) sealed() bool { return s.Token == "" && !s.address().IP.IsLoopback() }

// guard lets a request in by its token or, when there is none, by its Host. A web page can point
// its own name at loopback, but it can neither choose that header nor come by the token.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch {
		case s.sealed():
			refuse(w, http.StatusForbidden, sealedBecause)
		case s.Token == "" && !view.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			refuse(w, http.StatusForbidden, "this server answers only as localhost, unless it is started with "+string(view.TokenEnv))
		case s.Token != "" && !s.bears(r):
			header.Set("WWW-Authenticate", `Basic realm="Crucible", charset="UTF-8"`)
			refuse(w, http.StatusUnauthorized, "the token is missing or wrong: give the daemon's "+string(view.TokenEnv)+", in that variable or as a browser's password")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// bears compares hashes, so that the time taken tells nothing of the token's length either.
func (s *Server) bears(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.Token.Reveal()))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
