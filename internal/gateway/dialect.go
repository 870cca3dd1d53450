package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// dearBetas change a call's price by the header alone. Any other beta that costs money needs a
// field of the body, which is refused there.
var dearBetas = []string{"context-1m-", "fast-mode-", "server-side-fallback-", "fallback-credit-"}

func passedBetas(header http.Header) []string {
	betas := strings.FieldsFunc(strings.Join(header.Values("Anthropic-Beta"), ","), func(r rune) bool { return r == ',' || r == ' ' })
	return slices.DeleteFunc(betas, func(beta string) bool {
		return slices.ContainsFunc(dearBetas, func(dear string) bool { return strings.Contains(strings.ToLower(beta), dear) })
	})
}

// dialect is what differs between servers of one API, and which their refusals teach us.
type dialect struct {
	limitName string
	betas     []string
}

func (c *call) dialect() dialect {
	d := dialect{limitName: c.req.api.limitName}
	if _, renamed := c.gateway.newLimitName.Load(c.grant.Model); renamed && c.req.api == chatAPI {
		d.limitName = newChatLimit
	}
	if c.req.api.free && c.grant.Model.Provider == domain.Vertex {
		return d // its counter refuses betas that its models take
	}
	for _, beta := range c.req.betas {
		if _, unknown := c.turn.unknownBetas.Load(beta); !unknown {
			d.betas = append(d.betas, beta)
		}
	}
	return d
}

// learn reports whether a refusal has changed the dialect, so that the call is worth sending again
// under the same hold: a 400 is not billed. Each lesson is learnt once, so the resending ends.
func (c *call) learn(sent dialect, f fault) (changed bool) {
	if f.status != http.StatusBadRequest {
		return false
	}
	// Some chat servers ignore max_completion_tokens, which would leave a call unlimited,
	// while those that dislike max_tokens say so. So that name is tried first.
	if c.req.api == chatAPI && sent.limitName != newChatLimit && strings.Contains(f.message, "Unsupported parameter: 'max_tokens'") {
		c.gateway.newLimitName.Store(c.grant.Model, true)
		return true
	}
	// An agent takes the gateway for Anthropic's own API, which knows betas that Vertex does not.
	if strings.HasPrefix(f.message, "Unexpected value(s) ") {
		for _, beta := range sent.betas {
			if strings.Contains(f.message, "`"+beta+"`") {
				c.turn.unknownBetas.Store(beta, true)
				changed = true
			}
		}
	}
	return changed
}
