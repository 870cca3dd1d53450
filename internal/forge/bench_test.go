package forge

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

// BenchmarkFirstPoll times a first listing beside its floor: following the same links and discarding the bytes.
func BenchmarkFirstPoll(b *testing.B) {
	for _, size := range []struct {
		issues  int
		latency time.Duration
	}{{2000, 50 * time.Millisecond}, {100_000, 50 * time.Millisecond}, {100_000, 0}} {
		b.Run(fmt.Sprintf("issues=%d/latency=%s", size.issues, size.latency), func(b *testing.B) {
			hub := fakehub.New(fakehub.Options{})
			url := must(hub.Listen(""))
			defer hub.Close()
			hub.SetRateLimit(0)
			hub.SetLatency(size.latency)
			var repos []domain.Repo
			for i := range 50 {
				repos = append(repos, domain.Repo(fmt.Sprint("acme/repo-", i)))
				must(hub.AddRepo(repos[i], nil)).Fill(size.issues / 50)
			}
			client := tokenClient(url, fakehub.Token, nil)
			var floor, polling time.Duration
			for b.Loop() {
				listed := 0
				for _, repo := range repos {
					start := time.Now()
					pageBare(b, url+"/repos/"+string(repo)+"/issues?"+perPage)
					floor += time.Since(start)
					start = time.Now()
					require.NoError(b, client.Poll(b.Context(), repo, domain.PollCursor{}, false, func(p domain.Page) error {
						listed += len(p.Issues)
						return nil
					}))
					polling += time.Since(start)
				}
				require.Equal(b, size.issues, listed)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(polling.Seconds()/float64(b.N), "s/poll")
			b.ReportMetric(floor.Seconds()/float64(b.N), "s/floor")
			b.ReportMetric(float64(polling)/float64(floor), "x-floor")
		})
	}
}

// BenchmarkPollMemory reports the most live heap that a listing adds, which must not grow with its length.
func BenchmarkPollMemory(b *testing.B) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for _, issues := range []int{2000, 100_000} {
		b.Run(fmt.Sprint("issues=", issues), func(b *testing.B) {
			hub := fakehub.New(fakehub.Options{})
			hub.SetRateLimit(0)
			must(hub.AddRepo(widgets, nil)).Fill(issues)
			client := tokenClient(hubURL, fakehub.Token, hub)
			require.NoError(b, client.Poll(b.Context(), widgets, domain.PollCursor{}, false, func(domain.Page) error { return nil })) // builds the hub's index
			before, peak := live(), 0.0
			for b.Loop() {
				pages := 0
				require.NoError(b, client.Poll(b.Context(), widgets, domain.PollCursor{}, false, func(domain.Page) error {
					if pages++; pages%(issues/1000) == 0 {
						peak = max(peak, live()-before)
					}
					return nil
				}))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak, "MiB-live")
		})
	}
}

func pageBare(b *testing.B, url string) {
	for url != "" {
		resp, err := http.Get(url)
		require.NoError(b, err)
		require.Equal(b, http.StatusOK, resp.StatusCode)
		must(io.Copy(io.Discard, resp.Body))
		resp.Body.Close()
		url = ""
		if link := nextLink.FindStringSubmatch(resp.Header.Get("Link")); link != nil {
			url = link[1]
		}
	}
}
