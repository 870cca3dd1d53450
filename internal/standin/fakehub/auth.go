package fakehub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"github.com/crucible-dev/crucible/internal/domain"
)

// The one App that a hub knows.
const (
	AppID          = 7
	InstallationID = 42
)

type credential struct {
	login   domain.Login
	expires time.Time // zero for never
}

type quota struct {
	used  int
	reset time.Time
}

// TokenFor issues a new token for a login.
func (h *Hub) TokenFor(login domain.Login) string {
	defer h.lock()()
	token := fmt.Sprintf("ghp_madeUp%030d", h.nextID())
	h.tokens[token] = credential{login: login}
	return token
}

// Revoke ends every token that a login holds.
func (h *Hub) Revoke(login domain.Login) {
	defer h.lock()()
	for token, c := range h.tokens {
		if c.login == login {
			delete(h.tokens, token)
		}
	}
}

// AppKey returns the App's private key, in PEM.
func (h *Hub) AppKey() (string, error) {
	defer h.lock()()
	if h.appKey == nil {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return "", fmt.Errorf("make the App's key: %w", err)
		}
		h.appKey = key
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(h.appKey)})), nil
}

func tokenOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

// identify names the caller. With no token at all that is the public, whose login is empty.
func (h *Hub) identify(r *http.Request) (login domain.Login, ok bool) {
	token := tokenOf(r)
	c, known := h.tokens[token]
	return c.login, token == "" || known && (c.expires.IsZero() || h.now().Before(c.expires))
}

func (h *Hub) mintToken(c *call) reply {
	var claims jwt.RegisteredClaims
	if h.appKey == nil || c.PathValue("installation") != strconv.Itoa(InstallationID) {
		return notFound
	}
	_, err := jwt.NewParser(jwt.WithValidMethods([]string{"RS256"}), jwt.WithoutClaimsValidation()).
		ParseWithClaims(tokenOf(c.Request), &claims, func(*jwt.Token) (any, error) { return &h.appKey.PublicKey, nil })
	now := h.now()
	switch {
	case err != nil || claims.Issuer != strconv.Itoa(AppID):
		return refuse(http.StatusUnauthorized, "A JSON web token could not be decoded")
	case !claims.VerifyIssuedAt(now, true), !claims.VerifyExpiresAt(now, true), claims.ExpiresAt.Sub(now) > 10*time.Minute:
		return refuse(http.StatusUnauthorized, "The JSON web token's 'iat' or 'exp' claim is out of range")
	}
	token := fmt.Sprintf("ghs_%d_%s%d", AppID, strings.Repeat("made-up.", 64), h.nextID())
	h.tokens[token] = credential{login: App, expires: now.Add(time.Hour)}
	return created(fmt.Sprintf(`{"token":%s,"expires_at":%s}`, quote(token), stamp(now.Add(time.Hour))))
}

// limited refuses a request that a rate limit forbids, and otherwise lets next answer it.
func (h *Hub) limited(c *call, next func(*call) reply) reply {
	now := h.now()
	if now.Before(h.throttled) {
		c.header.Set("Retry-After", strconv.Itoa(int(h.throttled.Sub(now).Seconds())))
		return refuse(http.StatusForbidden, "You have exceeded a secondary rate limit.")
	}
	if h.rateLimit == 0 {
		return next(c)
	}
	q := h.quotas[c.login]
	if q == nil || !now.Before(q.reset) {
		q = &quota{reset: now.Add(time.Hour)}
		h.quotas[c.login] = q
	}
	out := refuse(http.StatusForbidden, "API rate limit exceeded.")
	if q.used < h.rateLimit {
		if out = next(c); out.status != http.StatusNotModified {
			q.used++
		}
	}
	c.header.Set("X-RateLimit-Limit", strconv.Itoa(h.rateLimit))
	c.header.Set("X-RateLimit-Remaining", strconv.Itoa(h.rateLimit-q.used))
	c.header.Set("X-RateLimit-Used", strconv.Itoa(q.used))
	c.header.Set("X-RateLimit-Reset", strconv.FormatInt(q.reset.Unix(), 10))
	c.header.Set("X-RateLimit-Resource", "core")
	return out
}
