package web

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// templateFuncs return plain values. None returns markup, so the templates escape everything.
func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"number": view.Number, "count": view.Count, "reading": view.Reading, "proof": view.Proof, "happening": view.Happening,
		"statuses": func() []reconcile.Status { return reconcile.Statuses },
		"tiers":    func() []domain.Tier { return view.Tiers },
		"ago":      func(t time.Time) string { return view.Span(time.Since(t)) },
		"until":    func(t time.Time) string { return view.Span(time.Until(t)) },
		"took":     func(t state.Turn) string { return view.Took(t, time.Now()) },
		"stamp":    func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"midnight": domain.NextDay,
		"href":     func(k domain.Key) string { return fmt.Sprintf("/issues/%s/%d", k.Repo, k.Number) },
		"add":      func(a, b int) int { return a + b },
		"sub":      func(a, b int) int { return a - b },
		"min":      func(a, b int) int { return min(a, b) },
		"frame":    func(section string, title any) frame { return frame{section, inert.Line(fmt.Sprint(title))} },
		"sum":      sum, "clip": inert.Head, "spans": spans, "listing": listingOf, "diff": diffOf, "newest": newest,
		"gauge": gaugeOf, "share": func(part, whole domain.Money) percent { return percentOf(part.Dollars(), whole.Dollars()) },
		"dayChart": dayChartOf, "funnel": funnelOf, "plots": plotsOf,
	}
}

// frame is what the layout needs to know of a page.
type frame struct{ Section, Title string }

func sum(counts map[reconcile.Status]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// span is a stretch of text with a class.
type span struct{ Class, Text string }

// spans marks what our own sentences put between backticks.
func spans(text string) (parts []span) {
	for i, part := range strings.Split(text, "`") {
		parts = append(parts, span{[]string{"", "code"}[i%2], part})
	}
	return parts
}

// A page shows so much of a file and of a timeline. `crucible show` has the rest.
const (
	maxListing = 64 << 10
	maxEvents  = 100
)

// listing is the start of a file.
type listing struct {
	Spans []span
	Cut   bool
}

func listingOf(text string) listing {
	return listing{[]span{{"", inert.Head(text, maxListing)}}, len(text) > maxListing}
}

func diffOf(patch string) listing {
	l, inHunk := listing{Cut: len(patch) > maxListing}, false
	for line := range strings.Lines(inert.Head(patch, maxListing)) {
		inHunk = strings.HasPrefix(line, "@@") || inHunk && !strings.HasPrefix(line, "diff ")
		class := "file"
		if inHunk {
			class = map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]]
		}
		if last := len(l.Spans) - 1; last >= 0 && l.Spans[last].Class == class && len(l.Spans[last].Text) < 4<<10 {
			l.Spans[last].Text += line
		} else {
			l.Spans = append(l.Spans, span{class, line})
		}
	}
	return l
}

// newest leaves out the start of a turn whose end it shows.
func newest(events []state.Event) (shown []state.Event) {
	ended := map[domain.TurnName]bool{}
	for _, e := range slices.Backward(events[max(0, len(events)-maxEvents):]) {
		if e.Kind != reconcile.EventTurnStart || !ended[e.Turn] {
			shown = append(shown, e)
		}
		ended[e.Turn] = ended[e.Turn] || e.Kind == reconcile.EventTurnEnd
	}
	return shown
}
