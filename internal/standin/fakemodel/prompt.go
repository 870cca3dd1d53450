package fakemodel

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// What a provider adds to the text that it is sent.
const (
	toolPreambleTokens = 346
	blockTokens        = 4
	imageTokens        = 1600
)

// sealFormat is reasoning as a client sees it: far shorter than the tokens that it stands for.
const sealFormat = "sealed-%d-%d"

var cacheSeed = maphash.MakeSeed()

// prompt is a request as the provider counts it.
type prompt struct {
	tokens      int64
	prefixes    []prefix
	streamUsage bool
	running     string // the session of a command that Codex has not seen finish
	hash        maphash.Hash
}

// prefix is the prompt up to the end of a block.
type prefix struct {
	hash       uint64
	tokens     int64
	breakpoint bool
	hour       bool
}

// readPrompt counts a body, and fills in the script's view of it.
func readPrompt(req *Request, body gjson.Result) prompt {
	top := body.Map()
	req.MaxTokens = cmp.Or(top["max_tokens"].Int(), top["max_output_tokens"].Int(), top["max_completion_tokens"].Int())
	p := prompt{streamUsage: top["stream_options"].Get("include_usage").Bool()}
	p.hash.SetSeed(cacheSeed)
	p.hash.WriteString(string(req.Model))

	if p.addTools(req, top["tools"]); len(req.Tools) > 0 {
		p.tokens += toolPreambleTokens
	}
	req.System = p.addContent(req, top["system"]) + p.addContent(req, top["instructions"])
	for _, item := range append(top["messages"].Array(), top["input"].Array()...) {
		if item.Type == gjson.String {
			req.User += p.addContent(req, item)
			continue
		}
		fields := item.Map()
		p.addTools(req, fields["tools"])
		switch text := p.addContent(req, fields["content"]); fields["role"].Str {
		case "system", "developer":
			req.System += text
		case "user":
			req.User += text
		case "tool":
			p.addResult(req, text)
		}
		if output, ok := fields["output"]; ok {
			p.addResult(req, p.addContent(req, output))
		}
		if call := fields["arguments"].String() + fields["input"].Str + fields["tool_calls"].Raw + fields["encrypted_content"].Str; call != "" {
			p.add(call, gjson.Result{})
		}
	}
	if control, ok := top["cache_control"]; ok {
		p.add("", control)
	}
	req.System, req.User = strings.TrimSuffix(req.System, "\n"), strings.TrimSuffix(req.User, "\n")
	return p
}

func (p *prompt) addTools(req *Request, tools gjson.Result) {
	for _, tool := range tools.Array() {
		if members := tool.Get("tools"); members.Exists() {
			p.addTools(req, members)
			continue
		}
		req.Tools = append(req.Tools, cmp.Or(tool.Get("name").Str, tool.Get("function.name").Str, tool.Get("type").Str))
		p.add(tool.Get("[name,description,input_schema,parameters,function,format]").Raw, tool.Get("cache_control"))
	}
}

// addContent counts a string or a list of blocks, and returns its text, a line to a block.
func (p *prompt) addContent(req *Request, content gjson.Result) string {
	var text strings.Builder
	for _, block := range content.Array() {
		fields := map[string]gjson.Result{"text": block}
		if block.IsObject() {
			fields = block.Map()
		}
		switch fields["type"].Str {
		case "tool_result":
			p.addResult(req, p.addContent(req, fields["content"]))
		case "image":
			p.tokens += imageTokens
		}
		if line := fields["text"].Str; line != "" {
			text.WriteString(line + "\n")
		}
		p.add(fields["text"].Str+fields["input"].Raw+fields["signature"].Str, fields["cache_control"])
	}
	return text.String()
}

// addResult notes a tool's output. Codex reports a slow command in parts, which a script sees as one.
func (p *prompt) addResult(req *Request, text string) {
	text = strings.TrimSuffix(text, "\n")
	if p.running != "" {
		req.Results[len(req.Results)-1] += text
	} else {
		req.Results = append(req.Results, text)
	}
	if p.running = ""; req.API == Responses {
		p.running = runningSession(text)
	}
}

func (p *prompt) add(text string, control gjson.Result) {
	var reasoning, call int64
	if strings.HasPrefix(text, "sealed-") {
		_, _ = fmt.Sscanf(text, sealFormat, &reasoning, &call)
	}
	p.tokens += blockTokens + cmp.Or(reasoning, countTokens(text))
	p.hash.WriteString(text)
	p.prefixes = append(p.prefixes, prefix{p.hash.Sum64(), p.tokens, control.IsObject(), control.Get("ttl").Str == "1h"})
}

// countTokens imitates a tokenizer: prose comes to about four bytes a token, and noise to one.
func countTokens(text string) (tokens int64) {
	letters := 0
	for _, r := range text {
		switch {
		case r >= utf8.RuneSelf:
			tokens, letters = tokens+int64(utf8.RuneLen(r)-1), 0
		case unicode.IsLetter(r):
			if letters%5 == 0 {
				tokens++
			}
			letters++
		case r == ' ' && letters > 0:
			letters = 0
		default:
			tokens, letters = tokens+1, 0
		}
	}
	return tokens
}
