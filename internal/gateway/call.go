package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// silenceLimit is how long a provider may send nothing before the call is given up.
const silenceLimit = 15 * time.Minute

var errSilent = fmt.Errorf("no word for %s", silenceLimit)

// call is one request on its way through. It belongs to its turn rather than to its client:
// when the client hangs up, reading on to the usage costs less than booking the hold.
type call struct {
	gateway *Gateway
	grant   domain.Grant
	turn    *turn
	req     *request
	client  context.Context
	answer  chan *answer // takes exactly one

	admitted *admission
	access   access
	finished bool
}

// ending is what is known of a call's bill. With neither usage nor unbilled, it is booked at its hold.
type ending struct {
	usage    *domain.Usage
	unbilled bool
	err      error // for the observer
}

func (c *call) run() {
	if !c.req.api.free {
		a, err := c.turn.admit(c.client, c.gateway.opts.Ledger, c.grant, c.req)
		if err != nil {
			c.decline(err)
			return
		}
		c.admitted = &a
	}
	ctx, cancel := context.WithCancelCause(c.turn.ctx)
	defer cancel(nil)
	silence := time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
	defer silence.Stop()

	var err error
	if c.access, err = c.gateway.authorize(ctx, c.grant.Model); err != nil {
		c.fail(ending{unbilled: true, err: err})
		return
	}
	c.forward(ctx, func() { silence.Reset(silenceLimit) })
}

// decline answers a call that got no hold.
func (c *call) decline(err error) {
	var overCap *domain.OverCapError
	switch {
	case errors.As(err, &overCap):
		c.finish(ending{err: overCap})
	case errors.Is(err, domain.ErrNoGrant), c.client.Err() != nil:
	default:
		c.finish(ending{err: &domain.WaitError{Obstacle: domain.Outage, Err: fmt.Errorf("hold money for a model call: %w", err)}})
	}
	c.answer <- refusal(err)
}

func (c *call) forward(ctx context.Context, heard func()) {
	dialect := c.dialect()
	var limit int64
	if c.admitted != nil {
		limit = c.admitted.limit
	}
	res, sent, err := c.gateway.send(ctx, c.access, c.req, dialect.betas, c.req.rewrite(dialect.limitName, limit))
	if err != nil {
		c.fail(ending{unbilled: !sent, err: c.outage(ctx, err)})
		return
	}
	defer res.Body.Close()
	succeeded := res.StatusCode/100 == 2
	if succeeded && strings.HasPrefix(strings.ToLower(res.Header.Get("Content-Type")), "text/event-stream") {
		c.stream(ctx, res, heard)
		return
	}

	body, err := io.ReadAll(io.LimitReader(res.Body, maxBody))
	switch {
	case succeeded && err != nil:
		c.fail(ending{err: c.outage(ctx, err)})
	case succeeded:
		m := newMeter(c.req)
		if m.whole(body); m.fault != nil {
			body = c.access.redact(body)
		}
		c.finish(c.metered(m))
		c.answer <- respond(res.StatusCode, relayedHeader(res), body)
	case c.learn(dialect, readFault(res.StatusCode, body)):
		c.forward(ctx, heard)
	default:
		c.rejected(res, body)
	}
}

// stream relays each event as it completes. The call is booked before the last one goes out,
// since a client may act on that without waiting for the end.
func (c *call) stream(ctx context.Context, res *http.Response, heard func()) {
	body, out := io.Pipe()
	defer context.AfterFunc(c.client, func() { out.CloseWithError(c.client.Err()) })()
	defer context.AfterFunc(ctx, func() { out.CloseWithError(context.Cause(ctx)) })()
	c.answer <- &answer{res.StatusCode, relayedHeader(res), body}

	m := newMeter(c.req)
	err := m.follow(res.Body, func(event []byte) {
		heard()
		if m.done {
			c.finish(c.metered(m))
		}
		if m.fault != nil {
			event = c.access.redact(event)
		}
		_, _ = out.Write(event) // fails at once when the client has gone
	})
	if err != nil {
		c.finish(ending{err: c.outage(ctx, err)})
		out.CloseWithError(io.ErrUnexpectedEOF)
		return
	}
	c.finish(c.metered(m))
	out.Close()
}

func (c *call) metered(m *meter) ending {
	end := ending{usage: m.usage()}
	if m.fault != nil {
		end.err = c.obstacle(*m.fault, nil)
	}
	return end
}

// rejected handles an error status.
func (c *call) rejected(res *http.Response, body []byte) {
	fault := readFault(res.StatusCode, body)
	end := ending{unbilled: fault.unbilled(), err: c.obstacle(fault, res.Header)}
	if fault.obstacle() == domain.BadCredential {
		c.gateway.dropGoogle()
		c.fail(end) // its text may quote parts of the credential too short to recognise
		return
	}
	if res.StatusCode < http.StatusBadRequest {
		c.fail(end) // a redirect is neither followed nor passed on
		return
	}
	c.finish(end)
	c.answer <- respond(res.StatusCode, relayedHeader(res), c.access.redact(body))
}

func (c *call) fail(end ending) {
	c.finish(end)
	c.answer <- refusal(end.err)
}

// finish books the call and reports it, once.
func (c *call) finish(end ending) {
	if c.finished || c.req.api.free {
		return
	}
	c.finished = true
	if c.admitted != nil {
		c.settle(end)
		defer c.turn.release(*c.admitted, c.req, end)
	}
	if observer := c.gateway.opts.Observer; observer != nil && c.turn.ctx.Err() == nil {
		observer.Called(c.grant, end.err)
	}
}

func (c *call) settle(end ending) {
	hold, log := c.admitted.Hold, c.gateway.opts.Log
	cost := hold.Amount
	if end.usage != nil {
		cost = c.grant.Price.Cost(*end.usage)
	} else if end.unbilled {
		cost = 0
	}
	if cost > hold.Amount {
		log.Error("the provider billed more than the call's worst case: check that it honours the output limit",
			"turn", c.grant.Turn, "model", c.grant.Model.Model, "held", hold.Amount, "cost", cost)
	}
	if err := c.gateway.opts.Ledger.Settle(context.WithoutCancel(c.client), hold.Call, cost, end.usage); err != nil {
		log.Error("could not settle a model call, so it stays booked at its hold", "turn", c.grant.Turn, "error", err)
	}
}

func relayedHeader(res *http.Response) http.Header {
	header := http.Header{}
	for _, name := range []string{"Content-Type", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "Request-Id", "X-Request-Id"} {
		if value := res.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	return header
}
