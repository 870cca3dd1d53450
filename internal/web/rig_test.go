package web_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/internal/web"
	"github.com/crucible-dev/crucible/reconcile/controller"
)

// serve starts a server on loopback, and returns its URL and what stops it.
func serve(tb testing.TB, w *viewtest.World, edits ...func(*web.Options)) (url string, stop func()) {
	o := web.Options{Addr: ":0", Store: w.Store, Stats: func() controller.Stats { return controller.Stats{} }, Log: slog.New(slog.DiscardHandler)}
	for _, edit := range edits {
		edit(&o)
	}
	server, err := web.Listen(o)
	require.NoError(tb, err)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- server.Serve(ctx) }()
	tb.Cleanup(func() {
		stop()
		require.NoError(tb, <-done)
	})
	return server.URL(), stop
}

type answer struct {
	status int
	header http.Header
	body   string
}

func fetch(tb testing.TB, url string, edits ...func(*http.Request)) answer {
	request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, url, nil)
	require.NoError(tb, err)
	for _, edit := range edits {
		edit(request)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(tb, err)
	defer response.Body.Close()
	var body strings.Builder
	_, err = io.Copy(&body, response.Body)
	require.NoError(tb, err)
	return answer{response.StatusCode, response.Header, body.String()}
}
