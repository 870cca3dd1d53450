package domain

import (
	"cmp"
	"math"
	"math/bits"
)

// Rates are dollars per million tokens.
type Rates struct {
	Input        Money `json:"input"`
	Output       Money `json:"output"`
	CacheRead    Money `json:"cache_read,omitempty"`
	CacheWrite   Money `json:"cache_write,omitempty"`
	CacheWrite1h Money `json:"cache_write_1h,omitempty"`
}

// Price is what a model costs.
type Price struct {
	Rates
	Long *LongPrompt `json:"long,omitempty"`
}

// LongPrompt holds the rates of a whole call whose prompt has more than Above tokens.
type LongPrompt struct {
	Rates
	Above int64 `json:"above"`
}

const mill = Dollar / 1000

func rates(in, out, write, write1h, read Money) Rates {
	return Rates{Input: in * mill, Output: out * mill, CacheWrite: write * mill, CacheWrite1h: write1h * mill, CacheRead: read * mill}
}

// listPrices are Anthropic's list prices, in tenths of a cent.
var listPrices = map[ModelID]Price{
	"claude-haiku-5-5":          {Rates: rates(100, 500, 125, 200, 10), Long: &LongPrompt{rates(500, 2500, 625, 1000, 50), 100_000}},
	"claude-sonnet-5-5":         {Rates: rates(2000, 10000, 2500, 4000, 100)},
	"claude-opus-5-5":           {Rates: rates(4000, 20000, 5000, 8000, 200)},
	"claude-fable-5-2":          {Rates: rates(8000, 40000, 10000, 16000, 200)},
	"claude-sonnet-5":           {Rates: rates(2000, 10000, 2500, 4000, 200)},
	"claude-opus-5":             {Rates: rates(5000, 25000, 6250, 10000, 500)},
	"claude-sonnet-4-6":         {Rates: rates(3000, 15000, 3750, 6000, 300)},
	"claude-haiku-4-5-20251001": {Rates: rates(1000, 5000, 1250, 2000, 100)},
	"claude-haiku-4-5@20251001": {Rates: rates(1000, 5000, 1250, 2000, 100)},
}

// Price returns the profile's own price for m, or else the built-in one, to which a
// regional Vertex endpoint adds a tenth.
func (p *Profile) Price(m Model) (Price, bool) {
	price, own := p.Prices[m.Model]
	tenths := Money(10)
	if !own {
		var known bool
		if price, known = listPrices[m.Model]; !known {
			return Price{}, false
		}
		if m.Provider == Vertex && m.Region != "" && m.Region != "global" {
			tenths = 11
		}
	}
	price.Rates = price.complete(tenths)
	if price.Long != nil {
		price.Long = &LongPrompt{price.Long.complete(tenths), price.Long.Above}
	}
	return price, true
}

// complete scales r, and gives an omitted cache rate the highest usual multiple of the input rate.
func (r Rates) complete(tenths Money) Rates {
	scale := func(m Money) Money { return (m*tenths + 9) / 10 }
	return Rates{
		Input:        scale(r.Input),
		Output:       scale(r.Output),
		CacheRead:    scale(cmp.Or(r.CacheRead, r.Input)),
		CacheWrite:   scale(cmp.Or(r.CacheWrite, r.Input*5/4)),
		CacheWrite1h: scale(cmp.Or(r.CacheWrite1h, r.Input*2)),
	}
}

// At returns the rates of a call with so many prompt tokens.
func (p Price) At(prompt int64) Rates {
	if p.Long != nil && prompt > p.Long.Above {
		return p.Long.Rates
	}
	return p.Rates
}

// Cost prices a call, rounding up.
func (p Price) Cost(u Usage) Money {
	r := p.At(u.Prompt())
	return r.Input.For(u.Input) + r.Output.For(u.Output) + r.CacheRead.For(u.CacheRead) +
		r.CacheWrite.For(u.CacheWrite) + r.CacheWrite1h.For(u.CacheWrite1h)
}

// Caching is the dearest kind of cache write that a call may be billed for.
type Caching int

// Kinds of cache write, cheapest first.
const (
	CacheNone Caching = iota
	CacheShort
	CacheHour
)

// Caching is what p may bill a call that asks for no caching: OpenAI writes its cache unasked.
func (p Provider) Caching() Caching {
	if p == OpenAI {
		return CacheShort
	}
	return CacheNone
}

// Worst is the most that a call can cost whose prompt and output have at most so many tokens.
// It counts on no cache hit, since an entry may expire at any moment.
func (p Price) Worst(prompt, output int64, caching Caching) Money {
	at := func(r Rates) Money {
		input := max(r.Input, r.CacheRead)
		if caching >= CacheShort {
			input = max(input, r.CacheWrite)
		}
		if caching >= CacheHour {
			input = max(input, r.CacheWrite1h)
		}
		return input.For(prompt) + r.Output.For(output)
	}
	return max(at(p.Rates), at(p.At(prompt)))
}

// For prices tokens at m per million, rounding up. It saturates, so an absurd count cannot wrap to a small cost.
func (m Money) For(tokens int64) Money {
	const million, most = 1_000_000, math.MaxInt64 / 16
	if tokens <= 0 || m <= 0 {
		return 0
	}
	hi, lo := bits.Mul64(uint64(m), uint64(tokens))
	if hi >= million {
		return most
	}
	q, rem := bits.Div64(hi, lo, million)
	return Money(min(q, most) + min(rem, 1))
}

// The ranker's allowance: the gateway's bound on its input, and its output limit.
const (
	RankInputTokens  = 32_000
	RankOutputTokens = 2_048
)

// TurnCap is the most that one turn of a kind may cost. A rank turn is one call of bounded size.
func (p *Profile) TurnCap(kind TurnKind) Money {
	switch kind {
	case TurnRank:
		price, _ := p.Price(p.Ranker)
		return price.Worst(RankInputTokens, RankOutputTokens, p.Ranker.Provider.Caching())
	case TurnGround:
		return p.Caps.Ground
	case TurnScope:
		return p.Caps.Scope
	case TurnRun:
		return p.Caps.Run
	default:
		return 0
	}
}

// ModelFor is the model that a paid turn calls.
func (p *Profile) ModelFor(kind TurnKind) Model {
	if kind == TurnRank {
		return p.Ranker
	}
	return p.Agent.Model
}
