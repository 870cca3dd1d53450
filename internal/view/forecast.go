package view

import (
	"errors"
	"math"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// PaidStages are the turns that call a model, in the order of the loop.
var PaidStages = []domain.TurnKind{domain.TurnRank, domain.TurnGround, domain.TurnScope, domain.TurnRun}

// Forecast is the likely cost of taking the whole backlog as far as it will go.
type Forecast struct {
	Total  domain.Money    `json:"total_usd"`
	Days   int             `json:"days"` // at the daily cap; 0 if that is 0
	Stages []StageForecast `json:"stages"`
}

// StageForecast is one stage's part of a Forecast.
type StageForecast struct {
	Stage domain.TurnKind `json:"stage"`
	Turns int             `json:"turns"`
	Each  domain.Money    `json:"each_usd"`
	// Sample is how many turns Each is the average of. With none, Each is the turn's cap.
	Sample int          `json:"sample"`
	Total  domain.Money `json:"total_usd"`
}

func (s *snapshot) forecast(p *domain.Profile) (Forecast, error) {
	cohorts, cohortsErr := s.Cohorts(p.RepoNames())
	recent, spendErr := s.RecentSpend()
	past := byStage(recent)
	turns := expectedTurns(cohorts, past, p)
	f := Forecast{Stages: []StageForecast{}}
	for _, kind := range PaidStages {
		stage := StageForecast{Stage: kind, Turns: int(math.Round(turns[kind])), Each: p.TurnCap(kind), Sample: past[kind].Turns}
		if stage.Sample > 0 {
			stage.Each = average(past[kind])
		} else if stage.Each == 0 && stage.Turns > 0 && kind != domain.TurnRank {
			// No history and a cap of 0 say nothing of the price, and a total without it would mislead.
			return Forecast{Stages: []StageForecast{}}, errors.Join(cohortsErr, spendErr)
		}
		if stage.Total = stage.Each * domain.Money(stage.Turns); stage.Turns > 0 {
			f.Stages, f.Total = append(f.Stages, stage), f.Total+stage.Total
		}
	}
	if daily := p.Caps.Daily; daily > 0 {
		f.Days = int((f.Total + daily - 1) / daily)
	}
	return f, errors.Join(cohortsErr, spendErr)
}

func byStage(sums []state.Spend) map[domain.TurnKind]state.Spend {
	stages := map[domain.TurnKind]state.Spend{}
	for _, sum := range sums {
		stages[sum.Stage] = sum
	}
	return stages
}

func average(sum state.Spend) domain.Money { return sum.Amount / domain.Money(max(1, sum.Turns)) }

// expectedTurns sends the backlog down the loop, thinning it at each stage as the past was
// thinned. Where there is no past, every issue is taken to go on.
func expectedTurns(cohorts []reconcile.Cohort, past map[domain.TurnKind]state.Spend, p *domain.Profile) map[domain.TurnKind]float64 {
	turns := map[domain.TurnKind]float64{}
	var ranked, workable int
	for _, c := range cohorts {
		barred := c.Tier == domain.T3 && !p.AllowT3
		if c.Tier != "" {
			ranked += c.Count
			if !barred && c.Tier != domain.TierN {
				workable += c.Count
			}
		}
		switch {
		case c.Stage == reconcile.StageOffered, c.Stage == reconcile.StageApproved:
			turns[domain.TurnRun] += float64(c.Count)
		case c.Stage == reconcile.StageUnranked, c.Stage.Admits() && !barred:
			turns[c.Stage.Action(p)] += float64(c.Count)
		}
	}
	onward := func(from, to domain.TurnKind) float64 {
		if past[to].Turns == 0 {
			return 1
		}
		return share(past[to].Turns, past[from].Turns)
	}
	turns[reconcile.StageRanked.Action(p)] += turns[domain.TurnRank] * share(workable, ranked)
	turns[domain.TurnScope] += turns[domain.TurnGround] * onward(domain.TurnGround, domain.TurnScope)
	turns[domain.TurnRun] += turns[domain.TurnScope] * onward(domain.TurnScope, domain.TurnRun)
	return turns
}

func share(part, whole int) float64 {
	if part >= whole {
		return 1
	}
	return float64(part) / float64(whole)
}
