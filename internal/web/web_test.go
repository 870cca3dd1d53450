package web_test

import (
	"html"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/internal/web"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

var private = []string{"/", "/inbox", "/issues", "/issues/acme/widgets/1", "/api/status", "/metrics", "/static/fleet.js"}

func requireStatus(t *testing.T, want int, url string, paths []string, edits ...func(*http.Request)) {
	t.Helper()
	for _, path := range paths {
		got := fetch(t, url+path, edits...)
		require.Equal(t, want, got.status, "%s: %s", path, got.body)
	}
}

func host(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }

func authorization(value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", value) }
}

func oneIssue(t *testing.T) *viewtest.World {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), "An issue", viewtest.Offered)
	return w
}

func TestWithoutATokenOnlyLocalhostIsAnswered(t *testing.T) {
	w := oneIssue(t)
	for _, addr := range []string{":0", "0"} {
		url, _ := serve(t, w, func(o *web.Options) { o.Addr = addr })
		for _, name := range []string{"localhost:8080", "LOCALHOST", "127.0.0.1:1", "[::1]:8080"} {
			requireStatus(t, http.StatusOK, url, private, host(name))
		}
		for _, name := range []string{"evil.example", "localhost.evil.example:8080", "127.0.0.1.evil.example"} {
			requireStatus(t, http.StatusForbidden, url, private, host(name))
		}
	}
}

func TestAnOpenAddressWithoutATokenServesOnlyTheProbes(t *testing.T) {
	var log strings.Builder
	url, _ := serve(t, oneIssue(t), func(o *web.Options) { o.Addr, o.Log = "0.0.0.0:0", slog.New(slog.NewTextHandler(&log, nil)) })
	require.Contains(t, log.String(), "CRUCIBLE_SERVER_TOKEN")
	requireStatus(t, http.StatusForbidden, url, private)
	requireStatus(t, http.StatusForbidden, url, private, authorization("Bearer "))
	requireStatus(t, http.StatusOK, url, []string{"/healthz", "/readyz"}, host("pod.example:8080"))
}

func TestATokenIsAskedOfEveryone(t *testing.T) {
	url, _ := serve(t, oneIssue(t), func(o *web.Options) { o.Token = "made-up\n" })
	requireStatus(t, http.StatusOK, url, []string{"/healthz", "/readyz"})
	for _, wrong := range []string{"", "Bearer", "Bearer made-u", "made-up", "Basic bWFkZS11cDo="} {
		requireStatus(t, http.StatusUnauthorized, url, private, authorization(wrong))
	}
	requireStatus(t, http.StatusOK, url, private, authorization("bearer made-up"), host("crucible.example"))
	requireStatus(t, http.StatusOK, url, private, func(r *http.Request) { r.SetBasicAuth("", "made-up") })
}

func TestAPortInUseIsAnError(t *testing.T) {
	url, _ := serve(t, viewtest.New(t))
	_, err := web.Listen(web.Options{Addr: strings.TrimPrefix(url, "http://")})
	require.ErrorContains(t, err, "--listen")
}

func TestLivenessIsTheWorkersAlone(t *testing.T) {
	w := viewtest.New(t)
	w.Reject("a typo")
	w.Hold(reconcile.Hold{Scope: reconcile.HoldForge, Reason: reconcile.WaitRateLimit})
	var stuck atomic.Int64
	url, _ := serve(t, w, func(o *web.Options) {
		o.Stats = func() controller.Stats { return controller.Stats{Stuck: time.Duration(stuck.Load())} }
	})
	stuck.Store(int64(time.Minute))
	requireStatus(t, http.StatusOK, url, []string{"/healthz", "/readyz"})
	stuck.Add(1)
	requireStatus(t, http.StatusServiceUnavailable, url, []string{"/healthz"})
	w.Write(func(tx *state.Tx) error { return state.ConfigFact.Set(tx, domain.Config{}) })
	requireStatus(t, http.StatusServiceUnavailable, url, []string{"/readyz"})
	requireStatus(t, http.StatusOK, url, []string{"/", "/metrics"})
}

