package gateway_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

// BenchmarkFirstByte times a 400 KB prompt through a bare reverse proxy and through the gateway, in turn.
// The ledger is in memory, and the provider replays one answer of the stand-in, so that only the hop differs.
func BenchmarkFirstByte(b *testing.B) {
	body := conversation(sonnet, slices.Repeat([]string{source(12_500)}, 30))
	answer := newRig(b, anthropicModel, 4*domain.Dollar, always(fakemodel.Reply{Text: "ok"})).post(messagesPath, body).body
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, answer)
	}))
	defer provider.Close()
	target, err := url.Parse(provider.URL)
	require.NoError(b, err)
	model := anthropicModel
	model.BaseURL = provider.URL
	r := newRig(b, model, 1e6*domain.Dollar, nil, func(o *gateway.Options) { o.Transport = nil })
	proxy, gate := httptest.NewServer(httputil.NewSingleHostReverseProxy(target)), httptest.NewServer(r)
	defer proxy.Close()
	defer gate.Close()

	times := map[string][]time.Duration{}
	measure := func(name string, server *httptest.Server) {
		req := newRequest(b.Context(), theTurn, messagesPath, body)
		req.URL.Host = server.Listener.Addr().String()
		start := time.Now()
		res, err := server.Client().Do(req)
		require.NoError(b, err)
		defer res.Body.Close()
		_, err = io.ReadFull(res.Body, make([]byte, 1))
		times[name] = append(times[name], time.Since(start))
		require.NoError(b, err)
		require.Equal(b, http.StatusOK, res.StatusCode)
		_, _ = io.Copy(io.Discard, res.Body)
	}
	for b.Loop() {
		r.Forget(theTurn)
		measure("proxy", proxy)
		measure("new-prompt", gate)
		measure("known-prompt", gate)
	}
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(float64(all[len(all)/2].Microseconds()), name+"-µs")
	}
}
