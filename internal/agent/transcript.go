package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

// Bounds on an event, on what the log shows of one, and on an agent's last words.
const (
	maxEvent = 4 << 20
	maxShown = 2 << 10
	// MaxAnswer is the most that is kept of an agent's account of its work.
	MaxAnswer = 8 << 10
)

// Transcript turns an agent's standard output into a log that a person can read.
type Transcript struct {
	kind   domain.AgentKind
	log    io.Writer
	line   []byte
	answer string
}

// NewTranscript writes to log.
func NewTranscript(kind domain.AgentKind, log io.Writer) *Transcript {
	return &Transcript{kind: kind, log: log}
}

func (t *Transcript) Write(p []byte) (int, error) {
	if t.kind == domain.AgentCommand {
		return t.log.Write(p)
	}
	for part := range bytes.Lines(p) {
		t.line = append(t.line, part[:min(len(part), maxEvent-len(t.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			t.flush()
		}
	}
	return len(p), nil
}

// Answer ends the transcript, and returns the agent's final message. A command agent has none.
func (t *Transcript) Answer() string {
	t.flush()
	return inert.Head(strings.TrimSpace(t.answer), MaxAnswer)
}

func (t *Transcript) flush() {
	line := string(t.line)
	t.line = t.line[:0]
	switch event := gjson.Parse(line); {
	case !event.IsObject():
		t.show("", line)
	case t.kind == domain.AgentClaude:
		t.claude(event)
	default:
		t.codex(event)
	}
}

func (t *Transcript) show(prefix, text string) {
	if text = strings.TrimSpace(text); text != "" {
		fmt.Fprintf(t.log, "%s%s\n", prefix, inert.Head(text, maxShown))
	}
}

func (t *Transcript) claude(event gjson.Result) {
	switch event.Get("type").Str {
	case "assistant", "user":
		for _, block := range event.Get("message.content").Array() {
			switch block.Get("type").Str {
			case "text":
				t.show("", block.Get("text").Str)
			case "tool_use":
				t.show("$ ", cmp.Or(block.Get("input.command").Str, block.Get("name").Str+" "+block.Get("input.file_path").Str))
			case "tool_result":
				t.show("", cmp.Or(block.Get("content").Str, block.Get("content.0.text").Str))
			}
		}
	case "system":
		if event.Get("subtype").Str == "api_retry" {
			t.show("retrying a model call: ", event.Get("error").String())
		}
	case "result":
		// A failed model call has the subtype "success", so only is_error tells.
		if event.Get("is_error").Bool() {
			t.show("error: ", cmp.Or(event.Get("result").Str, event.Get("errors").Raw))
		} else {
			t.answer = event.Get("result").Str
		}
	}
}

func (t *Transcript) codex(event gjson.Result) {
	item := event.Get("item")
	switch event.Get("type").Str + " " + item.Get("type").Str {
	case "item.started command_execution":
		t.show("$ ", item.Get("command").Str)
	case "item.completed command_execution":
		t.show("", item.Get("aggregated_output").Str)
	case "item.completed file_change":
		t.show("$ edit ", item.Get("changes.#.path").Raw)
	case "item.completed agent_message":
		t.answer = item.Get("text").Str
		t.show("", t.answer)
	case "item.completed error":
		t.show("warning: ", item.Get("message").Str)
	case "error ", "turn.failed ":
		t.show("error: ", cmp.Or(event.Get("message").Str, event.Get("error.message").Str))
	}
}
