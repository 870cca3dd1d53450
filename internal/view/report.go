package view

import (
	"errors"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// ReportArgs choose a period, and the grouping of its Lines.
type ReportArgs struct {
	state.Period
	By state.Grouping `json:"by,omitempty"` // by default, day, repository and stage together
}

// Groupings are those that a user may ask for.
var Groupings = []state.Grouping{state.ByDay, state.ByRepo, state.ByStage, state.ByIssue}

// Accounts are what the loop cost over a period, and what came of it.
type Accounts struct {
	ReportArgs
	Total state.Spend `json:"total"`
	// PerMerged is all that was spent, failures included, for each merged pull request. It is null without one.
	PerMerged *domain.Money `json:"per_merged_usd"`
	Funnel    state.Funnel  `json:"funnel"`
	ByStage   []state.Spend `json:"by_stage"`
	ByRepo    []state.Spend `json:"by_repo"`
	ByDay     []state.Spend `json:"by_day"`
	Lines     []state.Spend `json:"lines"`
	Approvals Waits         `json:"waiting_for_approval"`
	Reviews   Waits         `json:"waiting_for_review"`
	Grounding Grounding     `json:"grounding"`
}

// Waits sum up the time spent waiting on people. One that still lasts counts up to now.
type Waits struct {
	Count   int     `json:"count"`
	Open    int     `json:"open"`
	Median  Seconds `json:"median_seconds"`
	Longest Seconds `json:"longest_seconds"`
	Total   Seconds `json:"total_seconds"`
}

// Seconds is a length of time.
type Seconds int64

func (s Seconds) String() string { return Span(time.Duration(s) * time.Second) }

// Grounding is what looking at the code changed.
type Grounding struct {
	Verdicts  int `json:"verdicts"`  // that followed one of the ranker's
	Overruled int `json:"overruled"` // of those, how many differed from it
	Stale     int `json:"stale"`
	// The rest is of the turns that only prescope_grounded called for: an unsure verdict is grounded anyway.
	Cost    domain.Money `json:"prescope_cost_usd"`
	Avoided int          `json:"scopes_avoided"`
	// Saved prices Avoided at the period's average scope turn. It is null without one.
	Saved *domain.Money `json:"scope_spend_avoided_usd"`
}

func report(s *snapshot, args ReportArgs) (a Accounts, err error) {
	period := args.Period
	if _, err := time.Parse(time.DateOnly, string(period.Since)); err != nil && period.Since != "" {
		return a, badArgument("%q is not a day: write YYYY-MM-DD", period.Since)
	}
	if a.Period, a.By = period, state.ByAll; args.By != "" {
		if a.By, err = oneOf("a grouping", args.By, Groupings); err != nil {
			return a, err
		}
	}
	for sums, by := range map[*[]state.Spend]state.Grouping{&a.ByStage: state.ByStage, &a.ByRepo: state.ByRepo, &a.ByDay: state.ByDay, &a.Lines: a.By} {
		if *sums, err = s.Spend(period, by); err != nil {
			return a, err
		}
		*sums = orEmpty(*sums)
	}
	slices.SortFunc(a.ByStage, func(x, y state.Spend) int {
		return slices.Index(PaidStages, x.Stage) - slices.Index(PaidStages, y.Stage)
	})
	for _, sum := range a.ByStage {
		a.Total.Amount, a.Total.Calls, a.Total.Turns = a.Total.Amount+sum.Amount, a.Total.Calls+sum.Calls, a.Total.Turns+sum.Turns
	}
	if a.Funnel, err = s.Funnel(period); a.Funnel.Merged > 0 {
		a.PerMerged = new(a.Total.Amount / domain.Money(a.Funnel.Merged))
	}
	waits, waitsErr := s.Waits(period)
	groundings, groundingsErr := s.Groundings(period)
	a.Approvals, a.Reviews = sumWaits(waits, reconcile.AwaitingApproval, s.now), sumWaits(waits, reconcile.PROpen, s.now)
	a.Grounding = sumGroundings(groundings, byStage(a.ByStage)[domain.TurnScope])
	return a, errors.Join(err, waitsErr, groundingsErr)
}

func sumWaits(waits []state.Wait, status reconcile.Status, now time.Time) (sum Waits) {
	var lengths []Seconds
	for _, w := range waits {
		if w.Status != status {
			continue
		}
		if w.Until.IsZero() {
			w.Until = now
			sum.Open++
		}
		length := Seconds(w.Until.Sub(w.From) / time.Second)
		lengths, sum.Total = append(lengths, length), sum.Total+length
	}
	if n := len(lengths); n > 0 {
		slices.Sort(lengths)
		sum.Count, sum.Median, sum.Longest = n, (lengths[(n-1)/2]+lengths[n/2])/2, lengths[n-1]
	}
	return sum
}

func sumGroundings(turns []state.Grounding, scopes state.Spend) (sum Grounding) {
	barring := []domain.Tier{domain.Stale, domain.TierN, domain.T3}
	for _, g := range turns {
		if g.Ranked != "" && g.Grounded != "" {
			sum.Verdicts++
			if g.Grounded != g.Ranked {
				sum.Overruled++
			}
			if g.Grounded == domain.Stale {
				sum.Stale++
			}
		}
		if g.Ranked == "" || g.Confidence == domain.Low {
			continue
		}
		sum.Cost += g.Spent
		if slices.Contains(barring, g.Grounded) && g.Grounded != g.Ranked && !g.Scoped {
			sum.Avoided++
		}
	}
	if scopes.Turns > 0 {
		sum.Saved = new(average(scopes) * domain.Money(sum.Avoided))
	}
	return sum
}
