package fakehub

import (
	"strings"
	"time"
)

// Fault disturbs chosen requests, to the API or to git.
type Fault struct {
	Method string // empty matches any
	Path   string // a part of the path and query; empty matches any
	Skip   int    // matching requests to let through first
	Times  int    // matching requests to disturb: 0 means one, and Always all until Heal

	Before func() // runs first, and may use the hub: a person acting between two requests
	Status int    // answer with this status, and do nothing
	Lose   bool   // act, then drop the connection
}

// Always is the Times of a fault that lasts until Heal.
const Always = -1

// Counts are the requests served so far. Only Git counts git's.
type Counts struct {
	Requests    int
	Counted     int // those that GitHub charges to the rate limit, or refuses: all but Conditional
	Conditional int // answered 304
	Writes      int // any method but GET, the minting of App tokens aside
	Git         int
}

// Inject adds a fault.
func (h *Hub) Inject(f Fault) {
	defer h.lock()()
	if f.Times == 0 {
		f.Times = 1
	}
	h.faults = append(h.faults, &f)
}

// Heal removes every fault, and lifts Throttle.
func (h *Hub) Heal() {
	defer h.lock()()
	h.faults, h.throttled = nil, time.Time{}
}

// SetLatency delays every request.
func (h *Hub) SetLatency(d time.Duration) {
	defer h.lock()()
	h.latency = d
}

// Advance moves the hub's clock, forwards or back, and leaves the client's where it is.
func (h *Hub) Advance(d time.Duration) {
	defer h.lock()()
	h.skew += d
}

// SetLag makes each later change take d to reach the issue list.
func (h *Hub) SetLag(d time.Duration) {
	defer h.lock()()
	h.lag = d
}

// SetRateLimit gives each login a fresh hour of so many requests, in place of 5,000.
// Zero turns the limit and its headers off, as on Enterprise Server.
func (h *Hub) SetRateLimit(perHour int) {
	defer h.lock()()
	h.rateLimit = perHour
	clear(h.quotas)
}

// Throttle refuses every API request for d, as a secondary rate limit does.
func (h *Hub) Throttle(d time.Duration) {
	defer h.lock()()
	h.throttled = h.now().Add(d)
}

// Counts returns the totals.
func (h *Hub) Counts() Counts {
	defer h.lock()()
	return h.counts
}

// ResetCounts returns the totals, and starts again from zero.
func (h *Hub) ResetCounts() Counts {
	defer h.lock()()
	counts := h.counts
	h.counts = Counts{}
	return counts
}

// disturbance is what is due to happen to a request.
func (h *Hub) disturbance(method, uri string) (Fault, time.Duration) {
	defer h.lock()()
	for _, f := range h.faults {
		switch {
		case f.Times == 0, f.Method != "" && f.Method != method, !strings.Contains(uri, f.Path):
		case f.Skip > 0:
			f.Skip--
		default:
			f.Times--
			return *f, h.latency
		}
	}
	return Fault{}, h.latency
}
