package forge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

const (
	leastSilence = time.Minute // GitHub's advice for a limit that names no time
	mostSilence  = time.Hour + time.Minute
	maxRefusal   = 64 << 10
)

var errElsewhere = errors.New("refused to follow a link or redirect away from forge.api_url")

// gate is the last thing that every request passes, redirects and token renewals included. So it
// alone has to keep credentials on one host, and keep the silence that a rate limit asks for.
type gate struct {
	base *url.URL
	next http.RoundTripper

	mu      sync.Mutex
	skew    time.Duration // the server's clock less ours
	silent  time.Time     // until when, by our clock
	strikes int           // rate limits in a row that named no time
	left    int
	reset   time.Time // when left stops being true, by our clock
}

func (g *gate) RoundTrip(r *http.Request) (*http.Response, error) {
	var err error
	if origin(r.URL) != origin(g.base) {
		err = fmt.Errorf("%w, to %s", errElsewhere, origin(r.URL))
	} else if wait := g.wait(); wait > 0 {
		err = rateLimited(wait)
	}
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	resp, err := g.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	limited := isRateLimit(resp)
	g.observe(resp.Header, limited)
	if limited {
		resp.Body.Close()
		return nil, rateLimited(g.wait())
	}
	// go-github would keep a silence of its own by this header, and judge it by our clock.
	resp.Header.Del("X-RateLimit-Reset")
	return resp, nil
}

func isRateLimit(resp *http.Response) bool {
	if resp.StatusCode != http.StatusForbidden {
		return resp.StatusCode == http.StatusTooManyRequests
	}
	// A secondary limit may show only in the text. A reply cut short is judged by what arrived.
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(text))
	text = bytes.ToLower(text)
	return resp.Header.Get("Retry-After") != "" || resp.Header.Get("X-RateLimit-Remaining") == "0" ||
		bytes.Contains(text, []byte("rate limit")) || bytes.Contains(text, []byte("abuse detection"))
}

// observe learns from a reply. Every wait is a difference between two of the server's own times.
func (g *gate) observe(header http.Header, limited bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		g.skew = date.Sub(now)
	}
	serverNow := now.Add(g.skew)
	var wait time.Duration
	if left, err := strconv.Atoi(header.Get("X-RateLimit-Remaining")); err == nil {
		reset, _ := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
		window := time.Unix(reset, 0).Sub(serverNow)
		g.left, g.reset = left, now.Add(window)
		if left == 0 {
			wait = window
		}
	}
	if !limited {
		g.strikes = 0
	} else if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		wait = max(wait, time.Duration(seconds)*time.Second, time.Second)
	} else if wait <= 0 {
		wait = leastSilence << min(g.strikes, 5)
		g.strikes++
	}
	if until := now.Add(min(wait, mostSilence)); until.After(g.silent) {
		g.silent = until
	}
}

// wait is how much longer nothing may be sent.
func (g *gate) wait() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return max(0, time.Until(g.silent))
}

func rateLimited(wait time.Duration) error {
	return &domain.WaitError{Obstacle: domain.RateLimited, After: wait, Err: fmt.Errorf("GitHub's rate limit is reached: waiting %s", wait.Round(time.Second))}
}

func (g *gate) remaining() (int, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.left, time.Now().Before(g.reset)
}

// serverNow is the server's time as best we know it, up to a second behind.
func (g *gate) serverNow() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Now().Add(g.skew)
}
