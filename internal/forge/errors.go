package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

const maxMessage = 400

// refusal is GitHub's answer to a request that it did not carry out.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("GitHub answered %d %s", r.status, r.message)
	switch r.status {
	case http.StatusNotFound:
		return text + ": check the name, and that the credential may see it"
	case http.StatusForbidden:
		return text + ": check the credential's permissions (docs/github.md)"
	}
	return text
}

func (r *refusal) Is(target error) bool {
	return target == domain.ErrNotFound && r.status == http.StatusNotFound
}

// refusedWith reports whether GitHub answered with a status, and with words in its message.
func refusedWith(err error, status int, words string) bool {
	var r *refusal
	return errors.As(err, &r) && r.status == status && strings.Contains(strings.ToLower(r.message), words)
}

func isWait(err error) bool {
	var wait *domain.WaitError
	return errors.As(err, &wait)
}

func outage(err error) error { return &domain.WaitError{Obstacle: domain.Outage, Err: err} }

// explain turns an error from go-github into one of ours. It keeps neither the request nor the
// response, which hold the credential.
func (a *auth) explain(ctx context.Context, err error) error {
	var (
		wait     *domain.WaitError
		response *github.ErrorResponse
		otp      *github.TwoFactorAuthError
		network  *url.Error
	)
	if errors.As(err, &network) {
		err = network.Err
	} else if errors.As(err, &otp) {
		err = (*github.ErrorResponse)(otp)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, &wait):
		return wait
	case errors.Is(err, errElsewhere):
		return errors.New(a.scrub(err.Error()))
	case !errors.As(err, &response):
		return outage(fmt.Errorf("reach %s: %s", a.gate.base.Host, a.scrub(err.Error())))
	}
	message := response.Message
	for _, detail := range response.Errors {
		if message += ": " + detail.Message; detail.Message == "" {
			message += detail.Field + " is " + detail.Code
		}
	}
	refused := &refusal{response.Response.StatusCode, a.scrub(message)}
	switch {
	case refused.status == http.StatusUnauthorized:
		return a.badCredential(refused)
	case refused.status >= http.StatusInternalServerError, refused.status == http.StatusRequestTimeout:
		return outage(refused)
	}
	return refused
}

// tokenShape matches GitHub's tokens and the App's signed proofs.
var tokenShape = regexp.MustCompile(`(gh[a-z]_|github_pat_|eyJ)[\w.-]{16,}`)

// scrub makes a server's words safe to show, even if they repeat the credential.
func (a *auth) scrub(text string) string {
	if a.app == nil {
		text = strings.ReplaceAll(text, a.current.Reveal(), a.current.String())
	}
	return inert.Head(inert.Line(tokenShape.ReplaceAllString(text, domain.Secret("").String())), maxMessage)
}
