package gateway

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

// maxPieces is the providers' own limit on the messages of a request.
const maxPieces = 100_000

// object allows the given fields. If needs are named, one of them must be present.
func object(allowed fields, needs ...string) rule {
	return func(s *scanner) error {
		members, err := s.object(allowed)
		if err == nil && len(needs) > 0 && !slices.ContainsFunc(members, func(m member) bool { return slices.Contains(needs, m.key) }) {
			return fmt.Errorf("needs one of %q", needs)
		}
		return err
	}
}

func list(element rule) rule {
	return func(s *scanner) error {
		return s.sequence('[', ']', func() error { return element(s) })
	}
}

// textOr allows a string too.
func textOr(r rule) rule {
	return func(s *scanner) error {
		if s.peek() == '"' {
			return anything(s)
		}
		return r(s)
	}
}

// scalar allows no object or list, in which a reference to other content could hide.
func scalar(s *scanner) error {
	if c := s.peek(); c == '{' || c == '[' {
		return errors.New("expected a string, number or boolean")
	}
	return anything(s)
}

// oneOf allows the given strings, numbers and booleans, as they are usually written.
func oneOf(values ...string) rule {
	return func(s *scanner) error {
		token, err := s.read(scalar)
		if err != nil {
			return err
		}
		if token[0] == '"' {
			token = token[1 : len(token)-1]
		}
		if !slices.Contains(values, string(token)) {
			return fmt.Errorf("%q is %w", inert.Head(string(token), 60), errUnpriced)
		}
		return nil
	}
}

// counted marks a value that the provider renders into the prompt: a message, a tool, a system text.
func counted(r rule) rule {
	return func(s *scanner) (err error) {
		if len(s.req.pieces) == maxPieces {
			return fmt.Errorf("more than %d messages and tools", maxPieces)
		}
		s.piece = piece{}
		s.hash.Reset()
		s.piece.raw, err = s.read(r)
		s.piece.hash = s.hash.Sum64()
		s.req.pieces = append(s.req.pieces, s.piece)
		return err
	}
}

// countedText marks a string, or each element of a list.
func countedText(element rule) rule {
	whole, each := counted(scalar), list(counted(element))
	return func(s *scanner) error {
		if s.peek() == '"' {
			return whole(s)
		}
		return each(s)
	}
}

// setting marks a value that is in the prompt, or changes how the rest of it is rendered.
func setting(r rule) rule {
	return func(s *scanner) error {
		raw, err := s.read(r)
		s.req.settings = append(append(s.req.settings, raw...), ',')
		return err
	}
}

// sealed marks reasoning in a form that the provider expands, so that its length says little.
func sealed(s *scanner) error {
	raw, err := s.read(scalar)
	s.piece.sealed++
	s.req.sealed[maphash.Bytes(seed, raw)]++
	return err
}

// dormant marks a piece that a provider may leave out of one call's count, and put in the next one's.
func dormant(s *scanner) error {
	s.piece.dormant = true
	return scalar(s)
}

// pixels marks an inline image, which costs by its area and not by its bytes.
func pixels(s *scanner) error {
	raw, err := s.read(scalar)
	s.piece.images = append(s.piece.images, raw)
	return err
}

func caches(kind domain.Caching, r rule) rule {
	return func(s *scanner) error {
		s.req.caching = max(s.req.caching, kind)
		return r(s)
	}
}

func cacheLife(s *scanner) error {
	raw, err := s.read(oneOf("5m", "1h"))
	if string(raw) == `"1h"` {
		s.req.caching = domain.CacheHour
	}
	return err
}