func TestBadRequestsAreRefusedClearly(t *testing.T) {
	url, _ := serve(t, oneIssue(t))
	requireStatus(t, http.StatusNotFound, url, []string{"/nothing", "/issues/acme/widgets/2", "/static/", "/templates/layout.html"})
	requireStatus(t, http.StatusBadRequest, url, []string{"/issues?status=parkd", "/issues/acme/widgets/x", "/api/ls?status=new", "/api/show"})
	requireStatus(t, http.StatusOK, url, []string{"/issues?page=-1", "/issues?page=99999999999999999999", "/issues?q=%00%ff" + strings.Repeat("a+", 40_000)})
	requireStatus(t, http.StatusMethodNotAllowed, url, private, func(r *http.Request) { r.Method = http.MethodDelete })
}

func TestAnIssueHasAPageAtEveryStep(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), "An issue", viewtest.Discovered)
	url, _ := serve(t, w)
	for step := viewtest.Discovered; step <= viewtest.Merged; step++ {
		requireStatus(t, http.StatusOK, url, private)
		w.Advance(viewtest.Key(1), step, min(step+1, viewtest.Merged))
	}
}

func TestHostileTextStaysText(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), viewtest.Hostile, viewtest.Offered)
	w.Add(viewtest.Key(2), viewtest.Hostile, viewtest.Ranked)
	w.Override(viewtest.Key(2), reconcile.VerbPark, viewtest.Hostile)
	listing := w.Listing(viewtest.Key(3), viewtest.Hostile)
	listing.URL, listing.Labels = "javascript:alert(1)", []domain.Label{viewtest.Hostile}
	w.List(listing)
	w.Reject(viewtest.Hostile)
	url, _ := serve(t, w)
	for _, path := range []string{"/", "/inbox", "/issues", "/issues?q=%3Cscript%3E", "/issues/acme/widgets/1", "/issues/acme/widgets/2", "/issues/acme/widgets/3"} {
		page := fetch(t, url+path)
		require.Contains(t, html.UnescapeString(page.body), "<script>document.title='taken'</script>", path)
		require.NotRegexp(t, "<script>|<img src=x|<b>timed|javascript:|[\x1b\x07\u202e]", page.body, path)
		require.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	}
}

func TestMetricsHoldWhatTheAlertsAndTheManualName(t *testing.T) {
	w := oneIssue(t)
	w.Hold(reconcile.Hold{Scope: reconcile.HoldRunner, Reason: reconcile.WaitRunner})
	w.Reject("a typo")
	url, _ := serve(t, w, func(o *web.Options) {
		o.Stats = func() controller.Stats {
			return controller.Stats{Queue: 4, Reconciles: 9, Polled: map[domain.Repo]time.Time{"acme/widgets": time.Now().Add(-1000 * time.Hour)}}
		}
		o.RateLimit = func() (int, bool) { return 4321, true }
	})
	metrics := fetch(t, url+"/metrics").body
	for _, line := range []string{
		"queue_depth 4\n", "reconciles_total 9\n", "budget_daily_usd 50\n", `issues{status="awaiting-approval"} 1`, `issues{status="done"} 0`, "config_valid 0\n",
		"forge_rate_limit_remaining 4321\n", `holds{reason="runner"} 1`, `inbox{kind="approve"} 1`, `poll_age_seconds{repo="acme/widgets"} 3.6`,
	} {
		require.Contains(t, metrics, "\ncrucible_"+line)
	}
	for _, file := range []string{"../../examples/alerts.yaml", "../../docs/observing.md"} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		names := regexp.MustCompile(`crucible_\w+`).FindAllString(string(text), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			require.Contains(t, metrics, "# TYPE "+name+" ", file)
		}
	}
}
