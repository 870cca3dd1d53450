package forge

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

func (w *world) readRepo() error {
	_, err := w.client.Repo(w.Context(), widgets)
	return err
}

func answer(status int, body string, header ...string) alteration {
	return func(r *http.Response) {
		r.StatusCode, r.Body = status, io.NopCloser(strings.NewReader(body))
		for i := 0; i < len(header); i += 2 {
			r.Header.Set(header[i], header[i+1])
		}
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	token := func(url string) domain.Forge { return domain.Forge{APIURL: url, TokenEnv: "CREDENTIAL"} }
	for _, c := range []struct {
		cfg         domain.Forge
		value, want string
	}{
		{token(hubURL), "", "CREDENTIAL is not set"},
		{token(hubURL), "Bearer hunter2", "CREDENTIAL holds a space"},
		{token("http://git.example"), "hunter2", "forge.api_url"},
		{token("https://user:hunter2@git.example"), "hunter2", "forge.api_url"},
		{token(""), "hunter2", "forge.api_url"},
		{appConfig, "", "CREDENTIAL is not set"},
		{appConfig, "/keys/hunter2.pem", "not its path"},
	} {
		_, err := New(c.cfg, envOf(c.value), Options{})
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.client = tokenClient(hubURL+"/api/v3/", "\ufeff"+fakehub.Token+"\r\n", w.hub)
		require.Equal(w, fakehub.Daemon, must(w.client.Whoami(w.Context())))
		w.repo.Fill(150)
		w.poll()
		require.Len(w, w.issues, 150)

		w.client = tokenClient(hubURL, w.hub.TokenFor("github-actions[bot]"), w.hub)
		require.Empty(w, must(w.client.Whoami(w.Context())))

		for _, lineBreak := range []string{`\n`, "\r\n"} {
			w.client = must(New(appConfig, envOf(strings.ReplaceAll(must(w.hub.AppKey()), "\n", lineBreak)), Options{w.hub}))
			require.NoError(w, w.readRepo())
		}
	})
}

func TestFailuresAreClassified(t *testing.T) {
	for _, c := range []struct {
		reply    alteration
		obstacle domain.Obstacle
		after    time.Duration
	}{
		{answer(401, `{"message":"Bad credentials `+fakehub.Token+`\u001b[2J"}`), domain.BadCredential, 0},
		{answer(503, "<html>"), domain.Outage, 0},
		{answer(200, "<html>"), domain.Outage, 0},
		{answer(429, ""), domain.RateLimited, time.Minute},
		{answer(429, "", "Retry-After", "7"), domain.RateLimited, 7 * time.Second},
		{answer(403, `{"message":"You have exceeded a secondary rate limit"}`), domain.RateLimited, time.Minute},
		{answer(403, `{}`, "X-RateLimit-Remaining", "0"), domain.RateLimited, time.Hour},
		{answer(403, `{"message":"Resource not accessible","errors":["`+fakehub.Token+`"]}`), "", 0},
	} {
		play(t, fakehub.Options{}, func(w *world) {
			w.client = tokenClient(hubURL, fakehub.Token, w.altered(c.reply))
			err := w.readRepo()
			require.Error(w, err)
			require.NotContains(w, fmt.Sprintf("%v %+v %#v", err, err, err), fakehub.Token)
			require.NotContains(w, err.Error(), "\x1b")
			if require.Equal(w, c.obstacle != "", isWait(err), err); c.obstacle != "" {
				require.Equal(w, c.after, requireWait(w, err, c.obstacle))
			}
		})
	}
}

func TestARequestTimesOutButCancellingIsNoOutage(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.hub.SetLatency(time.Hour)
		requireWait(w, w.readRepo(), domain.Outage)
		ctx, cancel := context.WithCancel(w.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := w.client.Repo(ctx, widgets)
		require.ErrorIs(w, err, context.Canceled)
		require.False(w, isWait(err))
	})
}

func TestARateLimitMeansSilenceUntilItsReset(t *testing.T) {
	for name, limit := range map[string]func(*world){
		"spent by us": func(w *world) { w.hub.SetRateLimit(1); require.NoError(w, w.readRepo()) },
		"spent by another": func(w *world) {
			w.hub.SetRateLimit(1)
			must(tokenClient(hubURL, w.hub.TokenFor(fakehub.Daemon), w.hub).Whoami(w.Context()))
		},
		"secondary": func(w *world) { w.hub.Throttle(time.Hour) },
	} {
		for _, skew := range []time.Duration{-48 * time.Hour, 48 * time.Hour} {
			t.Run(fmt.Sprint(name, skew), func(t *testing.T) {
				play(t, fakehub.Options{}, func(w *world) {
					w.hub.Advance(skew)
					limit(w)
					require.Equal(w, time.Hour, requireWait(w, w.readRepo(), domain.RateLimited))
					time.Sleep(time.Hour - time.Second)
					require.Zero(w, w.cost(func() {
						require.Equal(w, time.Second, requireWait(w, w.readRepo(), domain.RateLimited))
						requireWait(w, w.client.SetStatus(w.Context(), widgets, "c0ffee", "judge", true, ""), domain.RateLimited)
					}))
					time.Sleep(time.Second)
					require.NoError(w, w.readRepo())
				})
			})
		}
	}
}

