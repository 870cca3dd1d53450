package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Check reports whether the provider takes m's credential and knows the model. It costs nothing:
// it asks for a token count or, where there is none, for a completion without messages, whose
// refusal as a bad request shows that all else is in order.
func (g *Gateway) Check(ctx context.Context, m domain.Model) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c := &call{grant: domain.Grant{Model: m}}
	if c.access, err = g.authorize(ctx, m); err != nil {
		return err
	}
	req, rest := &request{api: countAPI, model: m, header: http.Header{}}, `"messages":[{"role":"user","content":"Hello."}]`
	switch m.Provider {
	case domain.OpenAI:
		req.api, rest = chatAPI, `"max_tokens":1`
	case domain.Vertex:
		rest += `,"anthropic_version":"vertex-2023-10-16"`
	case domain.Anthropic:
		req.header.Set("Anthropic-Version", "2023-06-01")
	}
	res, _, err := g.send(ctx, c.access, req, nil, net.Buffers{fmt.Appendf(nil, `{"model":%s,%s}`, quote(string(m.Model)), rest)})
	if err != nil {
		return c.outage(ctx, err)
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(res.Body, 64<<10)) // the status alone will do
	return c.obstacle(readFault(res.StatusCode, body), res.Header)
}
