package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view"
)

var errMalformed = errors.New("the webhook does not take Slack's format")

type message struct {
	Text   string `json:"text"`
	Unfurl bool   `json:"unfurl_links"`
}

// post sends a message. The URL is a credential, so no error holds any part of it, or of an answer that might echo it.
func post(ctx context.Context, hook domain.Secret, text string) error {
	body, err := json.Marshal(message{Text: text})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.Reveal(), bytes.NewReader(body))
	if err != nil || request.URL.Hostname() == "" || request.URL.Scheme != "https" && (request.URL.Scheme != "http" || !view.IsLoopback(request.URL.Hostname())) {
		return errors.New("the variable that notify.webhook_env names must hold an https URL")
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return errors.New(strings.ReplaceAll(err.Error(), request.URL.Hostname(), "[webhook]"))
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusBadRequest:
		return errMalformed
	case code/100 != 2:
		return fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	default:
		return nil
	}
}
