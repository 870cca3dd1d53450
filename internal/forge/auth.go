package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/golang-jwt/jwt/v4"
	"github.com/google/go-github/v62/github"

	"github.com/crucible-dev/crucible/internal/domain"
)

// renewalMargin is the least life that an App's token has when handed out: enough for a long clone.
const renewalMargin = 10 * time.Minute

// auth adds the credential to each request, and renews an App's token by the server's clock.
type auth struct {
	gate   *gate
	source string // where the credential comes from, for errors
	app    *domain.ForgeApp
	minter *github.Client

	lock    turnstile
	current domain.Secret
	expires time.Time // server time
}

func newAuth(cfg domain.Forge, env domain.Env, g *gate) (*auth, error) {
	a := &auth{gate: g, app: cfg.App, lock: newTurnstile()}
	if cfg.App == nil {
		a.source = "the token in " + string(cfg.TokenEnv)
		token := strings.Trim(env.Secret(cfg.TokenEnv).Reveal(), " \t\r\n\ufeff")
		if token == "" {
			return nil, fmt.Errorf("%s is not set: export a GitHub token in it, or name another variable in forge.token_env", cfg.TokenEnv)
		}
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
			return nil, fmt.Errorf("%s holds a space, a quote or another character that no GitHub token has: set it to the token alone", cfg.TokenEnv)
		}
		a.current = domain.Secret(token)
		return a, nil
	}
	a.source = "forge.app and the key in " + string(cfg.App.KeyEnv)
	// Secret stores and .env files often hold a key on one line, with \n for its line breaks.
	pem := strings.ReplaceAll(strings.Trim(env.Secret(cfg.App.KeyEnv).Reveal(), " \t\r\n\ufeff\"'"), `\n`, "\n")
	if pem == "" {
		return nil, fmt.Errorf("%s is not set: export the GitHub App's private key in it, or name another variable in forge.app.key_env", cfg.App.KeyEnv)
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(pem))
	if err != nil {
		return nil, fmt.Errorf("%s does not hold an RSA private key: set it to the contents of the App's .pem file, not its path", cfg.App.KeyEnv)
	}
	signer := serverTimeSigner{ghinstallation.NewRSASigner(jwt.SigningMethodRS256, key), g, cfg.App.ID}
	transport, err := ghinstallation.NewAppsTransportWithOptions(g, cfg.App.ID, ghinstallation.WithSigner(signer))
	if err != nil {
		return nil, fmt.Errorf("set up the GitHub App: %w", err)
	}
	a.minter = newAPI(g.base, transport)
	return a, nil
}

// serverTimeSigner dates the App's proof by the server's clock, in place of ours.
type serverTimeSigner struct {
	ghinstallation.Signer
	gate  *gate
	appID int64
}

func (s serverTimeSigner) Sign(jwt.Claims) (string, error) {
	now := s.gate.serverNow()
	return s.Signer.Sign(&jwt.RegisteredClaims{
		Issuer: strconv.FormatInt(s.appID, 10), IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	})
}

func (a *auth) RoundTrip(r *http.Request) (*http.Response, error) {
	token, err := a.token(r.Context())
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token.Reveal())
	resp, err := a.gate.RoundTrip(r)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && a.app != nil && a.lock.enter(r.Context()) == nil {
		if a.current == token {
			a.expires = time.Time{}
		}
		a.lock.leave()
	}
	return resp, err
}

// token returns a token that is valid now.
func (a *auth) token(ctx context.Context) (domain.Secret, error) {
	if a.app == nil {
		return a.current, nil
	}
	if err := a.lock.enter(ctx); err != nil {
		return "", err
	}
	defer a.lock.leave()
	if a.gate.serverNow().Add(renewalMargin).Before(a.expires) {
		return a.current, nil
	}
	timed, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	minted, resp, err := a.minter.Apps.CreateInstallationToken(timed, a.app.InstallationID, &github.InstallationTokenOptions{})
	if err != nil && resp != nil && resp.StatusCode == http.StatusUnauthorized {
		// The refusal told us the server's time, which may be all that was wrong.
		minted, _, err = a.minter.Apps.CreateInstallationToken(timed, a.app.InstallationID, &github.InstallationTokenOptions{})
	}
	if err != nil {
		var refused *refusal
		if err = a.explain(ctx, err); errors.As(err, &refused) && !isWait(err) {
			// A missing installation must not read as a missing issue.
			err = a.badCredential(errors.New(refused.Error()))
		}
		return "", err
	}
	a.current, a.expires = domain.Secret(minted.GetToken()), minted.GetExpiresAt().Time
	return a.current, nil
}

func (a *auth) badCredential(err error) error {
	return &domain.WaitError{Obstacle: domain.BadCredential, Err: fmt.Errorf("%w: check %s", err, a.source)}
}
