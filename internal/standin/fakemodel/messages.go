package fakemodel

import (
	"fmt"
	"strings"
)

// block is a content block whole, and as a stream starts and fills it.
type block struct{ whole, start, delta string }

func (c completion) blocks() (blocks []block) {
	if c.sealed != "" {
		const format = `{"type":"thinking","thinking":"","signature":%q}`
		blocks = append(blocks, block{fmt.Sprintf(format, c.sealed), fmt.Sprintf(format, ""), fmt.Sprintf(`{"type":"signature_delta","signature":%q}`, c.sealed)})
	}
	if c.text != "" || c.tool == nil {
		const format = `{"type":%q,"text":%s}`
		blocks = append(blocks, block{fmt.Sprintf(format, "text", quote(c.text)), fmt.Sprintf(format, "text", `""`), fmt.Sprintf(format, "text_delta", quote(c.text))})
	}
	if c.tool != nil {
		const format = `{"type":"tool_use","id":"toolu_%d","name":%q,"input":%s}`
		blocks = append(blocks, block{
			fmt.Sprintf(format, c.id, c.tool.name, c.tool.input), fmt.Sprintf(format, c.id, c.tool.name, "{}"),
			fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quote(c.tool.input)),
		})
	}
	return blocks
}

// messages words c as Anthropic's Messages API does.
func (c completion) messages(stream bool) []string {
	stop := `"end_turn"`
	if c.truncated {
		stop = `"max_tokens"`
	} else if c.tool != nil {
		stop = `"tool_use"`
	}
	var usage, firstUsage, lastUsage string
	if u := c.usage; u != nil {
		input := fmt.Sprintf(`"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d`, u.Input, u.CacheRead, u.CacheWrite+u.CacheWrite1h)
		split := fmt.Sprintf(`,"cache_creation":{"ephemeral_5m_input_tokens":%d,"ephemeral_1h_input_tokens":%d}`, u.CacheWrite, u.CacheWrite1h)
		const format = `,"usage":{%s,"output_tokens":%d}`
		usage, firstUsage, lastUsage = fmt.Sprintf(format, input+split, u.Output), fmt.Sprintf(format, input+split, 1), fmt.Sprintf(format, input, u.Output)
	}
	message := func(content, stop, usage string) string {
		return fmt.Sprintf(`{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,"stop_sequence":null%s}`,
			c.id, quote(c.model), content, stop, usage)
	}

	var whole []string
	events := []string{event("message_start", `,"message":%s`, message("", "null", firstUsage)), event("ping", "")}
	for i, b := range c.blocks() {
		whole = append(whole, b.whole)
		events = append(events,
			event("content_block_start", `,"index":%d,"content_block":%s`, i, b.start),
			event("content_block_delta", `,"index":%d,"delta":%s`, i, b.delta),
			event("content_block_stop", `,"index":%d`, i))
	}
	if !stream {
		return []string{message(strings.Join(whole, ","), stop, usage)}
	}
	return append(events, event("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null}%s`, stop, lastUsage), event("message_stop", ""))
}
