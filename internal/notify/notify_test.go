package notify_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/notify"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/reconcile"
)

// chat is a webhook, and the loop that tells it things.
type chat struct {
	*viewtest.World
	t        *testing.T
	server   *httptest.Server
	env      domain.Env
	messages chan string
	failures atomic.Int32 // still to come
	log      strings.Builder
}

func newChat(t *testing.T) *chat {
	c := &chat{World: viewtest.New(t), t: t, messages: make(chan string, 100)}
	c.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.failures.Add(-1) >= 0 {
			http.Error(w, r.URL.Path, http.StatusServiceUnavailable)
			return
		}
		var message struct{ Text string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		c.messages <- message.Text
	}))
	t.Cleanup(c.server.Close)
	c.env = testenv.Env(t, "HOOK="+c.server.URL+"/services/made-up\n")
	return c
}

func (c *chat) enable(name domain.EnvName) {
	c.Configure(func(p *domain.Profile) { p.Notify.WebhookEnv = name })
}

func (c *chat) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&c.log, nil)) }

func (c *chat) flush() (heard []string) {
	notify.Flush(c.t.Context(), c.Store, c.env, c.logger())
	for len(c.messages) > 0 {
		heard = append(heard, <-c.messages)
	}
	return heard
}

func TestNewsIsToldOnceAndHistoryNever(t *testing.T) {
	c := newChat(t)
	c.Add(viewtest.Key(1), "Before the webhook", viewtest.Offered)
	c.enable("HOOK")
	c.Add(viewtest.Key(2), "On offer", viewtest.Offered)
	c.Add(viewtest.Key(3), "In review", viewtest.Proposed)
	c.Add(viewtest.Key(4), "Approved meanwhile", viewtest.Approved)
	c.Reject("caps.daly_usd: unknown field")
	for _, c.Now = range []time.Time{time.Now().AddDate(0, 0, -2), time.Now()} {
		c.Log(domain.Key{}, reconcile.Event{Kind: reconcile.EventBudget, Detail: "on " + string(domain.DayOf(c.Now))})
	}
	heard := c.flush()
	require.Len(t, heard, 1)
	notes := strings.Split(heard[0], "\n\n")
	require.Len(t, notes, 4)
	require.Contains(t, notes[0], "A pack awaits approval: acme/widgets#2 `On offer`\nhttps://forge.example/acme/widgets/pull/200002")
	require.Contains(t, notes[1], "awaits review: acme/widgets#3")
	require.Contains(t, notes[2], "0badc0ffee15 is rejected")
	require.Contains(t, notes[3], "budget for today is spent: on "+string(domain.DayOf(c.Now)))

	c.Restart()
	require.Empty(t, c.flush())

	c.enable("")
	require.Empty(t, c.flush())
	c.Add(viewtest.Key(5), "While it was off", viewtest.Offered)
	c.enable("HOOK")
	require.Empty(t, c.flush())
}

func TestABurstIsToldInFull(t *testing.T) {
	c := newChat(t)
	c.enable("HOOK")
	for n := 1; n <= 20; n++ {
		c.Add(viewtest.Key(n), fmt.Sprint("Issue ", n), viewtest.Offered)
	}
	heard := c.flush()
	require.Len(t, heard, 3)
	require.Equal(t, 20, strings.Count(strings.Join(heard, "\n"), "awaits approval"))
}

func TestATitleMentionsNobody(t *testing.T) {
	c := newChat(t)
	c.enable("HOOK")
	c.Add(viewtest.Key(1), viewtest.Hostile+" <https://evil.example|click>", viewtest.Offered)
	headline, _, _ := strings.Cut(c.flush()[0], "\n")
	require.Contains(t, headline, "&lt;!channel&gt;")
	require.NotRegexp(t, `[<>\x1b]|@here|://`, headline)
	require.Equal(t, 2, strings.Count(headline, "`"))
}

func TestFollowRetries(t *testing.T) {
	c := newChat(t)
	c.enable("HOOK")
	c.failures.Store(1)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		notify.Follow(ctx, c.Store, c.env, c.logger())
		close(done)
	}()
	c.Add(viewtest.Key(1), "On offer", viewtest.Offered)
	require.Contains(t, <-c.messages, "acme/widgets#1")
	stop()
	<-done
	require.Contains(t, c.log.String(), "503")
	require.NotContains(t, c.log.String(), "made-up")
}

func TestAnUndeliveredMessageIsKeptAndTheURLNeverLogged(t *testing.T) {
	c := newChat(t)
	c.enable("HOOK")
	c.Add(viewtest.Key(1), "On offer", viewtest.Offered)
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for _, url := range []string{hangsUp.URL + "/made-up", "made-up"} {
		ctx, giveUp := context.WithCancel(t.Context())
		log := slog.New(slog.NewTextHandler(&c.log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			giveUp() // at the first complaint
			return a
		}}))
		notify.Flush(ctx, c.Store, testenv.Env(t, "HOOK="+url), log)
		giveUp()
	}
	require.Equal(t, 2, strings.Count(c.log.String(), "cannot notify"))
	require.NotRegexp(t, `made-up|127\.0\.0\.1`, c.log.String())
	require.Len(t, c.flush(), 1)
}
