package gateway_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

func TestWhatCannotBePricedIsRefused(t *testing.T) {
	with := func(path, member string) [2]string { return [2]string{path, hello(path, false, member)} }
	raw := func(path, members string) [2]string {
		return [2]string{path, fmt.Sprintf(`{"model":%q,%s}`, sonnet, members)}
	}
	block := func(path, block string) [2]string {
		return raw(path, `"max_tokens":9,"messages":[{"role":"user","content":[`+block+`]}]`)
	}
	for want, c := range map[string][2]string{
		`tools.type: \"web_search_20250305\"`: with(messagesPath, `"tools":[{"name":"s","type":"web_search_20250305"}]`),
		"mcp_servers: not accepted":           with(messagesPath, `"mcp_servers":[]`),
		"container: not accepted":             with(messagesPath, `"container":"c"`),
		"fallbacks: not accepted":             with(messagesPath, `"fallbacks":"default"`),
		"speed:":                              with(messagesPath, `"speed":"fast"`),
		"inference_geo:":                      with(messagesPath, `"inference_geo":"us"`),
		"edits.type:":                         with(messagesPath, `"context_management":{"edits":[{"type":"compact_20260112"}]}`),
		"cache_control.ttl:":                  with(messagesPath, `"cache_control":{"type":"ephemeral","ttl":"1\u0068"}`),
		"max_tokens: given twice":             with(messagesPath, `"max_tokens":1`),
		"model: given twice":                  with(messagesPath, `"model":"claude-fable-5-2"`),
		"Model: not accepted":                 with(messagesPath, `"Model":"claude-fable-5-2"`),
		`u0073: not accepted`:                 with(messagesPath, `"max_token\u0073":900000`),
		"nested deeper":                       with(messagesPath, `"metadata":`+strings.Repeat("[", 1e6)),
		"larger than 32 MiB":                  with(messagesPath, `"system":"`+strings.Repeat("a", 32<<20)+`"`),
		"more than 100000":                    with(messagesPath, `"system":[{}`+strings.Repeat(",{}", 1e5)+`]`),
		"not valid JSON":                      {messagesPath, hello(messagesPath, false) + "{}"},
		"may call claude-sonnet-5-5 alone":    {messagesPath, `{"model":"claude-fable-5-2","max_tokens":9}`},
		"max_tokens: required":                raw(messagesPath, `"messages":[]`),
		"max_tokens: write a whole number":    raw(messagesPath, `"max_tokens":-1`),
		"stream: write true or false":         raw(messagesPath, `"max_tokens":9,"stream":"yes"`),
		`source.type: \"url\"`:                block(messagesPath, `{"type":"image","source":{"type":"url","url":"https://example.com"}}`),
		"content.content.source.file_id":      block(messagesPath, `{"type":"tool_result","content":[{"source":{"file_id":"f"}}]}`),
		`\"document\"`:                        block(messagesPath, `{"type":"document"}`),
		"content.type: given twice":           block(messagesPath, `{"type":"text","type":"image"}`),

		"previous_response_id:":        with(responsesPath, `"previous_response_id":"r"`),
		"conversation:":                with(responsesPath, `"conversation":"c"`),
		"prompt:":                      with(responsesPath, `"prompt":{"id":"p"}`),
		"background:":                  with(responsesPath, `"background":true`),
		"service_tier:":                with(responsesPath, `"service_tier":"priority"`),
		`tools.type: \"web_search\"`:   with(responsesPath, `"tools":[{"type":"web_search"}]`),
		"tools: needs one of":          with(responsesPath, `"tools":[{"type":"tool_search"}]`),
		`input.tools.type: \"mcp\"`:    raw(responsesPath, `"input":[{"type":"additional_tools","tools":[{"type":"mcp"}]}]`),
		"input: needs one of":          raw(responsesPath, `"input":[{"id":"msg_1"}]`),
		`content.type: \"input_file\"`: raw(responsesPath, `"input":[{"role":"user","content":[{"type":"input_file"}]}]`),

		`n: \"2\"`:            with(chatPath, `"n":2`),
		"web_search_options:": with(chatPath, `"web_search_options":{}`),
		"prediction:":         with(chatPath, `"prediction":{}`),
		`\"image_url\"`:       block(chatPath, `{"type":"image_url"}`),
	} {
		r := newRig(t, modelFor[c[0]], domain.Dollar, nil)
		got := r.post(c[0], c[1])
		require.Equal(t, http.StatusBadRequest, got.status, want)
		require.Contains(t, got.body, want)
		require.Zero(t, r.provider.Count(), want)
		require.Empty(t, r.rows, want)
	}
}

func TestTokenWorksForItsTurnAndAPIAlone(t *testing.T) {
	r := newRig(t, anthropicModel, domain.Dollar, nil)
	require.Equal(t, http.StatusUnauthorized, r.do(newRequest(t.Context(), "run-2", messagesPath, hello(messagesPath, false))).status)
	for _, path := range []string{chatPath, "/v1/messages/batches", "/v1/files", "/v1/messages/../files"} {
		require.Equal(t, http.StatusNotFound, r.post(path, hello(path, false)).status, path)
	}
	require.Equal(t, http.StatusOK, r.do(newRequest(t.Context(), "", "/api/hello", "")).status)

	counted := r.post("/v1/messages/count_tokens", `{"model":"`+sonnet+`","messages":[{"role":"user","content":"hello"}]}`)
	require.Positive(t, gjson.Get(counted.body, "input_tokens").Int())
	require.Empty(t, r.rows)

	delete(r.grants, theTurn)
	require.Equal(t, http.StatusUnauthorized, r.post(messagesPath, hello(messagesPath, false)).status)
	require.Zero(t, r.provider.Count())
}

