// Package rank asks a model, in one bounded call, what a judge for an issue would need.
package rank

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

//go:embed prompt.md
var instructions string

// gatewayURL is never resolved: the gateway is the transport.
const gatewayURL = "http://gateway.invalid"

// Rank makes exactly one call through the gateway, whose worst case fits the cap of a rank turn.
// When the call fails, the gateway's observer has heard whether that is a reason to wait.
func Rank(ctx context.Context, gateway http.RoundTripper, token domain.Secret, model domain.Model, key domain.Key, text domain.IssueText) (domain.Verdict, error) {
	ask := askMessages
	if model.Provider == domain.OpenAI {
		ask = askChat
	}
	answer, truncated, err := ask(ctx, &http.Client{Transport: gateway}, token, model.Model, present(key, text))
	if err != nil {
		return domain.Verdict{}, fmt.Errorf("rank %s: %w", key, err)
	}
	verdict, err := parseVerdict(answer)
	if err != nil && truncated {
		err = fmt.Errorf("%s used all %d output tokens before it gave a verdict: choose a ranker that reasons less", model.Model, domain.RankOutputTokens)
	}
	if err != nil {
		return domain.Verdict{}, fmt.Errorf("rank %s: %w", key, err)
	}
	return verdict, nil
}

// askMessages sets no temperature, prefill or output format: some models or Vertex policies refuse each.
func askMessages(ctx context.Context, client *http.Client, token domain.Secret, model domain.ModelID, issue string) (answer string, truncated bool, _ error) {
	messages := anthropic.NewMessageService(option.WithoutEnvironmentDefaults(), option.WithBaseURL(gatewayURL),
		option.WithHTTPClient(client), option.WithAPIKey(token.Reveal()), option.WithMaxRetries(0))
	reply, err := messages.New(ctx, anthropic.MessageNewParams{
		Model:     anthropic.Model(model),
		MaxTokens: domain.RankOutputTokens,
		System:    []anthropic.TextBlockParam{{Text: instructions}},
		Messages:  []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(issue))},
	})
	if refused := new(anthropic.Error); errors.As(err, &refused) {
		return "", false, statusError(refused.StatusCode, refused.RawJSON())
	} else if err != nil {
		return "", false, err
	}
	var text strings.Builder
	for _, block := range reply.Content {
		if block.Type == "text" {
			text.WriteString(block.Text)
		}
	}
	return text.String(), reply.StopReason == anthropic.StopReasonMaxTokens, nil
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatRequest struct {
	Model     domain.ModelID `json:"model"`
	MaxTokens int            `json:"max_tokens"`
	Messages  []chatMessage  `json:"messages"`
}

func askChat(ctx context.Context, client *http.Client, token domain.Secret, model domain.ModelID, issue string) (answer string, truncated bool, _ error) {
	body, err := json.Marshal(chatRequest{model, domain.RankOutputTokens, []chatMessage{{"system", instructions}, {"user", issue}}})
	if err != nil {
		return "", false, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, gatewayURL+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return "", false, err
	}
	req.Header.Set("Authorization", "Bearer "+token.Reveal())
	res, err := client.Do(req)
	if err != nil {
		return "", false, err
	}
	defer res.Body.Close()
	if body, err = io.ReadAll(res.Body); err != nil {
		return "", false, err
	}
	if res.StatusCode != http.StatusOK {
		return "", false, statusError(res.StatusCode, string(body))
	}
	choice := gjson.GetBytes(body, "choices.0")
	return choice.Get("message.content").Str, choice.Get("finish_reason").Str == "length", nil
}

func statusError(status int, body string) error {
	message := cmp.Or(gjson.Get(body, "error.message").Str, body)
	return fmt.Errorf("the call failed with status %d: %s", status, inert.Head(inert.Line(message), 400))
}
