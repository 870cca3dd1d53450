package gateway_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

func (r *rig) requireWait(want domain.Obstacle) *domain.WaitError {
	r.tb.Helper()
	require.Len(r.tb, r.reports, 1)
	var wait *domain.WaitError
	require.ErrorAs(r.tb, r.reports[0], &wait)
	require.Equal(r.tb, want, wait.Obstacle, wait)
	return wait
}

func (r *rig) requireBookedAtHold() {
	r.tb.Helper()
	require.Equal(r.tb, []row{{theTurn, r.rows[0].held, r.rows[0].held, true, nil}}, r.rows)
	require.GreaterOrEqual(r.tb, r.total(), r.provider.Bill())
}

func TestCallSettlesOnTheProvidersCount(t *testing.T) {
	eachAPI(t, func(t *testing.T, path string, stream bool) {
		r := newRig(t, modelFor[path], domain.Dollar, always(fakemodel.Reply{Text: "the answer", Thinking: 700}))
		body := strings.Replace(hello(path, stream), `"hello"`, quote(source(9000)), 1)
		if path == messagesPath {
			body = `{"cache_control":{"type":"ephemeral","ttl":"1h"},` + body[1:]
		}
		for i := range 2 {
			got := r.post(path, body)
			require.NoError(t, got.err)
			require.Contains(t, got.body, "the answer")
			require.Equal(t, r.provider.Calls()[i].Usage, *r.rows[i].usage)
		}
		require.Positive(t, r.rows[1].usage.CacheRead)
		require.Equal(t, []error{nil, nil}, r.reports)
		r.requireExact()
	})
}

func TestUnreportedCallIsBookedAtItsHold(t *testing.T) {
	eachAPI(t, func(t *testing.T, path string, stream bool) {
		r := newRig(t, modelFor[path], domain.Dollar, always(fakemodel.Reply{NoUsage: true, OutputTokens: 1e6}))
		require.NoError(t, r.post(path, hello(path, stream)).err)
		r.requireBookedAtHold()
		require.Equal(t, []error{nil}, r.reports)

		r = newRig(t, modelFor[path], domain.Dollar, always(fakemodel.Reply{Cut: true, OutputTokens: 1e6}))
		got := r.post(path, hello(path, stream))
		require.True(t, got.err != nil || got.status == http.StatusServiceUnavailable)
		r.requireBookedAtHold()
		_ = r.requireWait(domain.Outage)
	})
}

