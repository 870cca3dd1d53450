package gateway

import (
	"context"
	"errors"
	"sort"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Output limits, in tokens.
const (
	// A turn's calls get firstCeiling at most, whatever they ask, so that one call neither locks the
	// others out nor loses much when its stream is cut. A reply that reaches the ceiling doubles it.
	firstCeiling = 32_000
	lastCeiling  = 128_000
	// ampleOutput is the least that a call takes while open calls may yet give money back.
	ampleOutput = 16_000
	// leastOutput is the least that is worth a call.
	leastOutput = 2_048
)

// What one turn may have under way; further calls wait.
const (
	turnMemory = 2 * maxBody
	turnCalls  = 256
)

// turn is what the gateway remembers of a turn. The cap depends on none of it: after a
// restart, bounds are looser until the provider has counted the conversation again.
type turn struct {
	ctx          context.Context // ends with the turn
	abort        context.CancelFunc
	calls        sync.WaitGroup
	memory       *semaphore.Weighted
	unknownBetas sync.Map      // those that the provider has refused
	queue        chan struct{} // taken by the one call that is asking for money; the rest wait in order

	mu      sync.Mutex
	open    int           // holds not yet settled
	settled chan struct{} // closed and replaced at each settlement
	ceiling int64
	history history
}

func newTurn() *turn {
	t := &turn{memory: semaphore.NewWeighted(turnMemory), queue: make(chan struct{}, 1), settled: make(chan struct{}), ceiling: firstCeiling}
	t.ctx, t.abort = context.WithCancel(context.Background())
	return t
}

// begin counts a call in, unless the turn has ended.
func (t *turn) begin() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.calls.Add(1)
	return true
}

func (t *turn) end() {
	t.mu.Lock()
	t.abort()
	t.mu.Unlock()
	t.calls.Wait()
}

// admission is a hold, and the output limit that it pays for.
type admission struct {
	domain.Hold
	limit int64
	index int // in the turn's history
}

// admit holds a call's worst case. While other calls of the turn are open, a refusal only means
// that their holds are in the way, so it waits for each to settle and asks again.
func (t *turn) admit(client context.Context, ledger Ledger, grant domain.Grant, req *request) (admission, error) {
	select {
	case t.queue <- struct{}{}:
		defer func() { <-t.queue }()
	case <-client.Done():
		return admission{}, client.Err()
	}
	for {
		if err := errors.Join(client.Err(), t.ctx.Err()); err != nil {
			return admission{}, err
		}
		t.mu.Lock()
		prompt, most, alone, settled := t.history.bound(req), min(req.maxTokens, t.ceiling), t.open == 0, t.settled
		t.mu.Unlock()
		least := min(most, ampleOutput)
		if alone {
			least = min(most, leastOutput)
		}
		worst := func(output int64) domain.Money { return grant.Price.Worst(prompt, output, req.caching) }

		// A cancelled Hold might commit and still fail, which would leave a hold that nobody settles.
		hold, err := ledger.Hold(context.WithoutCancel(client), grant.Turn, worst(least), worst(most))
		if err == nil {
			limit := int64(sort.Search(int(most), func(n int) bool { return worst(int64(n)+1) > hold.Amount }))
			t.mu.Lock()
			defer t.mu.Unlock()
			t.open++
			return admission{hold, limit, t.history.opened(limit)}, nil
		}
		if overCap := new(domain.OverCapError); alone || !errors.As(err, &overCap) {
			return admission{}, err
		}
		select {
		case <-settled:
		case <-client.Done():
		}
	}
}

// release learns from a settled call, and wakes the call that waits for its money.
func (t *turn) release(a admission, req *request, end ending) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if end.usage != nil {
		t.history.counted(a.index, req, *end.usage)
		if end.usage.Output >= t.ceiling {
			t.ceiling = min(2*t.ceiling, lastCeiling)
		}
	} else if end.unbilled {
		t.history.outputs[a.index] = 0
	}
	t.open--
	close(t.settled)
	t.settled = make(chan struct{})
}
