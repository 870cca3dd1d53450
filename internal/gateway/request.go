package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

const leastThinkingBudget = 1024

// request is a vetted request.
type request struct {
	api     *api
	model   domain.Model
	header  http.Header // what is passed on
	betas   []string
	members []member

	maxTokens int64
	stream    bool
	caching   domain.Caching

	pieces   []piece
	settings []byte
	sealed   map[uint64]int64 // how often each sealed text occurs
}

// member is a key of an object, and its value as written.
type member struct {
	key   string
	value []byte
}

func parseRequest(api *api, model domain.Model, header http.Header, body []byte) (*request, error) {
	req := &request{api: api, model: model, header: passedHeader(model.Provider, header), caching: model.Provider.Caching(), sealed: map[uint64]int64{}}
	if !api.openAI {
		req.betas = passedBetas(header)
	}
	req.settings = fmt.Append(nil, api.path, req.header, req.betas)
	s := scanner{data: body, req: req}
	s.hash.SetSeed(seed)
	var err error
	if req.members, err = s.object(api.fields); err != nil {
		return nil, err
	}
	if s.peek(); s.pos < len(body) {
		return nil, errSyntax
	}

	var asked domain.ModelID
	if json.Unmarshal(req.get("model"), &asked) != nil || asked != model.Model {
		return nil, fmt.Errorf("model: this turn may call %s alone, not %q", model.Model, inert.Head(string(asked), 100))
	}
	if stream := req.get("stream"); stream != nil && json.Unmarshal(stream, &req.stream) != nil {
		return nil, errors.New("stream: write true or false")
	}
	for _, name := range []string{api.limitName, newChatLimit} {
		if value := req.get(name); value != nil {
			limit, err := strconv.ParseInt(string(value), 10, 64)
			if err != nil || limit < 1 {
				return nil, fmt.Errorf("%s: write a whole number from 1 up", name)
			}
			req.maxTokens = min(limit, cmp.Or(req.maxTokens, limit))
		}
	}
	if req.maxTokens = cmp.Or(req.maxTokens, api.defaultLimit); req.maxTokens == 0 && !api.free {
		return nil, fmt.Errorf("%s: required", api.limitName)
	}
	return req, nil
}

// passedHeader keeps the headers that say how a body is to be read. Those that pick an
// account, a project or a tier are dropped with all the others.
func passedHeader(provider domain.Provider, in http.Header) http.Header {
	out := http.Header{}
	if provider == domain.OpenAI {
		const lite = "X-Openai-Internal-Codex-Responses-Lite"
		if in.Get(lite) != "" {
			out.Set(lite, "true")
		}
		return out
	}
	if provider == domain.Anthropic {
		out.Set("Anthropic-Version", cmp.Or(in.Get("Anthropic-Version"), "2023-06-01"))
	}
	return out
}

func (r *request) get(key string) []byte {
	for _, m := range r.members {
		if m.key == key {
			return m.value
		}
	}
	return nil
}

// rewrite is the body for the provider, with its output limited to limit tokens. The prompt is not copied.
func (r *request) rewrite(limitName string, limit int64) net.Buffers {
	members := slices.Clone(r.members)
	drop := func(key string) { members = slices.DeleteFunc(members, func(m member) bool { return m.key == key }) }
	set := func(key string, value []byte) { drop(key); members = append(members, member{key, value}) }

	if !r.api.free {
		drop(r.api.limitName)
		drop(newChatLimit)
		set(limitName, strconv.AppendInt(nil, limit, 10))
	}
	if thinking := r.get("thinking"); !r.api.free && limit < r.maxTokens && gjson.GetBytes(thinking, "budget_tokens").Int() >= limit {
		thinking, _ = sjson.SetBytes(thinking, "budget_tokens", max(leastThinkingBudget, limit*3/4))
		set("thinking", thinking)
	}
	switch {
	case r.api == responsesAPI:
		set("store", []byte("false")) // so that no item's id can stand for stored content
	case r.api == chatAPI && r.stream:
		set("stream_options", []byte(`{"include_usage":true}`))
	case r.model.Provider == domain.Vertex:
		if !r.api.free {
			drop("model")
		}
		set("anthropic_version", []byte(`"vertex-2023-10-16"`))
	}

	parts := make([][]byte, 0, 2*len(members)+1)
	separator := "{"
	for _, m := range members {
		parts, separator = append(parts, []byte(separator+`"`+m.key+`":`), m.value), ","
	}
	return append(parts, []byte("}"))
}

// quote writes a JSON string.
func quote(s string) []byte {
	b, _ := json.Marshal(s)
	return b
}
