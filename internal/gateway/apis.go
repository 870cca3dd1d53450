package gateway

import "github.com/crucible-dev/crucible/internal/domain"

// api is an endpoint, and all that a request to it may contain. What is not listed is refused,
// so a feature that a provider adds tomorrow cannot be billed before someone has priced it.
type api struct {
	path         string
	openAI       bool
	free         bool
	fields       fields
	limitName    string
	defaultLimit int64 // zero when the request must set one
}

const newChatLimit = "max_completion_tokens"

var (
	messagesAPI  = &api{path: "messages", fields: messagesFields(), limitName: "max_tokens"}
	countAPI     = &api{path: "messages/count_tokens", fields: messagesFields(), free: true}
	responsesAPI = &api{path: "responses", openAI: true, fields: responsesFields(), limitName: "max_output_tokens", defaultLimit: lastCeiling}
	chatAPI      = &api{path: "chat/completions", openAI: true, fields: chatFields(), limitName: "max_tokens", defaultLimit: 16_384}

	endpoints = map[string]*api{
		"/v1/messages": messagesAPI, "/v1/messages/count_tokens": countAPI,
		"/v1/responses": responsesAPI, "/responses": responsesAPI,
		"/v1/chat/completions": chatAPI, "/chat/completions": chatAPI,
	}
)

func messagesFields() fields {
	cacheControl := caches(domain.CacheShort, object(fields{"type": oneOf("ephemeral"), "ttl": cacheLife, "scope": scalar}))
	block := fields{
		"type": oneOf("text", "image", "thinking", "redacted_thinking", "tool_use", "tool_result"),
		"text": scalar, "citations": list(oneOf()), "cache_control": cacheControl,
		"source":   object(fields{"type": oneOf("base64"), "media_type": oneOf("image/png", "image/jpeg", "image/gif", "image/webp"), "data": pixels}),
		"thinking": scalar, "signature": sealed, "data": sealed,
		"id": scalar, "name": scalar, "input": anything, "caller": object(fields{"type": oneOf("direct")}),
		"tool_use_id": scalar, "is_error": scalar,
	}
	block["content"] = textOr(list(object(block)))
	outputConfig := object(fields{"effort": scalar, "format": anything, "task_budget": anything})
	return fields{
		"model": scalar, "max_tokens": scalar, "stream": scalar, "metadata": anything,
		"temperature": scalar, "top_p": scalar, "top_k": scalar, "stop_sequences": list(scalar),
		"service_tier": oneOf("auto", "standard_only"), "speed": oneOf("standard"), "inference_geo": oneOf("global"),
		"cache_control": cacheControl,
		"system":        countedText(object(block)),
		"messages":      list(counted(object(fields{"role": scalar, "content": block["content"], "output_config": outputConfig, "clear_at": dormant}))),
		"tools": list(counted(object(fields{
			"type": oneOf("custom"), "name": scalar, "description": scalar, "input_schema": anything, "input_examples": anything,
			"strict": scalar, "eager_input_streaming": scalar, "defer_loading": dormant, "cache_control": cacheControl,
		}))),
		"tool_choice":        setting(anything),
		"thinking":           setting(object(fields{"type": scalar, "budget_tokens": scalar, "display": scalar, "block_binding": anything})),
		"output_config":      setting(outputConfig),
		"output_format":      setting(anything),
		"context_management": setting(object(fields{"edits": list(object(fields{"type": oneOf("clear_thinking_20251015"), "keep": anything}))})),
	}
}

// openAIFields adds what both of OpenAI's APIs take. Neither takes an image: what one costs differs
// thirtyfold between models, and is unknown for a compatible server.
func openAIFields(own fields) fields {
	for _, name := range []string{"model", "stream", "store", "temperature", "top_p", "top_logprobs", "user", "safety_identifier", "prompt_cache_key"} {
		own[name] = scalar
	}
	own["metadata"], own["stream_options"] = anything, anything
	own["service_tier"] = oneOf("auto", "default", "flex")
	own["parallel_tool_calls"] = setting(scalar)
	own["tool_choice"] = setting(textOr(object(fields{"type": oneOf("function", "custom"), "name": scalar, "function": anything, "custom": anything})))
	return own
}

func responsesFields() fields {
	tool := fields{
		"type": oneOf("function", "custom", "namespace", "tool_search"), "execution": oneOf("client"),
		"name": scalar, "description": scalar, "parameters": anything, "output_schema": anything, "format": anything,
		"strict": scalar, "defer_loading": dormant,
	}
	// A search that does not say where it runs is the server's, and has no name either.
	clientTool := object(tool, "name", "execution")
	tool["tools"] = list(clientTool)
	content := textOr(list(object(fields{
		"type": oneOf("input_text", "output_text", "text", "refusal", "summary_text", "reasoning_text", "encrypted_content"),
		"text": scalar, "refusal": scalar, "annotations": anything, "logprobs": anything, "encrypted_content": sealed,
	})))
	item := object(fields{
		"type": oneOf("message", "agent_message", "reasoning", "function_call", "function_call_output", "custom_tool_call",
			"custom_tool_call_output", "tool_search_call", "tool_search_output", "additional_tools"),
		"id": scalar, "role": scalar, "status": scalar, "phase": scalar, "author": scalar, "recipient": scalar,
		"content": content, "summary": content, "encrypted_content": sealed,
		"call_id": scalar, "name": scalar, "namespace": scalar, "arguments": anything, "input": scalar, "output": content,
		"execution": oneOf("client"), "tools": tool["tools"],
	}, "content", "summary", "encrypted_content", "arguments", "input", "output", "tools") // an id alone refers to stored content
	return openAIFields(fields{
		"max_output_tokens": scalar, "include": list(scalar), "client_metadata": anything,
		"background": oneOf("false"), "truncation": oneOf("disabled"),
		"instructions": counted(scalar),
		"input":        countedText(item),
		"tools":        list(counted(clientTool)),
		"reasoning":    setting(object(fields{"effort": scalar, "summary": scalar, "context": scalar})),
		"text":         setting(object(fields{"format": anything, "verbosity": scalar})),
	})
}

func chatFields() fields {
	return openAIFields(fields{
		"max_tokens": scalar, newChatLimit: scalar, "n": oneOf("1"), "seed": scalar, "stop": anything,
		"frequency_penalty": scalar, "presence_penalty": scalar, "logprobs": scalar,
		"messages": list(counted(object(fields{
			"role": scalar, "name": scalar, "refusal": scalar, "annotations": anything, "tool_call_id": scalar,
			"reasoning": dormant, "reasoning_content": dormant, "function_call": anything,
			"content":    textOr(list(object(fields{"type": oneOf("text", "refusal"), "text": scalar, "refusal": scalar}))),
			"tool_calls": list(object(fields{"type": oneOf("function"), "id": scalar, "index": scalar, "function": anything})),
		}))),
		"tools":            list(counted(object(fields{"type": oneOf("function"), "function": anything}))),
		"response_format":  setting(anything),
		"reasoning_effort": setting(scalar),
		"verbosity":        setting(scalar),
	})
}
