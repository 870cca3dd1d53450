package gateway

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Allowances, in tokens, for what a provider adds to the text that it is sent.
const (
	callTokens  = 512    // a chat template's preamble
	toolTokens  = 1024   // the instructions that come with tools and output formats
	pieceTokens = 16     // the framing of a message or a tool
	imageTokens = 16_384 // Anthropic scales an image down until it costs under 5,000
)

// maxAnchors is how many conversations of one turn are followed.
const maxAnchors = 16

// piece is a message, a tool or a system text.
type piece struct {
	raw     []byte
	hash    uint64
	images  [][]byte
	sealed  int64
	dormant bool
}

func (p piece) tokens() int64 {
	tokens := pieceTokens + jsonTokens(p.raw)
	for _, data := range p.images {
		tokens += imageTokens - jsonTokens(data)
	}
	return tokens
}

// anchor is a prompt that the provider has counted.
type anchor struct {
	settings uint64
	pieces   []uint64
	tokens   int64
}

// history is what a turn's calls have taught us about its prompts.
type history struct {
	anchors []anchor // oldest first
	outputs []int64  // each call's output tokens, or its limit for want of a report
}

func (h *history) opened(limit int64) (index int) {
	h.outputs = append(h.outputs, limit)
	return len(h.outputs) - 1
}

func (h *history) counted(index int, req *request, usage domain.Usage) {
	h.outputs[index] = usage.Output
	next := anchor{settings: maphash.Bytes(seed, req.settings), tokens: usage.Prompt()}
	for _, p := range req.pieces {
		next.pieces = append(next.pieces, p.hash)
	}
	places := placesOf(req)
	h.anchors = slices.DeleteFunc(h.anchors, func(a anchor) bool {
		_, grown := a.find(places, len(req.pieces))
		return grown && a.settings == next.settings
	})
	h.anchors = append(h.anchors[max(0, len(h.anchors)+1-maxAnchors):], next)
}

// bound is the most tokens that the provider can count in req's prompt. A piece costs a token a
// byte, unless it was part of a prompt that the provider counted: then that whole count stands for
// it. Taking pieces away from a prompt adds no tokens, so the count also covers what is left of it.
func (h *history) bound(req *request) int64 {
	overhead := int64(callTokens)
	if slices.ContainsFunc([]string{"tools", "output_config", "output_format", "input", "response_format"}, func(key string) bool { return req.get(key) != nil }) {
		overhead += toolTokens
	}
	weights := make([]int64, len(req.pieces)) // filled as needed: most calls weigh only their newest pieces
	weigh := func(known []bool, grown bool) (tokens int64) {
		var sealed int64
		for i, p := range req.pieces {
			// Providers skip the reasoning of earlier exchanges. Once a message has been taken
			// away, reasoning that the anchor's count skipped may belong to the current one.
			if known != nil && known[i] && !p.dormant && (grown || p.sealed == 0) {
				continue
			}
			if weights[i] == 0 {
				weights[i] = p.tokens()
			}
			tokens, sealed = tokens+weights[i], sealed+p.sealed
		}
		return tokens + h.reasoning(req, sealed)
	}

	settings, places := maphash.Bytes(seed, req.settings), placesOf(req)
	best := int64(-1)
	for _, a := range slices.Backward(h.anchors) {
		if a.settings != settings {
			continue
		}
		known, grown := a.find(places, len(req.pieces))
		if tokens := a.tokens + weigh(known, grown); best < 0 || tokens < best {
			best = tokens
		}
		if grown {
			return overhead + best
		}
	}
	if unaided := jsonTokens(req.settings) + weigh(nil, false); best < 0 || unaided < best {
		best = unaided
	}
	return overhead + best
}

// reasoning bounds what n sealed blocks expand to. Each was part of one reply of this turn.
func (h *history) reasoning(req *request, n int64) int64 {
	var largest, total, repeats int64
	for _, output := range h.outputs {
		largest, total = max(largest, output), total+output
	}
	for _, count := range req.sealed {
		repeats = max(repeats, count)
	}
	return min(n*largest, repeats*total)
}

// placesOf lists where each distinct piece stands.
func placesOf(req *request) map[uint64][]int {
	places := make(map[uint64][]int, len(req.pieces))
	for i, p := range req.pieces {
		places[p.hash] = append(places[p.hash], i)
	}
	return places
}

// find marks a's pieces among n others, in order and once each. grown says that all are there.
func (a anchor) find(places map[uint64][]int, n int) (known []bool, grown bool) {
	known, grown = make([]bool, n), true
	from := 0
	for _, hash := range a.pieces {
		at := places[hash]
		if i, _ := slices.BinarySearch(at, from); i < len(at) {
			known[at[i]], from = true, at[i]+1
		} else {
			grown = false
		}
	}
	return known, grown
}

// TextTokens is the most that text adds to the gateway's bound on a prompt, however it is encoded
// by a JSON writer that escapes no more than encoding/json does.
func TextTokens(text string) int64 { return jsonTokens(quote(text)) }

// jsonTokens bounds the tokens of a JSON text. No token is shorter than a byte, but a provider may
// first put a space after each separator, or normalise a character into several.
func jsonTokens(raw []byte) int64 {
	tokens := len(raw) + bytes.Count(raw, []byte(",")) + bytes.Count(raw, []byte(":"))
	for i := 0; i < len(raw); {
		if i += asciiRun(raw[i:]); i < len(raw) {
			r, size := utf8.DecodeRune(raw[i:])
			tokens, i = tokens+growth(r, size), i+size
		}
	}
	for rest := raw; ; {
		var found bool
		if _, rest, found = bytes.Cut(rest, []byte(`\u`)); !found || len(rest) < 4 {
			return int64(tokens)
		}
		// Half of a surrogate pair is left as it is: twelve bytes cover any character's expansion there.
		if code, err := strconv.ParseUint(string(rest[:4]), 16, 16); err == nil && !utf16.IsSurrogate(rune(code)) {
			tokens += growth(rune(code), len(`\u0000`))
		}
	}
}

// asciiRun is the length of b's ASCII start. It reads by words, since every new prompt passes through it.
func asciiRun(b []byte) int {
	rest := b
	for len(rest) >= 16 && (binary.LittleEndian.Uint64(rest)|binary.LittleEndian.Uint64(rest[8:]))&0x8080808080808080 == 0 {
		rest = rest[16:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(b) - len(rest)
}

// growth is how many bytes a character written in size bytes may gain by normalisation.
func growth(r rune, size int) int {
	var buffer [utf8.UTFMax]byte
	char := utf8.AppendRune(buffer[:0], r)
	return max(0, len(char)-size, len(norm.NFKC.Properties(char).Decomposition())-size)
}
