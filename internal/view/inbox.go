package view

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// InboxArgs bound an inbox.
type InboxArgs struct {
	PerReason int `json:"per_reason,omitempty"` // parked issues to list for each reason; 0 lists all
}

// Tray is what is left to people.
type Tray struct {
	Needs  []Need      `json:"needs"` // oldest first
	Parked []ParkGroup `json:"parked"`
}

// Need is one thing that waits for a person.
type Need struct {
	Kind   NeedKind   `json:"kind"`
	Key    domain.Key `json:"key,omitzero"`
	Title  string     `json:"title"`
	Since  time.Time  `json:"since,omitzero"`
	Detail string     `json:"detail,omitempty"`
	WayOut string     `json:"way_out"`
	URL    string     `json:"url,omitempty"`
}

// NeedKind is what a person is asked to do.
type NeedKind string

// Need kinds.
const (
	NeedApproval NeedKind = "approve"
	NeedReview   NeedKind = "review"
	NeedHold     NeedKind = "hold"
	NeedConfig   NeedKind = "config"
)

// ParkGroup is the open issues that are parked for one reason.
type ParkGroup struct {
	Advice
	Count  int           `json:"count"`
	Issues []ParkedIssue `json:"issues"` // oldest first
}

// ParkedIssue is a Row with the grounds for its park.
type ParkedIssue struct {
	Row
	Detail   string   `json:"detail"`
	Evidence []string `json:"evidence"`
}

func inbox(s *snapshot, args InboxArgs) (Tray, error) {
	needs, needsErr := s.needs()
	counts, countsErr := s.ParkCounts()
	tray := Tray{Needs: needs, Parked: []ParkGroup{}}
	for _, c := range counts {
		issues, err := s.Parked(c.Reason, args.PerReason)
		if err != nil {
			return Tray{}, err
		}
		tray.Parked = append(tray.Parked, ParkGroup{adviceOn(c.Reason, domain.Key{}), c.Count, mapped(issues, parkedIssue)})
	}
	return tray, errors.Join(needsErr, countsErr)
}

func parkedIssue(is *reconcile.Issue) ParkedIssue {
	parked := ParkedIssue{Row: rowOf(is), Detail: is.Park.Detail, Evidence: []string{}}
	if is.Grounded != nil && is.Park.Reason == reconcile.ParkStale {
		parked.Evidence = orEmpty(is.Grounded.Evidence)
	}
	return parked
}

func (s *snapshot) needs() ([]Need, error) {
	p, err := s.profile()
	if err != nil {
		return nil, err
	}
	issues, issuesErr := s.WithPeople()
	holds, holdsErr := s.Holds()
	needs, configErr := s.configNeeds(p.State)
	needs = append(needs, mapped(issues, NeedOf)...)
	for _, h := range standingHolds(holds, p.Profile, s.now) {
		if h.needsPerson(s.now) {
			needs = append(needs, Need{Kind: NeedHold, Title: string(h.Scope) + ": " + h.Meaning, Since: h.Since, Detail: h.Detail, WayOut: h.WayOut})
		}
	}
	slices.SortStableFunc(needs, func(a, b Need) int { return cmp.Or(a.Since.Compare(b.Since), a.Key.Compare(b.Key)) })
	return orEmpty(needs), errors.Join(issuesErr, holdsErr, configErr)
}

// NeedOf is what is asked of a person for an issue whose stage is offered or review.
func NeedOf(is *reconcile.Issue) Need {
	need, reason := Need{Kind: NeedApproval, Key: is.Key, Title: is.Upstream.Title, Since: is.Since}, reconcile.WaitApproval
	if is.Fix != nil {
		need.Kind, reason = NeedReview, reconcile.WaitReview
	}
	need.Detail, need.URL = request(is)
	need.WayOut = adviceOn(reason, is.Key).WayOut
	return need
}

// patience is how long an obstacle is left to clear by itself.
const patience = 5 * time.Minute

func (h Hold) needsPerson(now time.Time) bool {
	return h.Until.IsZero() || h.Reason == reconcile.WaitSetup || h.Reason != reconcile.WaitRateLimit && now.Sub(h.Since) >= patience
}

func (s *snapshot) configNeeds(config ConfigState) (needs []Need, err error) {
	if config.RenderError != "" {
		needs = append(needs, Need{
			Kind: NeedConfig, Title: "the manifests cannot be committed", Detail: config.RenderError,
			WayOut: "Let the token push to the config repo, or name another branch in `deploy.branch`.",
		})
	}
	if config.Error == "" {
		return needs, nil
	}
	need := Need{Kind: NeedConfig, Title: config.Trouble(), Detail: config.Error, WayOut: "Mend the config repo; `crucible validate` checks the working tree."}
	need.Since, err = s.RejectedAt()
	return append(needs, need), err
}

// Trouble is the headline for Error.
func (c ConfigState) Trouble() string {
	switch {
	case !c.InForce:
		return "there is no valid profile"
	case c.Rejected == "":
		return "the config repo cannot be read, so the last good profile stays in force"
	default:
		return "revision " + c.Rejected.Short() + " is rejected, so the last good profile stays in force"
	}
}
