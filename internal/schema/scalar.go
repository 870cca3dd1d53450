package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"cuelang.org/go/cue"
)

func (d *Document) scalar(s *Shape, n *Node, at Path) *Node {
	if n.Kind == "" {
		d.Fault(at, "has no value: it must be %s", s.Want)
		return nil
	}
	text, ok := s.read(n.Text)
	if value := (&Node{Kind: s.Kind, Text: text}); ok && n.Kind == String && d.allows(s, value) {
		return value
	}
	d.Fault(at, "must be %s%s", s.Want, hint(s, n))
	return nil
}

// read gives the one spelling of what was written, if it is of s's kind at all.
func (s *Shape) read(text string) (string, bool) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case s.Kind == Bool:
		on, ok := ParseBool(word)
		return fmt.Sprint(on), ok
	case s.Kind == Number || s.Kind == Integer:
		if word = strings.TrimPrefix(word, "+"); strings.HasPrefix(word, ".") {
			word = "0" + word
		}
		// JSON's grammar leaves out 010, 0x10 and 1:30, which YAML's versions read differently.
		_, exponent, _ := strings.Cut(word, "e")
		return word, word != "" && len(word) <= 64 && len(exponent) <= 3 && strings.Trim(word, "0123456789+-.e") == "" && json.Valid([]byte(word))
	case s.Enum != nil:
		if i := slices.IndexFunc(s.Enum, func(e string) bool { return strings.EqualFold(e, word) }); i >= 0 {
			return s.Enum[i], true
		}
		return "", false
	case s.durations != nil:
		duration, err := time.ParseDuration(word)
		return word, err == nil && duration >= s.durations[0] && duration <= s.durations[1]
	case s.lower:
		return word, true
	}
	return text, true
}

// ParseBool reads true, yes, on and their opposites, in any letter case.
func ParseBool(s string) (value, ok bool) {
	i := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(strings.TrimSpace(s)))
	return i%2 == 1, i >= 0
}

type scalarKey struct {
	shape *Shape
	text  string
}

func (d *Document) allows(s *Shape, value *Node) bool {
	if s.Name == "" {
		return true
	}
	key := scalarKey{s, value.Text}
	ok, known := d.allowed[key]
	if !known {
		d.unify(s.Name, value, func(v cue.Value) { ok = v.Err() == nil })
		d.allowed[key] = ok
	}
	return ok
}

// hint ends a "must be" sentence with what was found, and the likely cause.
func hint(s *Shape, n *Node) string {
	numeric := s.Kind == Number || s.Kind == Integer
	switch text := n.Text; {
	case n.Kind == List:
		return ", not a list"
	case n.Kind == Map && s.Kind == String:
		return `, not a mapping: put quotes around text that has ": " or braces in it`
	case n.Kind == Map && s.Kind == List:
		return `, not a mapping: start each item with "- "`
	case n.Kind == Map:
		return ", not a mapping"
	case s.private && strings.HasPrefix(text, "$"):
		return ": variables are not expanded, so leave out the $"
	case HoldsSecret(text):
		return ": this looks like a secret, so revoke it if the file was shared"
	case s.Kind == Struct && s.field("name") != nil:
		return `: write "name: " before a name`
	case s.private || len(text) > 60 || s.Kind == Struct || s.Kind == Map || s.Kind == List:
		return ""
	case numeric && strings.Contains(text, "$"):
		return fmt.Sprintf(", not %q: leave out the $", text)
	case numeric && strings.ContainsAny(text, ",_"):
		return fmt.Sprintf(", not %q: use a point for decimals, and no separator for thousands", text)
	case numeric && len(text) > 1 && text[0] == '0' && text[1] != '.':
		return fmt.Sprintf(", not %q: leave out the leading zero", text)
	default:
		return fmt.Sprintf(", not %q", text)
	}
}
