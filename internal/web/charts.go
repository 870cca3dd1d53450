package web

import (
	"fmt"
	"math"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// percent is a length in an SVG. Charts are laid out in these, so they stretch and their labels do not.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func percentOf(part, whole float64) percent {
	if share := part / whole; share > 0 { // and so not NaN
		return percent(100 * min(1, share))
	}
	return 0
}

type gauge struct{ Spent, Reserved percent }

// gaugeOf is full when a lowered cap is below what has been spent.
func gaugeOf(b reconcile.Budget) gauge {
	whole := max(b.Daily, b.Spent+b.Reserved).Dollars()
	return gauge{percentOf(b.Spent.Dollars(), whole), percentOf(b.Reserved.Dollars(), whole)}
}

type dayChart struct {
	Bars  []dayBar
	Cap   percent // from the top
	Total domain.Money
}

type dayBar struct {
	state.Spend
	X, Y, Width, Height percent
}

func dayChartOf(days []state.Spend, daily domain.Money) dayChart {
	var chart dayChart
	most := daily
	for _, day := range days {
		most, chart.Total = max(most, day.Amount), chart.Total+day.Amount
	}
	top, pitch := 1.02*most.Dollars(), 100/percent(len(days))
	for i, day := range days {
		height := max(1, percentOf(day.Amount.Dollars(), top))
		chart.Bars = append(chart.Bars, dayBar{day, pitch * (percent(i) + 0.12), 100 - height, pitch * 0.76, height})
	}
	chart.Cap = 100 - percentOf(daily.Dollars(), top)
	return chart
}

type funnelBar struct {
	view.Step
	Width percent
}

// funnelOf is logarithmic, or a dozen merges would not show beside thousands of issues.
func funnelOf(f state.Funnel) (bars []funnelBar) {
	for _, step := range view.Steps(f) {
		bars = append(bars, funnelBar{step, percentOf(math.Log1p(float64(step.Count)), math.Log1p(float64(f.Discovered)))})
	}
	return bars
}

// plot is a run's readings by iteration.
type plot struct {
	Turn   state.Turn
	Points []point
	Best   []segment // joins the base and the candidates that were kept
}

type point struct {
	X, Y              percent
	Name, Value, Fate string
}

type segment struct{ From, To point }

func plotsOf(story view.Story) (plots []plot) {
	var base *domain.Reading
	for _, turn := range story.Turns {
		switch proof := turn.Result.Proof; {
		case proof != nil && turn.Kind == domain.TurnSelftest:
			base = &proof.Before
		case proof != nil:
			base = &proof.After // a review round starts from what was verified
		case len(turn.Result.Iterations) > 0:
			plots = append(plots, plotOf(turn, base))
		}
	}
	return plots
}

func plotOf(turn state.Turn, base *domain.Reading) plot {
	p := plot{Turn: turn}
	var readings []domain.Reading
	add := func(name, fate string, r domain.Reading) {
		p.Points, readings = append(p.Points, point{Name: name, Value: view.Reading(domain.Reading{Passed: r.Passed, Score: r.Score}), Fate: fate}), append(readings, r)
	}
	if base != nil {
		add("base", "base", *base)
	}
	for i, it := range turn.Result.Iterations {
		add(fmt.Sprint(i+1), map[bool]string{true: "kept", false: "restored"}[it.Kept], it.Reading)
	}
	var best *point
	for i, height := range heights(readings) {
		at := &p.Points[i]
		at.X, at.Y = percentOf(float64(i)+0.5, float64(len(readings))), 76-0.6*height
		if at.Fate == "restored" {
			continue
		}
		if best != nil {
			p.Best = append(p.Best, segment{*best, *at})
		}
		best = at
	}
	return p
}

// heights spans the scores. Without any, a pass is at the top and a failure at the bottom.
func heights(readings []domain.Reading) []percent {
	low, high := math.Inf(1), math.Inf(-1)
	for _, r := range readings {
		if r.Score != nil {
			low, high = min(low, *r.Score), max(high, *r.Score)
		}
	}
	all := make([]percent, len(readings))
	for i, r := range readings {
		if r.Score != nil {
			all[i] = percentOf(*r.Score-low, high-low)
		} else if r.Passed {
			all[i] = 100
		}
	}
	return all
}
