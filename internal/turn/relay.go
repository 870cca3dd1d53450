package turn

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"
)

// redialFor is how long a call waits for a controller that is restarting.
const redialFor = 2 * time.Minute

// relay leads from a loopback port to the gateway. The traffic tells whether the agent is alive and its budget spent.
type relay struct {
	url     string
	server  *http.Server
	pulse   pulse
	refused atomic.Bool
}

// pulse is a writer that signals, without blocking, that something was written.
type pulse chan struct{}

func (p pulse) Write(b []byte) (int, error) {
	select {
	case p <- struct{}{}:
	default:
	}
	return len(b), nil
}

func startRelay(gateway string) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{url: "http://" + listener.Addr().String(), pulse: make(pulse, 1)}
	network, address, _ := strings.Cut(gateway, ":")
	r.server = &http.Server{Handler: &httputil.ReverseProxy{
		Rewrite: func(call *httputil.ProxyRequest) {
			_, _ = r.pulse.Write(nil)
			call.Out.URL.Scheme, call.Out.URL.Host = "http", "gateway"
		},
		Transport: &http.Transport{DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return r.dial(ctx, network, address)
		}},
		FlushInterval:  -1,
		ModifyResponse: r.observe,
		ErrorLog:       log.New(io.Discard, "", 0),
	}}
	go func() { _ = r.server.Serve(listener) }()
	return r, nil
}

func (r *relay) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, redialFor)
	defer cancel()
	for {
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, address)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		_, _ = r.pulse.Write(nil)
		time.Sleep(250 * time.Millisecond)
	}
}

func (r *relay) observe(reply *http.Response) error {
	var body io.Reader = reply.Body
	if reply.StatusCode == http.StatusBadRequest {
		start, _ := io.ReadAll(io.LimitReader(body, 4<<10))
		// This is how a domain.OverCapError reads.
		if bytes.Contains(start, []byte("out of budget")) {
			r.refused.Store(true)
		}
		body = io.MultiReader(bytes.NewReader(start), body)
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(body, r.pulse), reply.Body}
	return nil
}
