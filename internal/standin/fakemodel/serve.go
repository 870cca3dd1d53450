package fakemodel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// response is an answer, ready to send.
type response struct {
	status int
	chunks []string // a stream's events, or the one body
	stream bool
	Reply
}

var errCut = errors.New("the stand-in cut its reply short")

// Listen serves on a free loopback port until stop is called. The URL is the base_url of any provider.
func (s *Server) Listen() (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, fmt.Errorf("start the model stand-in: %w", err)
	}
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	res := s.answer(r)
	res.describe(w.Header())
	w.WriteHeader(res.status)
	if res.send(r.Context(), w, func() { _ = http.NewResponseController(w).Flush() }) != nil {
		panic(http.ErrAbortHandler)
	}
}

// RoundTrip answers in process, whatever the URL's host. It works under testing/synctest.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	res := s.answer(r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	body, w := io.Pipe()
	go func() {
		defer context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })()
		w.CloseWithError(res.send(r.Context(), w, func() {}))
	}()
	out := &http.Response{StatusCode: res.status, Header: http.Header{}, Body: body, ContentLength: -1, Request: r}
	res.describe(out.Header)
	return out, nil
}

func (res response) describe(h http.Header) {
	h.Set("Content-Type", "application/json")
	if res.stream {
		h.Set("Content-Type", "text/event-stream")
	}
	if res.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int(res.RetryAfter.Seconds())))
	}
}

func (res response) send(ctx context.Context, w io.Writer, flush func()) error {
	chunks := res.chunks
	if res.Cut && res.stream {
		chunks = chunks[:max(1, len(chunks)-2)]
	} else if res.Cut {
		chunks = []string{chunks[0][:len(chunks[0])/2]}
	}
	for i, chunk := range chunks {
		if _, err := io.WriteString(w, chunk); err != nil {
			return err
		}
		flush()
		if i == 0 && res.stream && res.Pause != nil {
			select {
			case <-res.Pause:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	if res.Cut {
		return errCut
	}
	return nil
}
