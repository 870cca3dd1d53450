package controller

import (
	"maps"
	"sync"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Stats is what the controller knows of itself that the database does not.
type Stats struct {
	Queue      int
	Reconciles uint64
	Errors     uint64
	Worked     time.Duration // in all reconciles together
	// Stuck is how long the worker has been on its present key. Liveness means that this stays
	// short, whatever GitHub or a model is doing.
	Stuck  time.Duration
	Polled map[domain.Repo]time.Time // each repository's last successful poll
}

// Stats may be called from any goroutine.
func (c *Controller) Stats() Stats {
	m := &c.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	stats := m.stats
	stats.Queue, stats.Polled = c.queue.Len(), maps.Clone(stats.Polled)
	if !m.began.IsZero() {
		stats.Stuck = time.Since(m.began)
	}
	return stats
}

type meter struct {
	mu    sync.Mutex
	stats Stats
	began time.Time // zero between keys
}

func (m *meter) begin() (done func(error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.began = time.Now()
	return func(err error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.stats.Reconciles++
		m.stats.Worked += time.Since(m.began)
		if m.began = (time.Time{}); err != nil {
			m.stats.Errors++
		}
	}
}

func (m *meter) polled(repo domain.Repo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stats.Polled == nil {
		m.stats.Polled = map[domain.Repo]time.Time{}
	}
	m.stats.Polled[repo] = time.Now()
}
