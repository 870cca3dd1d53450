package gateway

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"github.com/crucible-dev/crucible/internal/domain"
)

var streams = []struct {
	api    *api
	events []string
	want   domain.Usage
}{
	{messagesAPI, []string{
		`{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_1h_input_tokens":10},"output_tokens":1}}}`,
		`{"type":"content_block_delta","delta":{"text":"\n\ndata: {\"type\":\"message_stop\"}"}}`,
		`{"type":"message_delta","usage":{"input_tokens":null,"cache_read_input_tokens":7,` + "\ndata:" + `"output_tokens":90}}`,
		`{"type":"message_stop"}`,
	}, domain.Usage{Input: 5, Output: 90, CacheRead: 7, CacheWrite: 20, CacheWrite1h: 10}},
	{responsesAPI, []string{
		`{"type":"response.created","response":{"usage":null}}`,
		`{"type":"response.incomplete","response":{"usage":{"input_tokens":50,"input_tokens_details":{"cached_tokens":20,"cache_write_tokens":10},"output_tokens":9}}}`,
	}, domain.Usage{Input: 20, Output: 9, CacheRead: 20, CacheWrite: 10}},
	{chatAPI, []string{
		`{"choices":[{"finish_reason":null}],"usage":{"prompt_tokens":50,"completion_tokens":1}}`,
		`{"choices":[{"finish_reason":"stop"}],"usage":null}`,
		`{"choices":[],"usage":{"prompt_tokens":50,"completion_tokens":9,"total_tokens":159}}`,
	}, domain.Usage{Input: 50, Output: 109}},
}

func sse(events []string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func TestStreamCutAnywhereNeverReportsLess(t *testing.T) {
	for _, s := range streams {
		whole := sse(s.events)
		for n := range len(whole) + 1 {
			m := newMeter(&request{api: s.api})
			_ = m.follow(strings.NewReader(whole[:n]), func([]byte) {})
			if usage := m.usage(); usage != nil || n == len(whole) {
				require.Equal(t, &s.want, usage, whole[:n])
			}
		}
	}
}

func TestMalformedUsageIsNoReport(t *testing.T) {
	for _, usage := range []string{
		`{}`, `{"prompt_tokens":5}`, `{"completion_tokens":5}`, `{"prompt_tokens":0,"completion_tokens":0}`,
		`{"prompt_tokens":5,"completion_tokens":-1}`, `{"prompt_tokens":5,"completion_tokens":"9"}`, `{"prompt_tokens":5,"completion_tokens":1e99}`,
		`{"prompt_tokens":5,"completion_tokens":9,"prompt_tokens_details":{"cached_tokens":6}}`,
	} {
		m := newMeter(&request{api: chatAPI})
		m.whole([]byte(`{"usage":` + usage + `}`))
		require.Nil(t, m.usage(), usage)
	}
}

func FuzzMeter(f *testing.F) {
	for i, s := range streams {
		f.Add(uint8(i), sse(s.events))
	}
	f.Fuzz(func(t *testing.T, which uint8, stream string) {
		req := &request{api: streams[int(which)%len(streams)].api}
		var relayed bytes.Buffer
		m, slow := newMeter(req), newMeter(req)
		err := m.follow(strings.NewReader(stream), func(event []byte) { relayed.Write(event) })
		_ = slow.follow(iotest.OneByteReader(strings.NewReader(stream)), func([]byte) {})

		require.Equal(t, m.usage(), slow.usage())
		bare := func(s string) string { return strings.TrimRight(strings.ReplaceAll(s, "\r", ""), "\n") }
		require.Equal(t, bare(stream), bare(relayed.String()))
		if u := m.usage(); u != nil {
			require.NoError(t, err)
			require.GreaterOrEqual(t, min(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.CacheWrite1h), int64(0))
		}
	})
}

// Whatever is let through, another JSON reader finds our model and our limit in it.
func FuzzRequest(f *testing.F) {
	f.Add(`{"model":"m","max_tokens":9,"metadata":{"a":["\\",1.5,null]},"messages":[{"role":"user","content":[{"type":"text","text":"\"}"}]}]}`)
	f.Add(`{"model":"m","max_tokens":9000,"thinking":{"budget_tokens":8000},"stream":true,"system":"\",\"max_tokens\":1"}`)
	f.Fuzz(func(t *testing.T, body string) {
		req, err := parseRequest(messagesAPI, domain.Model{Provider: domain.Anthropic, Model: "m"}, nil, []byte(body))
		if err != nil {
			return
		}
		require.Positive(t, new(history).bound(req))
		if !json.Valid([]byte(body)) {
			return // only inside a string, which the provider refuses
		}
		var got struct {
			Model     string
			MaxTokens int64 `json:"max_tokens"`
			Stream    bool
		}
		require.NoError(t, json.Unmarshal(bytes.Join(req.rewrite("max_tokens", 7), nil), &got))
		require.Equal(t, []any{"m", int64(7), req.stream}, []any{got.Model, got.MaxTokens, got.Stream})
	})
}

func TestBoundCoversNormalisation(t *testing.T) {
	for _, raw := range []string{`"ﷺ"`, `"a run of plain text ﷺ and another one"`, `"\ufdfa"`, `"\uFDFA㌀"`, `"\ud834\udd60"`, "\"\xff\""} {
		var text string
		require.NoError(t, json.Unmarshal([]byte(raw), &text))
		require.GreaterOrEqual(t, jsonTokens([]byte(raw)), int64(len(norm.NFKC.String(text))), raw)
	}
}
