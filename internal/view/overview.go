package view

import (
	"errors"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Fleet is the front page: the other queries' headlines, from one snapshot.
type Fleet struct {
	Summary Summary          `json:"status"`
	Repos   []domain.Repo    `json:"repos"`
	Needs   []Need           `json:"needs"`
	Live    []LiveTurn       `json:"live"`
	Picks   []reconcile.Pick `json:"picks"`
	Waiting []Waiting        `json:"waiting"`
	Funnel  state.Funnel     `json:"funnel"`
	Days    []state.Spend    `json:"days"` // the last thirty, each of them
}

const overviewDays = 30

func overview(s *snapshot, none struct{}) (Fleet, error) {
	p, err := s.profile()
	if err != nil {
		return Fleet{}, err
	}
	summary, statusErr := status(s, none)
	needs, needsErr := s.needs()
	live, liveErr := liveTurns(s, none)
	schedule, planErr := s.Plan(p.Profile, s.now)
	funnel, funnelErr := s.Funnel(state.Period{})
	days, daysErr := s.recentDays()
	return Fleet{summary, p.RepoNames(), needs, live, schedule.Picks, waitingOf(schedule), funnel, days},
		errors.Join(statusErr, needsErr, liveErr, planErr, funnelErr, daysErr)
}

func (s *snapshot) recentDays() ([]state.Spend, error) {
	first := s.now.AddDate(0, 0, 1-overviewDays)
	sums, err := s.Spend(state.Period{Since: domain.DayOf(first)}, state.ByDay)
	days := make([]state.Spend, overviewDays)
	for i := range days {
		if days[i].Day = domain.DayOf(first.AddDate(0, 0, i)); len(sums) > 0 && sums[0].Day == days[i].Day {
			days[i], sums = sums[0], sums[1:]
		}
	}
	return days, err
}