func TestOnlyListedHeadersReachTheProvider(t *testing.T) {
	r := newRig(t, anthropicModel, domain.Dollar, nil)
	req := newRequest(t.Context(), theTurn, messagesPath+"?beta=true", hello(messagesPath, false))
	req.Header.Set("Anthropic-Beta", "effort-2025-11-24, context-1m-2025-08-07,claude-code-20250219")
	req.Header.Set("Anthropic-Workspace-Id", "another")
	require.Equal(t, http.StatusOK, r.do(req).status)

	got := r.provider.Calls()[0].Header
	require.Equal(t, []string{"Anthropic-Beta", "Anthropic-Version", "Content-Type", "User-Agent", "X-Api-Key"}, slices.Sorted(maps.Keys(got)))
	require.Equal(t, "effort-2025-11-24,claude-code-20250219", got.Get("Anthropic-Beta"))
}

func TestOpenAIBaseURLs(t *testing.T) {
	for base, want := range map[string]string{
		"":                                  "https://api.openai.com/v1/chat/completions",
		"http://llm.invalid:8000":           "http://llm.invalid:8000/v1/chat/completions",
		"http://llm.invalid/v1/":            "http://llm.invalid/v1/chat/completions",
		"https://llm.invalid/openai":        "https://llm.invalid/openai/v1/chat/completions",
		"https://llm.invalid/v1beta/openai": "https://llm.invalid/v1beta/openai/chat/completions",
	} {
		var got *http.Request
		keyless := domain.Model{Provider: domain.OpenAI, Model: sonnet, BaseURL: base}
		r := newRig(t, keyless, domain.Dollar, nil, func(o *gateway.Options) {
			o.Transport = transportFunc(func(req *http.Request) (*http.Response, error) { got = req; return nil, http.ErrServerClosed })
		})
		r.post(chatPath, hello(chatPath, false))
		require.Equal(t, want, got.URL.String())
		require.Empty(t, got.Header.Get("Authorization"))
	}
}

func TestChatLimitTakesTheNameThatTheServerWants(t *testing.T) {
	r := newRig(t, openAIModel, domain.Dollar, func(req fakemodel.Request) fakemodel.Reply {
		if gjson.GetBytes(req.Body, "max_tokens").Exists() {
			return fakemodel.Reply{Status: 400, Text: "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}
		}
		return fakemodel.Reply{OutputTokens: 1e6}
	})
	for range 2 {
		require.Equal(t, http.StatusOK, r.post(chatPath, hello(chatPath, false, `"max_completion_tokens":100`)).status)
	}
	require.Equal(t, 3, r.provider.Count())
	require.EqualValues(t, 100, r.rows[1].usage.Output)
	r.requireExact()
}

func TestThinkingBudgetFollowsALoweredLimit(t *testing.T) {
	r := newRig(t, anthropicModel, 10*domain.Cent, nil)
	got := r.post(messagesPath, hello(messagesPath, true, `"thinking":{"type":"enabled","budget_tokens":31999}`))
	require.Equal(t, http.StatusOK, got.status, got.body)
	call := r.provider.Calls()[0]
	require.Equal(t, call.MaxTokens*3/4, gjson.GetBytes(call.Body, "thinking.budget_tokens").Int())
}

func TestBetaThatTheProviderDoesNotKnowIsDropped(t *testing.T) {
	r := newRig(t, anthropicModel, domain.Dollar, func(req fakemodel.Request) fakemodel.Reply {
		if req.Header.Get("Anthropic-Beta") != "known" {
			return fakemodel.Reply{Status: 400, Text: "Unexpected value(s) `new`, `newer` for the `anthropic-beta` header."}
		}
		return fakemodel.Reply{}
	})
	for _, c := range []struct {
		betas         string
		status, calls int
	}{{"new,known,newer", 200, 2}, {"new,known", 200, 3}, {"new,unnamed", 400, 4}} {
		req := newRequest(t.Context(), theTurn, messagesPath, hello(messagesPath, true))
		req.Header.Set("Anthropic-Beta", c.betas)
		require.Equal(t, c.status, r.do(req).status)
		require.Equal(t, c.calls, r.provider.Count())
	}
	r.requireExact()
}

func TestNullFieldsAreLeftOut(t *testing.T) {
	r := newRig(t, openAIModel, domain.Dollar, nil)
	got := r.post(chatPath, `{"model":"`+sonnet+`","MAX_TOKENS":null,"max_tokens":null,"messages":[{"role":"user","content":"hello","audio":null}]}`)
	require.Equal(t, http.StatusOK, got.status, got.body)
	require.Equal(t, `["model","messages","max_tokens"]`, gjson.GetBytes(r.provider.Calls()[0].Body, "@keys").Raw)
}