func TestProviderErrors(t *testing.T) {
	leak := "key " + providerKey + " or " + providerKey[:20] + "…"
	for _, c := range []struct {
		fakemodel.Reply
		want domain.Obstacle
		held bool
	}{
		{Reply: fakemodel.Reply{Status: 400, Text: "bad block: Your credit balance is too low " + leak}},
		{Reply: fakemodel.Reply{Status: 413}},
		{Reply: fakemodel.Reply{Status: 400, Text: "You have reached your specified API usage limits."}, want: domain.SpendLimit},
		{Reply: fakemodel.Reply{Status: 402}, want: domain.SpendLimit},
		{Reply: fakemodel.Reply{Status: 429, ErrorBody: `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, want: domain.SpendLimit},
		{Reply: fakemodel.Reply{Status: 429, ErrorBody: `{"error":{"code":"insufficient_quota"}}`}, want: domain.SpendLimit},
		{Reply: fakemodel.Reply{Status: 429, RetryAfter: 7 * time.Second}, want: domain.RateLimited},
		{Reply: fakemodel.Reply{Status: 401, Text: leak}, want: domain.BadCredential},
		{Reply: fakemodel.Reply{Status: 403, Text: leak}, want: domain.BadCredential},
		{Reply: fakemodel.Reply{Status: 307}, want: domain.Outage},
		{Reply: fakemodel.Reply{Status: 404}, want: domain.Outage},
		{Reply: fakemodel.Reply{Status: 500, Text: leak}, want: domain.Outage},
		{Reply: fakemodel.Reply{Status: 503}, want: domain.Outage},
		{Reply: fakemodel.Reply{Status: 529}, want: domain.Outage},
		{Reply: fakemodel.Reply{Status: 408}, want: domain.Outage, held: true},
		{Reply: fakemodel.Reply{Status: 502, ErrorBody: "<html>"}, want: domain.Outage, held: true},
		{Reply: fakemodel.Reply{Status: 504}, want: domain.Outage, held: true},
	} {
		r := newRig(t, anthropicModel, domain.Dollar, always(c.Reply))
		got := r.post(messagesPath, hello(messagesPath, true))
		require.GreaterOrEqual(t, got.status, 400)
		require.NotContains(t, got.body, providerKey[:12])
		if c.want == "" {
			require.Equal(t, []error{nil}, r.reports)
		} else {
			wait := r.requireWait(c.want)
			require.Equal(t, c.RetryAfter, wait.After)
			require.NotContains(t, wait.Error(), providerKey[:12])
		}
		if c.held {
			r.requireBookedAtHold()
		} else {
			r.requireExact()
		}
	}
}

func TestErrorEventAfterA200(t *testing.T) {
	r := newRig(t, anthropicModel, domain.Dollar, nil, func(o *gateway.Options) {
		o.Transport = transportFunc(func(*http.Request) (*http.Response, error) {
			events := "event: error\r\ndata: " + `{"type":"error","error":{"type":"overloaded_error","message":"` + providerKey + `"}}` + "\r\n\r\n"
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(strings.NewReader(events))}, nil
		})
	})
	got := r.post(messagesPath, hello(messagesPath, true))
	require.Contains(t, got.body, "overloaded_error")
	require.NotContains(t, got.body+r.requireWait(domain.Outage).Error(), providerKey)
	r.requireBookedAtHold()
}

func TestRefusedConnectionCostsNothing(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	model := anthropicModel
	model.BaseURL = closed.URL
	r := newRig(t, model, domain.Dollar, nil, func(o *gateway.Options) { o.Transport = nil })
	require.Equal(t, http.StatusServiceUnavailable, r.post(messagesPath, hello(messagesPath, true)).status)
	require.ErrorContains(t, r.requireWait(domain.Outage), "refused")
	r.requireExact()
}

func TestSilentProviderIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, anthropicModel, domain.Dollar, always(fakemodel.Reply{Delay: time.Hour}))
		require.Equal(t, http.StatusServiceUnavailable, r.post(messagesPath, hello(messagesPath, true)).status)
		r.requireBookedAtHold()
		require.ErrorContains(t, r.requireWait(domain.Outage), "no word for 15m")
	})
}

func TestClientThatHangsUpPaysTheUsage(t *testing.T) {
	eachAPI(t, func(t *testing.T, path string, stream bool) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, modelFor[path], domain.Dollar, always(fakemodel.Reply{Delay: time.Minute}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			require.ErrorIs(t, r.do(newRequest(ctx, theTurn, path, hello(path, stream))).err, context.DeadlineExceeded)
			time.Sleep(2 * time.Minute)
			require.Positive(t, r.total())
			r.requireExact()
		})
	})
}

func TestForgetBooksWhatIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, anthropicModel, 20*domain.Cent, nil)
		unread, err := r.RoundTrip(newRequest(t.Context(), theTurn, messagesPath, hello(messagesPath, true)))
		require.NoError(t, err)
		defer unread.Body.Close()
		waiting := make(chan reply)
		go func() { waiting <- r.post(messagesPath, hello(messagesPath, true)) }()
		synctest.Wait()

		r.Forget(theTurn)
		require.True(t, r.rows[0].settled)
		require.GreaterOrEqual(t, r.total(), r.provider.Bill())
		require.Equal(t, http.StatusServiceUnavailable, (<-waiting).status)
		require.Equal(t, 1, r.provider.Count())
		require.Empty(t, r.reports)
	})
}

func TestStreamsPassOverHTTPAsTheyCome(t *testing.T) {
	rest := make(chan struct{})
	r := newRig(t, anthropicModel, domain.Dollar, always(fakemodel.Reply{Pause: rest, Cut: true}))
	server := httptest.NewServer(r)
	defer server.Close()
	req := newRequest(t.Context(), theTurn, messagesPath, hello(messagesPath, true))
	req.URL.Host = server.Listener.Addr().String()
	res, err := server.Client().Do(req)
	require.NoError(t, err)
	defer res.Body.Close()

	first, err := bufio.NewReader(res.Body).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "event: message_start\n", first)
	close(rest)
	_, err = io.ReadAll(res.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
