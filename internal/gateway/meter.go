package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
)

var errCut = errors.New("the reply broke off")

// meter reads a reply for its usage. It trusts only a report that is whole, well formed and
// final: any doubt books the call at its hold.
type meter struct {
	req *request

	done     bool // the reply has said its last word
	finished bool // a chat completion has given its reason to stop
	final    bool // the output count is the last one
	garbled  bool
	fault    *fault

	input, output, read, written, writtenShort, writtenHour int64
}

func newMeter(req *request) *meter { return &meter{req: req} }

// usage is nil unless the provider gave a full report.
func (m *meter) usage() *domain.Usage {
	u := domain.Usage{Input: m.input, Output: m.output, CacheRead: m.read, CacheWrite: m.writtenShort, CacheWrite1h: m.writtenHour}
	if unsplit := max(0, m.written-m.writtenShort-m.writtenHour); m.req.caching == domain.CacheHour {
		u.CacheWrite1h += unsplit
	} else {
		u.CacheWrite += unsplit
	}
	if m.req.api.openAI { // there the details are parts of the total
		u.Input -= u.CacheRead + u.CacheWrite
	}
	if !m.done || !m.final || m.garbled || u.Input < 0 || u.Prompt() == 0 {
		return nil
	}
	return &u
}

// whole reads a reply that is not a stream.
func (m *meter) whole(body []byte) {
	m.done = true
	if !gjson.ValidBytes(body) {
		m.fault = &fault{status: http.StatusOK, message: "the reply is not JSON (check base_url in the profile)"}
		return
	}
	m.final = m.count(gjson.GetBytes(body, "usage"))
	if gjson.GetBytes(body, "error").Type != gjson.Null {
		m.failed(body)
	}
}

// follow reads server-sent events, and passes each to relay once it has been metered.
func (m *meter) follow(stream io.Reader, relay func(event []byte)) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxBody)
	var event, data []byte
	dispatch := func() {
		m.event(bytes.TrimSpace(data))
		relay(event)
		event, data = event[:0], data[:0]
	}
	for lines.Scan() && len(event) < maxBody {
		line := lines.Bytes()
		event = append(append(event, line...), '\n')
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(append(data, rest...), '\n')
		} else if len(line) == 0 {
			dispatch()
		}
	}
	if lines.Err() == nil && len(event) < maxBody {
		if len(event) > 0 {
			dispatch()
		}
		m.done = m.done || m.finished // not every chat server sends [DONE]
	}
	if !m.done {
		return errors.Join(errCut, lines.Err())
	}
	return nil
}

func (m *meter) event(data []byte) {
	switch {
	case m.done || len(data) == 0:
		return
	case string(data) == "[DONE]":
		m.done = true
		return
	case !gjson.ValidBytes(data):
		m.garbled = true
		return
	}
	e := gjson.ParseBytes(data)
	switch e.Get("type").Str {
	case "message_start":
		m.count(e.Get("message.usage"))
	case "message_delta":
		m.final = m.count(e.Get("usage"))
	case "message_stop":
		m.done = true
	case "response.completed", "response.incomplete":
		m.done, m.final = true, m.count(e.Get("response.usage"))
	case "response.failed":
		m.final = m.count(e.Get("response.usage"))
		m.failed(data)
	case "error":
		m.final = false
		m.failed(data)
	case "": // a chunk of a chat completion; some servers put a running count in each
		m.finished = m.finished || e.Get("choices.0.finish_reason").Str != ""
		if e.Get("error").Type != gjson.Null {
			m.final = false
			m.failed(data)
		} else if m.count(e.Get("usage")) {
			m.final = m.finished || !e.Get("choices.0").Exists()
		}
	}
}

func (m *meter) failed(body []byte) {
	fault := readFault(http.StatusOK, body)
	m.done, m.fault = true, &fault
}

// count takes in a usage object, and reports whether it has an output count. Counts are
// cumulative, so a later report can only raise one.
func (m *meter) count(usage gjson.Result) bool {
	take := func(into *int64, path string) bool {
		value := usage.Get(path)
		if value.Type == gjson.Null {
			return false
		}
		n, err := strconv.ParseUint(value.Raw, 10, 32)
		m.garbled = m.garbled || err != nil
		*into = max(*into, int64(n))
		return true
	}
	if !usage.IsObject() {
		return false
	}
	if !m.req.api.openAI {
		take(&m.input, "input_tokens")
		take(&m.read, "cache_read_input_tokens")
		take(&m.written, "cache_creation_input_tokens")
		take(&m.writtenShort, "cache_creation.ephemeral_5m_input_tokens")
		take(&m.writtenHour, "cache_creation.ephemeral_1h_input_tokens")
		return take(&m.output, "output_tokens")
	}
	input, output := "input_tokens", "output_tokens"
	if m.req.api == chatAPI {
		input, output = "prompt_tokens", "completion_tokens"
	}
	var total int64
	take(&m.input, input)
	take(&m.read, input+"_details.cached_tokens")
	take(&m.written, input+"_details.cache_write_tokens")
	take(&total, "total_tokens")
	m.output = max(m.output, total-m.input) // some servers count reasoning in the total alone
	return take(&m.output, output)
}
