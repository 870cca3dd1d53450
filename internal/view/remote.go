package view

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// TokenEnv holds the token that a daemon asks for, and that a command presents to it.
const TokenEnv domain.EnvName = "CRUCIBLE_SERVER_TOKEN"

// Refusal is the body of an answer other than 200.
type Refusal struct {
	Error string `json:"error"`
}

// Remote is a running daemon.
type Remote struct {
	base   *url.URL
	token  domain.Secret
	client *http.Client
}

// IsLoopback reports whether a host's name or address can only mean this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// NewRemote checks a daemon's URL. The token never travels in the clear, or after a redirect.
func NewRemote(server string, token domain.Secret) (*Remote, error) {
	base, err := url.Parse(strings.TrimSpace(server))
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("--server is not a URL: write one such as http://localhost:8080")
	case base.User != nil:
		return nil, fmt.Errorf("--server holds a credential: put the token in %s", TokenEnv)
	case base.Scheme == "http" && !IsLoopback(base.Hostname()):
		return nil, fmt.Errorf("--server %s would send the token in the clear: use https, or a port-forward to localhost", base)
	}
	return &Remote{base, domain.Secret(strings.TrimSpace(token.Reveal())), &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true},
		Timeout:       2 * time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Ask has a daemon answer.
func (q Query[A, R]) Ask(ctx context.Context, daemon *Remote, args A) (answer R, err error) {
	body, err := json.Marshal(args)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, daemon.base.JoinPath("api", q.name).String(), bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	if daemon.token != "" {
		request.Header.Set("Authorization", "Bearer "+daemon.token.Reveal())
	}
	response, err := daemon.client.Do(request)
	if err != nil {
		return answer, fmt.Errorf("ask the daemon (is `crucible autopilot --listen` running there?): %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var refusal Refusal
		if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refusal) != nil || refusal.Error == "" {
			return answer, fmt.Errorf("%s answered %s: is it a Crucible daemon's --listen address?", daemon.base, response.Status)
		}
		return answer, errors.New(refusal.Error)
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("read the answer of %s (is it a Crucible daemon?): %w", daemon.base, err)
	}
	return answer, nil
}
