package gateway

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

const statusOverloaded = 529

// fault is a provider's error: a status and its body, or an error event after a 200.
type fault struct {
	status  int
	codes   string // every type and code that it names
	message string
}

// readFault understands Anthropic's, OpenAI's and Google's shapes.
func readFault(status int, body []byte) fault {
	e := gjson.ParseBytes(body)
	for _, path := range []string{"error", "response.error", "0.error"} {
		if inner := e.Get(path); inner.Exists() {
			e = inner
			break
		}
	}
	return fault{status, e.Get("[type,code,details.error_code]").Raw, cmp.Or(e.Get("message").Str, e.Str, string(body))}
}

// unbilled reports whether the provider certainly did no paid work. After a timeout, or an
// error from a proxy in front of it, it may have.
func (f fault) unbilled() bool {
	switch f.status {
	case http.StatusInternalServerError, http.StatusServiceUnavailable, statusOverloaded:
		return true
	case http.StatusRequestTimeout, 499:
		return false
	default:
		return f.status < http.StatusInternalServerError
	}
}

// obstacle is empty when the fault is the caller's own. Messages are matched from their start,
// because a provider may quote the request, and an agent must not be able to pause the account.
func (f fault) obstacle() domain.Obstacle {
	names := func(code string) bool { return strings.Contains(f.codes, code) }
	says := func(start string) bool { return strings.HasPrefix(f.message, start) }
	switch {
	case f.status == http.StatusPaymentRequired, names("spend_limit"), names("insufficient_quota"), names("billing_"),
		says("You have reached your specified"), says("Your credit balance is too low"):
		return domain.SpendLimit
	case f.status == http.StatusUnauthorized, f.status == http.StatusForbidden:
		return domain.BadCredential
	case f.status == http.StatusTooManyRequests, names("rate_limit"):
		return domain.RateLimited
	case f.status == http.StatusBadRequest, f.status == http.StatusRequestEntityTooLarge, f.status == http.StatusUnprocessableEntity,
		f.status == http.StatusOK && (names("invalid_") || names("context_length") || names("policy")):
		return ""
	default:
		return domain.Outage // a 404 too: a wrong model or URL is no issue's fault
	}
}

// obstacle is the *domain.WaitError for a fault, or nil.
func (c *call) obstacle(f fault, header http.Header) error {
	obstacle, m := f.obstacle(), c.grant.Model
	if obstacle == "" {
		return nil
	}
	text := inert.Head(inert.Line(string(c.access.redact([]byte(f.message)))), 400)
	switch {
	case obstacle == domain.SpendLimit:
		text += " (raise the account's limit with the provider)"
	case obstacle == domain.BadCredential && m.Provider == domain.Vertex:
		text += " (the Google account needs roles/aiplatform.user in the project)"
	case obstacle == domain.BadCredential && m.KeyEnv == "":
		text = "it wants a key: name the variable that holds one in key_env"
	case f.status == http.StatusUnauthorized:
		text = fmt.Sprintf("it does not accept the key in %s: put a valid one there", m.KeyEnv)
	case obstacle == domain.BadCredential:
		text += fmt.Sprintf(" (check what the key in %s may use)", m.KeyEnv)
	case f.status == http.StatusNotFound, f.status/100 == 3:
		text += " (check the model's name, base_url and region in the profile)"
	}
	err := fmt.Errorf("call %s: %s answered %d: %s", m.Model, m.Provider, f.status, text)
	return &domain.WaitError{Obstacle: obstacle, After: retryAfter(header.Get("Retry-After")), Err: err}
}

// outage is the error of a call that could not be sent, or whose reply broke off.
func (c *call) outage(ctx context.Context, err error) error {
	text := c.access.redact([]byte(cmp.Or(context.Cause(ctx), err).Error()))
	return &domain.WaitError{Obstacle: domain.Outage, Err: fmt.Errorf("call %s at %s: %s", c.grant.Model.Model, c.access.root.Host, text)}
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}

// redact removes the credential from text, and any stretch of it long enough to recognise.
func (a access) redact(text []byte) []byte {
	secret := []byte(a.secret.Reveal())
	window := min(len(secret), 12)
	if window == 0 {
		return text
	}
	stretches := map[string]bool{}
	for i := range len(secret) - window + 1 {
		stretches[string(secret[i:i+window])] = true
	}
	var out bytes.Buffer
	hidden := 0 // text before this offset is part of a match
	for i, b := range text {
		if i+window <= len(text) && stretches[string(text[i:i+window])] {
			if i >= hidden {
				out.WriteString(a.secret.String())
			}
			hidden = i + window
		}
		if i >= hidden {
			out.WriteByte(b)
		}
	}
	return out.Bytes()
}
