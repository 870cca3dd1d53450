package fakemodel_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

func client(s *fakemodel.Server, key string) *anthropic.MessageService {
	service := anthropic.NewMessageService(option.WithoutEnvironmentDefaults(), option.WithBaseURL("http://provider.invalid"),
		option.WithHTTPClient(&http.Client{Transport: s}), option.WithAPIKey(key), option.WithMaxRetries(0))
	return &service
}

func TestSDKReadsAStreamAndTheBillFollowsTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fakemodel.New(fakemodel.Options{Key: "made-up", Script: func(fakemodel.Request) fakemodel.Reply {
			return fakemodel.Reply{Text: "looking", Shell: `echo "hi"`, OutputTokens: 100}
		}})
		params := anthropic.MessageNewParams{
			Model: "claude-sonnet-5-5", MaxTokens: 1000, CacheControl: anthropic.NewCacheControlEphemeralParam(),
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(strings.Repeat("word ", 642)))},
			Tools:    []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "Bash"}}},
		}
		for _, pause := range []time.Duration{0, time.Minute, 6 * time.Minute} {
			time.Sleep(pause)
			var message anthropic.Message
			stream := client(s, "made-up").NewStreaming(t.Context(), params)
			for stream.Next() {
				require.NoError(t, message.Accumulate(stream.Current()))
			}
			require.NoError(t, stream.Err())
			require.JSONEq(t, `{"command":"echo \"hi\""}`, string(message.Content[1].Input))
			require.Equal(t, pause == time.Minute, message.Usage.CacheReadInputTokens > 0)
		}
		prompt := s.Calls()[0].Usage.Prompt()
		require.EqualValues(t, prompt*(2500+100+2500)+3*100*10_000, s.Bill())

		_, err := client(s, "wrong").New(t.Context(), params)
		require.ErrorContains(t, err, "401")
		require.Zero(t, s.Calls()[3].Cost)
	})
}

func TestSlowCodexCommandIsOneStep(t *testing.T) {
	s := fakemodel.New(fakemodel.Options{Script: func(req fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Text: strings.Repeat("step ", len(req.Results))}
	}})
	post := func(items string) string {
		req, err := http.NewRequest(http.MethodPost, "http://provider.invalid/v1/responses", strings.NewReader(`{"model":"m","input":[`+items+`]}`))
		require.NoError(t, err)
		res, err := s.RoundTrip(req)
		require.NoError(t, err)
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		return string(body)
	}
	const running = `{"type":"function_call_output","output":"Chunk ID: 1\nWall time: 30 seconds\nProcess running with session ID 42\nOutput:\n"}`
	require.Contains(t, post(running), `\"session_id\":42`)
	require.Contains(t, post(running+`,{"type":"function_call_output","output":"ok"}`), `"text":"step "`)
}
