package web

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
)

// metrics reads everything at each scrape, so that a figure is the database's and outlasts a restart.
func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s, time.Now()}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct {
	*Server
	started time.Time
}

// Describe is silent, since describing by collecting would read the database before it has a profile.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	fleet, err := view.Overview.Answer(context.Background(), c.local, struct{}{})
	if err != nil {
		ch <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	c.collectWorker(ch, fleet.Repos)
	scrape(ch).money(fleet)
	scrape(ch).work(fleet)
}

type scrape chan<- prometheus.Metric

func (ch scrape) send(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	ch <- prometheus.MustNewConstMetric(prometheus.NewDesc("crucible_"+name, help, nil, labels), kind, value)
}

func (ch scrape) gauge(name, help string, value float64) {
	ch.send(prometheus.GaugeValue, name, help, value, nil)
}

func gauges[K ~string, V int | float64](ch scrape, name, help, label string, keys []K, values map[K]V) {
	for _, key := range keys {
		ch.send(prometheus.GaugeValue, name, help, float64(values[key]), prometheus.Labels{label: string(key)})
	}
}

func (c collector) collectWorker(ch scrape, repos []domain.Repo) {
	stats := c.Stats()
	ch.gauge("queue_depth", "Keys waiting for the worker.", float64(stats.Queue))
	ch.gauge("worker_stuck_seconds", "How long the worker has been on its present key.", stats.Stuck.Seconds())
	ch.send(prometheus.CounterValue, "reconciles_total", "Keys that the worker has handled.", float64(stats.Reconciles), nil)
	ch.send(prometheus.CounterValue, "reconcile_errors_total", "Reconciles that could not be recorded.", float64(stats.Errors), nil)
	ch.send(prometheus.CounterValue, "reconcile_seconds_total", "Time spent in reconciles.", stats.Worked.Seconds(), nil)
	ages := map[domain.Repo]float64{}
	for _, repo := range repos {
		polled, ever := stats.Polled[repo]
		if !ever {
			polled = c.started
		}
		ages[repo] = time.Since(polled).Seconds()
	}
	gauges(ch, "poll_age_seconds", "Time since the last successful poll, or since the daemon started.", "repo", repos, ages)
	if c.RateLimit == nil {
		return
	}
	if remaining, known := c.RateLimit(); known {
		ch.gauge("forge_rate_limit_remaining", "Requests that GitHub still allows.", float64(remaining))
	}
}

func (ch scrape) money(fleet view.Fleet) {
	budget := fleet.Summary.Budget
	ch.gauge("budget_daily_usd", "The daily cap.", budget.Daily.Dollars())
	ch.gauge("budget_spent_usd", "Spent today (UTC), with open calls at their holds.", budget.Spent.Dollars())
	ch.gauge("budget_reserved_usd", "What the turns under way may still spend.", budget.Reserved.Dollars())
	ch.gauge("budget_headroom_usd", "Neither spent nor reserved today.", budget.Left().Dollars())
}

func (ch scrape) work(fleet view.Fleet) {
	summary, config := fleet.Summary, fleet.Summary.Config
	number := map[bool]float64{true: 1}
	ch.gauge("paused", "1 while the loop is paused.", number[summary.Paused])
	ch.gauge("config_valid", "1 while the config repo's newest revision is in force.", number[config.InForce && config.Error == ""])
	ch.send(prometheus.GaugeValue, "config_info", "The profile in force.", 1, prometheus.Labels{"profile": config.Profile, "revision": string(config.Revision)})
	gauges(ch, "issues", "Tracked issues.", "status", reconcile.Statuses, summary.Counts)
	kinds := append([]domain.TurnKind{domain.TurnSelftest, domain.TurnVerify}, view.PaidStages...)
	gauges(ch, "turns", "Turns under way.", "kind", kinds, summary.Turns)

	for _, w := range fleet.Waiting {
		ch.send(prometheus.GaugeValue, "issues_waiting", "Issues that wait, by reason.", float64(w.Count), prometheus.Labels{"reason": string(w.Reason)})
	}
	holds := map[reconcile.Reason]float64{}
	for _, h := range summary.Holds {
		holds[h.Reason]++
	}
	for reason, n := range holds {
		ch.send(prometheus.GaugeValue, "holds", "Holds that keep turns from starting.", n, prometheus.Labels{"reason": string(reason)})
	}
	needs, oldest := map[view.NeedKind]int{}, map[view.NeedKind]float64{}
	for _, need := range fleet.Needs {
		if needs[need.Kind]++; !need.Since.IsZero() {
			oldest[need.Kind] = max(oldest[need.Kind], summary.At.Sub(need.Since).Seconds())
		}
	}
	needKinds := []view.NeedKind{view.NeedApproval, view.NeedReview, view.NeedHold, view.NeedConfig}
	gauges(ch, "inbox", "Things that wait for a person.", "kind", needKinds, needs)
	gauges(ch, "inbox_oldest_seconds", "How long the oldest of them has waited.", "kind", needKinds, oldest)
}
