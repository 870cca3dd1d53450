// Package inert keeps other people's text from taking effect in a terminal, a spreadsheet or Markdown.
package inert

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text replaces what a terminal would obey (escapes, other controls, direction overrides)
// with U+FFFD. Line breaks and tabs stay.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// Line is Text on one line.
func Line(s string) string { return Text(strings.Join(strings.Fields(s), " ")) }

// Cell is Line for a spreadsheet, where a leading =, +, - or @ would start a formula.
func Cell(s string) string {
	if s = Line(s); s != "" && strings.ContainsRune("=+-@", rune(s[0])) {
		return "'" + s
	}
	return s
}

const ellipsis = "…"

// Head shortens s to at most limit bytes, keeping its start.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if limit < len(ellipsis) {
		return ""
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Tail shortens s to at most limit bytes, keeping its end.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if limit < len(ellipsis) {
		return ""
	}
	return ellipsis + strings.ToValidUTF8(s[len(s)-limit+len(ellipsis):], "")
}
