package fakemodel

import (
	"fmt"
	"strings"
)

// openAIUsage writes the usage member, in which each detail is a part of its total.
func (c completion) openAIUsage(input, output string) string {
	u := c.usage
	if u == nil {
		return ""
	}
	return fmt.Sprintf(`,"usage":{"%[1]s_tokens":%[3]d,"%[1]s_tokens_details":{"cached_tokens":%[4]d},"%[2]s_tokens":%[5]d,"%[2]s_tokens_details":{"reasoning_tokens":%[6]d},"total_tokens":%[7]d}`,
		input, output, u.Prompt(), u.CacheRead, u.Output, c.thinking, u.Prompt()+u.Output)
}

// responses words c as OpenAI's Responses API does.
func (c completion) responses(stream bool) []string {
	var items []string
	if c.sealed != "" {
		items = append(items, fmt.Sprintf(`{"type":"reasoning","id":"rs_%d","summary":[],"encrypted_content":%q}`, c.id, c.sealed))
	}
	if c.text != "" || c.tool == nil {
		items = append(items, fmt.Sprintf(`{"type":"message","id":"msg_%d","role":"assistant","status":"completed","content":[{"type":"output_text","text":%s,"annotations":[]}]}`, c.id, quote(c.text)))
	}
	if c.tool != nil {
		kind, field := "function_call", "arguments"
		if c.tool.custom {
			kind, field = "custom_tool_call", "input"
		}
		items = append(items, fmt.Sprintf(`{"type":%q,"id":"fc_%d","call_id":"call_%d","status":"completed","name":%q,%q:%s}`, kind, c.id, c.id, c.tool.name, field, quote(c.tool.input)))
	}
	object := func(status, output, rest string) string {
		return fmt.Sprintf(`{"id":"resp_%d","object":"response","model":%s,"status":%q,"output":[%s]%s}`, c.id, quote(c.model), status, output, rest)
	}
	status, rest := "completed", c.openAIUsage("input", "output")
	if c.truncated {
		status, rest = "incomplete", `,"incomplete_details":{"reason":"max_output_tokens"}`+rest
	}
	whole := object(status, strings.Join(items, ","), rest)
	if !stream {
		return []string{whole}
	}
	events := []string{event("response.created", `,"response":%s`, object("in_progress", "", `,"usage":null`))}
	for i, item := range items {
		events = append(events, event("response.output_item.done", `,"output_index":%d,"item":%s`, i, item))
	}
	return append(events, event("response."+status, `,"response":%s`, whole))
}

// chat words c as chat completions do. A stream reports usage only when asked to.
func (c completion) chat(stream, streamUsage bool) []string {
	message, finish := `"role":"assistant","content":`+quote(c.text), "stop"
	if c.tool != nil {
		finish = "tool_calls"
		message += fmt.Sprintf(`,"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":%q,"arguments":%s}}]`, c.id, c.tool.name, quote(c.tool.input))
	}
	if c.truncated {
		finish = "length"
	}
	object := func(kind, choice, usage string) string {
		return fmt.Sprintf(`{"id":"chatcmpl-%d","object":%q,"model":%s,"choices":[%s]%s}`, c.id, kind, quote(c.model), choice, usage)
	}
	usage := c.openAIUsage("prompt", "completion")
	if !stream {
		return []string{object("chat.completion", fmt.Sprintf(`{"index":0,"message":{%s},"finish_reason":%q}`, message, finish), usage)}
	}
	chunk := func(choice, usage string) string {
		return "data: " + object("chat.completion.chunk", choice, usage) + "\n\n"
	}
	events := []string{
		chunk(fmt.Sprintf(`{"index":0,"delta":{%s},"finish_reason":null}`, message), ""),
		chunk(fmt.Sprintf(`{"index":0,"delta":{},"finish_reason":%q}`, finish), ""),
	}
	if streamUsage && usage != "" {
		events = append(events, chunk("", usage))
	}
	return append(events, "data: [DONE]\n\n")
}
