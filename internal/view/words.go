package view

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Span is a length of time in its one most telling unit.
func Span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

// Number groups a count's digits in threes.
func Number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Count is a number of things, with the noun in the plural unless there is one.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Reading says what a judge found.
func Reading(r domain.Reading) string {
	switch {
	case r.Score != nil && r.Noise > 0:
		return fmt.Sprintf("%.6g ± %.2g", *r.Score, r.Noise)
	case r.Score != nil:
		return fmt.Sprintf("%.6g", *r.Score)
	case r.Passed:
		return "passes"
	default:
		return "fails"
	}
}

// Proof says what a patch did to a judge's reading.
func Proof(p domain.Proof) string {
	text := fmt.Sprintf("%s on %s, %s with the patch", Reading(p.Before), p.Base.Short(), Reading(p.After))
	if p.Tested {
		text += "; the repository's tests pass too"
	}
	return text
}

// Took is how long a turn lasted, or has lasted.
func Took(t state.Turn, now time.Time) string {
	if !t.EndedAt.IsZero() {
		now = t.EndedAt
	}
	return Span(now.Sub(t.StartedAt))
}

// Happening is an event as one phrase.
func Happening(e state.Event) string {
	var parts []string
	switch {
	case e.To != "" && e.From == "":
		parts = append(parts, "discovered as "+string(e.To))
	case e.To != "":
		parts = append(parts, string(e.From)+" → "+string(e.To))
	}
	if e.Kind == reconcile.EventVerdict {
		e.Turn = "" // its detail says which kind of turn gave it
	}
	for _, part := range []string{string(e.Turn), string(e.Actor), e.Detail} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

// Step is a level of the funnel.
type Step struct {
	Name  string
	Count int
}

// Steps lists a funnel from its top.
func Steps(f state.Funnel) []Step {
	return []Step{{"discovered", f.Discovered}, {"ranked", f.Ranked}, {"scoped", f.Scoped}, {"run", f.Run}, {"proposed", f.Proposed}, {"merged", f.Merged}}
}

// ParseSince reads a UTC day, an RFC 3339 moment, or a length of time back from now such as 7d or 90m.
func ParseSince(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.UTC().AddDate(0, 0, -int(days)), nil
		}
	}
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return now.Add(-d), nil
	}
	return time.Time{}, errors.New("write a day such as 2027-01-31, or a length of time such as 7d or 90m")
}
