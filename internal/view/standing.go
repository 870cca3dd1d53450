package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// Advice is a reason in words, and what would end it.
type Advice struct {
	Reason  reconcile.Reason `json:"reason"`
	Meaning string           `json:"meaning"`
	WayOut  string           `json:"way_out"`
}

// adviceOn leaves KEY standing in the way out, unless it is about one issue.
func adviceOn(reason reconcile.Reason, key domain.Key) Advice {
	advice := Advice{reason, reason.Meaning(), reason.WayOut()}
	if !key.IsZero() {
		advice.WayOut = strings.ReplaceAll(advice.WayOut, "KEY", key.String())
	}
	return advice
}

// Standing is what an issue waits for, or why it is parked.
type Standing struct {
	Advice
	Detail string          `json:"detail,omitempty"`
	URL    string          `json:"url,omitempty"`  // where a person can act
	Until  time.Time       `json:"until,omitzero"` // when time alone ends the wait
	Pick   *reconcile.Pick `json:"pick,omitempty"` // the turn that the next admission pass starts
}

// standing is nil for an issue that is done.
func (s *snapshot) standing(is *reconcile.Issue, p *domain.Profile) (*Standing, error) {
	if is.Status == reconcile.Done {
		return nil, nil
	}
	if park := is.Park; park != nil {
		st := &Standing{Advice: adviceOn(park.Reason, is.Key), Detail: park.Detail}
		if park.Actor != "" {
			st.Detail = strings.TrimSpace(fmt.Sprintf("%s (by %s)", park.Detail, park.Actor))
		}
		return st, nil
	}
	schedule, err := s.Plan(p, s.now, is.Key)
	if err != nil {
		return nil, err
	}
	for _, pick := range schedule.Picks {
		if pick.Key == is.Key {
			detail := fmt.Sprintf("The next pass starts its %s turn, for at most %s (%s).", pick.Action, pick.Max, pick.Why)
			return &Standing{Advice: adviceOn(reconcile.WaitQueued, is.Key), Detail: detail, Pick: &pick}, nil
		}
	}
	holds, err := s.Holds()
	st := &Standing{Advice: adviceOn(schedule.Reasons[is.Key], is.Key)}
	repo, _ := p.Repo(is.Key.Repo)
	if hold, held := holds.Blocking(p, repo, is.Stage().Action(p), s.now); held && hold.Reason == st.Reason {
		st.Detail, st.Until = hold.Detail, hold.Until
	} else {
		st.particulars(is, p, schedule.Budget)
	}
	return st, err
}

// particulars adds what the issue itself can tell about its wait.
func (st *Standing) particulars(is *reconcile.Issue, p *domain.Profile, budget reconcile.Budget) {
	switch st.Reason {
	case reconcile.WaitApproval, reconcile.WaitReview:
		st.Detail, st.URL = request(is)
	case reconcile.WaitBackoff:
		st.Detail, st.Until = is.Retry.Cause, is.Retry.NotBefore
	case reconcile.WaitSettle:
		st.Until = is.EditedAt.Add(p.Cadence.Settle.Std())
	case reconcile.WaitRival:
		st.Detail = fmt.Sprintf("Pull request %s would close it.", domain.Key{Repo: is.Key.Repo, Number: is.Rival})
	case reconcile.WaitPaused:
		st.Detail = pausedByProfile
	case reconcile.WaitDaily:
		st.Detail = fmt.Sprintf("%s of today's %s is left.", budget.Left(), budget.Daily)
	case reconcile.WaitWorking:
		if turn := is.Turn; turn != nil {
			st.Detail = fmt.Sprintf("Turn %s has started.", turn.Name)
		}
	default:
	}
}

const pausedByProfile = "The profile says `paused: true`."

// request is what is asked of a person for an issue on offer or in review, and where.
func request(is *reconcile.Issue) (detail, url string) {
	if fix := is.Fix; fix != nil {
		if fix.Held {
			detail = "CI is held until a writer comments `/crucible ready`."
		}
		return detail, fix.URL
	}
	detail = fmt.Sprintf("Approving pack %s lets it spend up to %s, and %s with its review rounds.", is.Pack.Digest.Short(), is.Pack.Terms.Run, is.Pack.Terms.Ceiling)
	if is.PackOutdated() {
		detail += " The issue has changed since the pack was written."
	}
	return detail, is.Pack.Offer.URL
}
