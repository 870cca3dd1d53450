package fakemodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
)

var (
	vertexPath = regexp.MustCompile(`^/v1/projects/[^/]+/locations/([^/]+)/publishers/anthropic/models/([^/:]+):(rawPredict|streamRawPredict)$`)
	directAPIs = map[string]API{"/v1/messages": Messages, "/v1/messages/count_tokens": Messages, "/v1/responses": Responses, "/v1/chat/completions": Chat}
)

// completion is a reply, billed and ready to be put in an API's words.
type completion struct {
	id        int
	model     domain.ModelID
	text      string
	tool      *toolCall
	sealed    string // the reasoning, if any
	thinking  int64
	truncated bool
	usage     *domain.Usage
}

func (s *Server) answer(r *http.Request) response {
	req := Request{API: directAPIs[r.URL.Path], Path: r.URL.Path, Header: r.Header.Clone(), Gone: r.Context().Done()}
	if r.Body != nil {
		defer r.Body.Close()
		req.Body, _ = io.ReadAll(r.Body) // a short body is refused below, as bad JSON
	}
	vertex := vertexPath.FindStringSubmatch(req.Path)
	switch {
	case req.Path == tokenPath:
		return mintToken(req.Body)
	case r.Method != http.MethodPost || req.API == "" && vertex == nil:
		return failure(req, Reply{Status: http.StatusNotFound, Text: "no such endpoint"})
	}

	body := gjson.ParseBytes(req.Body)
	req.Model, req.Stream = domain.ModelID(body.Get("model").Str), body.Get("stream").Bool()
	if vertex != nil {
		req.API, req.Vertex, req.Model = Messages, true, domain.ModelID(vertex[2])
	}
	p := readPrompt(&req, body)
	counting := strings.HasSuffix(req.Path, "/count_tokens") || req.Model == "count-tokens"

	reply, refused := s.vet(req, body, counting)
	switch {
	case refused:
	case counting:
		return plain(fmt.Sprintf(`{"input_tokens":%d}`, p.tokens))
	case p.running == "":
		reply = s.opts.Script(req)
	}
	res := s.complete(req, p, reply, vertex != nil && vertex[1] != "global")
	if reply.Delay > 0 {
		select {
		case <-time.After(reply.Delay):
		case <-req.Gone:
		}
	}
	return res
}

// vet refuses what a provider would.
func (s *Server) vet(req Request, body gjson.Result, counting bool) (_ Reply, refused bool) {
	got, want := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), s.opts.Key.Reveal()
	if req.Vertex {
		want = GoogleToken
	} else if req.API == Messages {
		got = cmp.Or(req.Header.Get("X-Api-Key"), got)
	}
	var fault string
	switch {
	case want != "" && got != want:
		return Reply{Status: http.StatusUnauthorized, Text: "Incorrect API key provided: " + got}, true
	case !gjson.Valid(body.Raw):
		fault = "the body is not JSON"
	case req.Vertex && body.Get("anthropic_version").Str != "vertex-2023-10-16":
		fault = "anthropic_version: must be vertex-2023-10-16"
	case req.Vertex && body.Get("model").Exists() != counting:
		fault = "model: belongs in the path, unless tokens are counted"
	case req.Vertex && req.Stream != strings.HasSuffix(req.Path, ":streamRawPredict"):
		fault = "stream: does not match the method"
	case req.API == Messages && !req.Vertex && req.Header.Get("Anthropic-Version") == "":
		fault = "anthropic-version: header is required"
	case req.API == Chat && !body.Get("messages").Exists():
		fault = "Missing required parameter: 'messages'."
	case req.API == Messages && !counting && req.MaxTokens < 1:
		fault = "max_tokens: Field required"
	case req.API == Messages && !counting && body.Get("thinking.budget_tokens").Int() >= req.MaxTokens:
		fault = "`max_tokens` must be greater than `thinking.budget_tokens`"
	default:
		return Reply{}, false
	}
	return Reply{Status: http.StatusBadRequest, Text: fault}, true
}

func (s *Server) complete(req Request, p prompt, reply Reply, regional bool) response {
	c := completion{model: req.Model, text: reply.Text, thinking: reply.Thinking}
	if p.running != "" {
		c.tool = awaitCommand(p.running)
	} else if reply.Shell != "" {
		if c.tool = shellCall(req.Tools, reply.Shell); c.tool == nil {
			reply = Reply{Status: http.StatusBadRequest, Text: fmt.Sprintf("the script runs a command, but none of %q is a shell tool", req.Tools)}
		}
	}
	if reply.Status >= http.StatusMultipleChoices {
		s.record(Call{Request: req, Status: reply.Status})
		return failure(req, reply)
	}

	usage := s.promptUsage(req.API, p)
	usage.Output = cmp.Or(reply.OutputTokens, 1+countTokens(reply.Text+reply.Shell)) + reply.Thinking
	if req.MaxTokens > 0 && usage.Output > req.MaxTokens {
		usage.Output, c.thinking, c.truncated = req.MaxTokens, min(c.thinking, req.MaxTokens), true
	}
	c.id = s.record(Call{Request: req, Status: http.StatusOK, Usage: usage, Cost: s.charge(req.Model, usage, regional)})
	if c.thinking > 0 {
		c.sealed = fmt.Sprintf(sealFormat, c.thinking, c.id)
	}
	if !reply.NoUsage {
		c.usage = &usage
	}

	res := response{status: http.StatusOK, stream: req.Stream, Reply: reply}
	switch req.API {
	case Messages:
		res.chunks = c.messages(req.Stream)
	case Responses:
		res.chunks = c.responses(req.Stream)
	case Chat:
		res.chunks = c.chat(req.Stream, p.streamUsage)
	}
	return res
}

var errorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
	404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error",
}

func failure(req Request, reply Reply) response {
	kind := cmp.Or(errorTypes[reply.Status], "api_error")
	format := `{"error":{"type":%s,"message":%s}}`
	if req.API == Messages {
		format = `{"type":"error","error":{"type":%s,"message":%s}}`
	}
	body := cmp.Or(reply.ErrorBody, fmt.Sprintf(format, quote(kind), quote(cmp.Or(reply.Text, kind))))
	return response{status: reply.Status, chunks: []string{body}, Reply: reply}
}

func plain(body string) response { return response{status: http.StatusOK, chunks: []string{body}} }

// quote writes a JSON string.
func quote[S ~string](s S) string {
	b, _ := json.Marshal(s)
	return string(b)
}

// event writes a server-sent event whose data names its type too.
func event(kind, members string, args ...any) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(members, args...))
}
