package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/inert"
)

const maxDepth = 128

// seed is unknown to agents, so they cannot make two texts hash alike.
var seed = maphash.MakeSeed()

var errSyntax = errors.New("this is not valid JSON")

// scanner walks a request once, by rules that say what may stand where, and builds no tree.
// It finds where a string ends without decoding it: a provider that dislikes the inside refuses it unbilled.
type scanner struct {
	data  []byte
	pos   int
	depth int

	req   *request
	hash  maphash.Hash // of the current piece
	muted bool         // what is read is left out of the hash
	piece piece
}

// rule reads one value, which is not null.
type rule func(*scanner) error

// fields lists the keys that an object may have. Any other spelling of one is not on the list,
// and none may come twice, so the provider cannot read a value other than the one we read.
type fields map[string]rule

// fieldError locates a refusal.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return inert.Head(e.path, 200) + ": " + e.err.Error() }

func within(key string, err error) error {
	if inner := new(fieldError); errors.As(err, &inner) {
		return &fieldError{key + "." + inner.path, inner.err}
	}
	return &fieldError{key, err}
}

func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) note(token []byte) {
	if !s.muted {
		_, _ = s.hash.Write(token)
		_ = s.hash.WriteByte(0)
	}
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

// scalar reads a string, number, boolean or null, as written.
func (s *scanner) scalar() ([]byte, error) {
	quoted, start := s.peek() == '"', s.pos
	if quoted {
		for escaped := true; escaped; {
			next := bytes.IndexByte(s.data[s.pos+1:], '"')
			if next < 0 {
				return nil, errSyntax
			}
			s.pos, escaped = s.pos+1+next, false
			for i := s.pos - 1; s.data[i] == '\\'; i-- {
				escaped = !escaped
			}
		}
		s.pos++
		return s.data[start:s.pos], nil
	}
	for s.pos < len(s.data) && strings.IndexByte(",]} \t\r\n\"[{", s.data[s.pos]) < 0 {
		s.pos++
	}
	if !json.Valid(s.data[start:s.pos]) {
		return nil, errSyntax
	}
	return s.data[start:s.pos], nil
}

// sequence reads what stands between two brackets.
func (s *scanner) sequence(opening, closing byte, element func() error) error {
	if !s.take(opening) {
		return fmt.Errorf("expected %c", opening)
	}
	if s.depth++; s.depth > maxDepth {
		return fmt.Errorf("JSON nested deeper than %d", maxDepth)
	}
	s.note([]byte{opening})
	for first := true; !s.take(closing); first = false {
		if !first && !s.take(',') {
			return errSyntax
		}
		if err := element(); err != nil {
			return err
		}
	}
	s.note([]byte{closing})
	s.depth--
	return nil
}

func (s *scanner) members(member func(key []byte) error) error {
	return s.sequence('{', '}', func() error {
		key, err := s.scalar()
		if err != nil || key[0] != '"' || !s.take(':') {
			return errSyntax
		}
		return member(key)
	})
}

// read applies a rule, and returns the value as written. Null is allowed anywhere.
func (s *scanner) read(r rule) ([]byte, error) {
	if s.peek() == 'n' {
		r = anything
	}
	start := s.pos
	err := r(s)
	return s.data[start:s.pos], err
}

// anything is for values that the provider treats as data.
func anything(s *scanner) error {
	switch s.peek() {
	case '{':
		return s.members(func(key []byte) error { s.note(key); return anything(s) })
	case '[':
		return s.sequence('[', ']', func() error { return anything(s) })
	default:
		token, err := s.scalar()
		s.note(token)
		return err
	}
}

var errUnpriced = errors.New("not accepted, since its cost cannot be known beforehand")

// object reads an object with the given fields, and returns its members that are not null.
func (s *scanner) object(allowed fields) (members []member, _ error) {
	err := s.members(func(quoted []byte) error {
		key := string(quoted[1 : len(quoted)-1])
		r := allowed[key]
		if slices.ContainsFunc(members, func(m member) bool { return m.key == key }) {
			return within(key, errors.New("given twice"))
		}
		if r == nil && s.peek() == 'n' {
			return anything(s) // SDKs send a reply's empty fields back, and null asks for nothing
		}
		if r == nil {
			return within(inert.Line(key), errUnpriced)
		}
		// A cache marker moves along a conversation from call to call, and changes no count.
		muted := s.muted
		s.muted = muted || key == "cache_control"
		s.note(quoted)
		value, err := s.read(r)
		if err != nil {
			return within(key, err)
		}
		s.muted, members = muted, append(members, member{key, value})
		return nil
	})
	return slices.DeleteFunc(members, func(m member) bool { return string(m.value) == "null" }), err
}