func TestALimitThatNamesNoTimeBacksOff(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.hub.Inject(fakehub.Fault{Status: http.StatusTooManyRequests, Times: 3})
		for _, want := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
			require.Equal(w, want, requireWait(w, w.readRepo(), domain.RateLimited))
			time.Sleep(want)
		}
		_, known := w.client.RateLimit()
		require.False(w, known)
		require.NoError(w, w.readRepo())
		require.Equal(w, oneFreeRequest, w.cost(func() { require.NoError(w, w.readRepo()) }))
		remaining, known := w.client.RateLimit()
		require.True(w, known)
		require.Equal(w, 4999, remaining)
	})
}

func TestWritesAreSerialAndPaced(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		var arrivals []time.Duration
		start := time.Now()
		w.hub.SetLatency(time.Second)
		w.hub.Inject(fakehub.Fault{Times: fakehub.Always, Before: func() { arrivals = append(arrivals, time.Since(start)) }})
		w.client.cfg.WriteInterval = domain.Duration(2 * time.Second)
		var all sync.WaitGroup
		for range 3 {
			all.Go(func() { assert.NoError(w, w.client.SetStatus(w.Context(), widgets, "c0ffee", "judge", true, "")) })
		}
		all.Wait()
		require.Equal(w, []time.Duration{time.Second, 4 * time.Second, 7 * time.Second}, arrivals)
	})
}

func TestLinksAndRedirectsStayOnOneHost(t *testing.T) {
	for _, reply := range []alteration{
		answer(200, "[]", "Link", `<http://elsewhere.example/issues>; rel="next"`),
		answer(200, "[]", "Link", `<//127.0.0.1:2/issues>; rel="next"`),
		answer(301, "", "Location", "http://127.0.0.1:2/repos/acme/widgets/issues"),
	} {
		play(t, fakehub.Options{}, func(w *world) {
			w.client = tokenClient(hubURL, fakehub.Token, w.altered(reply))
			_, err := w.tryPoll(false)
			require.ErrorContains(w, err, "away from forge.api_url")
			require.Equal(w, 1, w.hub.Counts().Requests)
		})
	}
}

func TestEndlessListsAndDroppedWritesAreErrors(t *testing.T) {
	play(t, fakehub.Options{}, func(w *world) {
		w.client = tokenClient(hubURL, fakehub.Token, w.altered(answer(200, "[]", "Link", "<"+hubURL+`/user>; rel="next"`)))
		_, err := w.tryPoll(false)
		require.ErrorContains(w, err, "circle")

		w.client = tokenClient(hubURL, fakehub.Token, w.altered(func(r *http.Response) {
			if r.Request.Method == http.MethodPost {
				answer(301, "", "Location", hubURL+"/user")(r)
			}
		}))
		require.ErrorContains(w, w.client.SetStatus(w.Context(), widgets, "c0ffee", "judge", true, ""), "301")
	})
}

func TestRemoteGivesTheTokenOnlyToThisForge(t *testing.T) {
	for _, c := range []struct {
		api, clone string
		trusted    bool
	}{
		{"https://api.github.com", "https://github.com/a/b.git", true},
		{"https://api.acme.ghe.com", "https://acme.ghe.com/a/b.git", true},
		{"https://Git.example:443/api/v3", "https://git.example/a/b.git", true},
		{hubURL, "http://localhost:2/a/b.git", true},
		{"https://api.github.com", "http://github.com/a/b.git", false},
		{"https://api.github.com", "https://github.com.example/a/b.git", false},
		{"https://api.github.com", "https://github.com@git.example/a/b.git", false},
		{"https://api.github.com", "http://127.0.0.1/a/b.git", false},
		{"https://api.git.example", "https://git.example/a/b.git", false},
		{"https://git.example/api/v3", "https://git.example:8443/a/b.git", false},
		{hubURL, "https://git.example/a/b.git", false},
		{hubURL, "/srv/b.git", false},
	} {
		play(t, fakehub.Options{}, func(w *world) {
			client := tokenClient(c.api, fakehub.Token, w.altered(answer(200, `{"full_name":"a/b","default_branch":"trunk","clone_url":"`+c.clone+`"}`)))
			want := domain.Remote{URL: c.clone, DefaultBranch: "trunk"}
			if c.trusted {
				want.Token = fakehub.Token
			}
			require.Equal(w, want, must(client.Remote(w.Context(), widgets)), c.api)
		})
	}
}

func TestAppTokensAreRenewedByTheServersClock(t *testing.T) {
	for _, skew := range []time.Duration{-48 * time.Hour, 48 * time.Hour} {
		play(t, fakehub.Options{}, func(w *world) {
			w.hub.Advance(skew)
			w.becomeApp()
			token := func() domain.Secret { return must(w.client.Remote(w.Context(), widgets)).Token }
			first := token()
			time.Sleep(45 * time.Minute)
			require.Equal(w, first, token())
			time.Sleep(10 * time.Minute)
			second := token()
			require.NotEqual(w, first, second)
			w.hub.Revoke(fakehub.App)
			require.NotEqual(w, second, token())
			require.Empty(w, must(w.client.Whoami(w.Context())))

			w.hub.Revoke(fakehub.App)
			w.hub.Inject(fakehub.Fault{Path: "/access_tokens", Status: http.StatusNotFound})
			err := w.readRepo()
			requireWait(w, err, domain.BadCredential)
			require.NotErrorIs(w, err, domain.ErrNotFound, "an uninstalled App is not a missing repository")
		})
	}
}
