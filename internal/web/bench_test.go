package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/view/viewtest"
)

// BenchmarkPages fetches each page at 100,000 issues over 50 repositories. The floor is a probe, which reads nothing.
func BenchmarkPages(b *testing.B) {
	url, _ := serve(b, viewtest.Fleet(b, 100_000, 50))
	for _, page := range [][2]string{
		{"floor", "/healthz"}, {"overview", "/"}, {"inbox", "/inbox"}, {"issue", "/issues/acme/widgets/1"}, {"metrics", "/metrics"},
		{"list", "/issues"}, {"list-last-page", "/issues?page=2000"}, {"list-filtered", "/issues?repo=acme/cli&tier=N"},
		{"search", "/issues?q=proxy"}, {"search-no-match", "/issues?q=zebra"},
	} {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, http.StatusOK, fetch(b, url+page[1]).status)
			}
		})
	}
}
