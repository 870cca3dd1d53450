package fakemodel

import (
	"cmp"
	"math"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Rates are dollars per million tokens. An omitted cache rate is the input rate.
// They share no code or table with domain.Price, so that each checks the other.
type Rates struct{ Input, Output, CacheWrite, CacheWrite1h, CacheRead float64 }

const (
	usualModel     = "claude-sonnet-5-5"
	leastCacheable = 512
)

var (
	priceList = map[domain.ModelID]Rates{
		"claude-haiku-5-5":          {0.10, 0.50, 0.125, 0.20, 0.01},
		"claude-sonnet-5-5":         {2, 10, 2.50, 4, 0.10},
		"claude-opus-5-5":           {4, 20, 5, 8, 0.20},
		"claude-fable-5-2":          {8, 40, 10, 16, 0.20},
		"claude-sonnet-5":           {2, 10, 2.50, 4, 0.20},
		"claude-opus-5":             {5, 25, 6.25, 10, 0.50},
		"claude-sonnet-4-6":         {3, 15, 3.75, 6, 0.30},
		"claude-haiku-4-5-20251001": {1, 5, 1.25, 2, 0.10},
		"claude-haiku-4-5@20251001": {1, 5, 1.25, 2, 0.10},
	}
	longHaiku = Rates{0.50, 2.50, 0.625, 1, 0.05}
)

func (s *Server) charge(model domain.ModelID, u domain.Usage, regional bool) domain.Money {
	r, own := s.opts.Prices[model]
	switch {
	case own:
	case model == "claude-haiku-5-5" && u.Prompt() > 100_000:
		r = longHaiku
	default:
		r = cmp.Or(priceList[model], priceList[usualModel])
	}
	dollars := (float64(u.Input)*r.Input + float64(u.Output)*r.Output +
		float64(u.CacheRead)*cmp.Or(r.CacheRead, r.Input) +
		float64(u.CacheWrite)*cmp.Or(r.CacheWrite, r.Input) +
		float64(u.CacheWrite1h)*cmp.Or(r.CacheWrite1h, r.Input)) / 1e6
	if regional && !own {
		dollars *= 1.1
	}
	return domain.Money(math.Round(dollars * float64(domain.Dollar)))
}

// promptUsage splits a prompt by the cache. Messages writes up to its last breakpoint, at a
// premium; OpenAI's APIs cache every prompt unasked, and for nothing.
func (s *Server) promptUsage(api API, p prompt) domain.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	var hit int64
	var last prefix
	var u domain.Usage
	for i, prefix := range p.prefixes {
		if s.cached[prefix.hash].After(now) {
			hit = prefix.tokens
		}
		automatic := api != Messages && i == len(p.prefixes)-1
		if (prefix.breakpoint || automatic) && prefix.tokens >= leastCacheable {
			life := 5 * time.Minute
			if prefix.hour {
				life = time.Hour
			}
			last, u.CacheRead, s.cached[prefix.hash] = prefix, hit, now.Add(life)
		}
	}
	if last.hour {
		u.CacheWrite1h = last.tokens - u.CacheRead
	} else if api == Messages {
		u.CacheWrite = last.tokens - u.CacheRead
	}
	u.Input = p.tokens - u.Prompt()
	return u
}
