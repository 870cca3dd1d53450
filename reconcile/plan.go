package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Backlog is every issue that is neither parked nor done. Those that could be picked come whole;
// the rest, which may be most, come only as counts.
type Backlog struct {
	Issues []*Issue
	Rest   []Cohort
}

// Cohort counts issues that are alike in all that could make them wait.
type Cohort struct {
	Repo     domain.Repo
	Stage    Stage
	Tier     domain.Tier
	Excluded bool // by the label rules
	Count    int
}

// Pick is a paid turn to start.
type Pick struct {
	Key    domain.Key      `json:"key"`
	Action domain.TurnKind `json:"action"`
	Max    domain.Money    `json:"max_usd"`
	Why    string          `json:"why"`
	Title  string          `json:"title"`
}

// Waiting counts the issues that wait for one reason.
type Waiting struct {
	Reason Reason `json:"reason"`
	Count  int    `json:"count"`
}

// Schedule is one admission pass.
type Schedule struct {
	Budget  Budget    `json:"budget"`
	Picks   []Pick    `json:"picks"`
	Waiting []Waiting `json:"waiting"` // the commonest reason first

	Reasons   map[domain.Key]Reason `json:"-"` // for each of Backlog.Issues that is not picked
	Exhausted []domain.Key          `json:"-"` // these should park
	Wake      time.Time             `json:"-"` // when time alone may change the answer
}

// Plan returns the paid turns to start, in order, and why the rest wait.
func Plan(backlog Backlog, ledger Ledger, p *domain.Profile, now time.Time) Schedule {
	a := newAdmission(ledger, p, now)
	s := Schedule{Budget: ledger.Budget(p), Picks: []Pick{}, Waiting: []Waiting{}, Reasons: map[domain.Key]Reason{}}
	counts := map[Reason]int{}
	for _, c := range order(backlog.Issues, p) {
		reason := a.consider(c)
		if reason == "" {
			a.admit(c)
			s.Picks = append(s.Picks, Pick{Key: c.Key, Action: c.kind, Max: c.price, Why: c.why(), Title: c.Upstream.Title})
			continue
		}
		if reason == ParkIssueCap {
			s.Exhausted = append(s.Exhausted, c.Key)
		}
		s.Reasons[c.Key] = reason
		counts[reason]++
	}
	for _, c := range backlog.Rest {
		counts[a.considerCohort(c)] += c.Count
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		s.Waiting = append(s.Waiting, Waiting{reason, counts[reason]})
	}
	slices.SortStableFunc(s.Waiting, func(a, b Waiting) int { return b.Count - a.Count })
	s.Wake = a.wake
	return s
}

// candidate is an issue with all that orders and prices it.
type candidate struct {
	*Issue
	stage    Stage
	kind     domain.TurnKind
	price    domain.Money
	tier     int
	priority int
	wanted   bool // by the label rules
}

// Urgent reports whether a person has put the issue ahead of the queue.
func (is *Issue) Urgent() bool { return is.Wish != "" || !is.BumpedAt.IsZero() }

// group puts approved runs first, then what a person asked for, then ranking.
func (c candidate) group() int {
	switch {
	case c.kind == domain.TurnRun:
		return 0
	case c.Urgent():
		return 1
	case c.kind == domain.TurnRank:
		return 2
	default:
		return 3
	}
}

func order(issues []*Issue, p *domain.Profile) []candidate {
	candidates := make([]candidate, len(issues))
	for i, is := range issues {
		repo, _ := p.Repo(is.Key.Repo)
		c := candidate{Issue: is, stage: is.Stage(), tier: is.TierOrder()}
		c.priority, c.wanted = repo.Labels.Weigh(is.Upstream.Labels)
		c.kind, c.price = is.next(p)
		candidates[i] = c
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			a.group()-b.group(),
			cmp.Compare(b.Wish, a.Wish),
			b.BumpedAt.Compare(a.BumpedAt),
			a.tier-b.tier,
			cmp.Compare(b.priority, a.priority),
			b.Upstream.UpdatedAt.Compare(a.Upstream.UpdatedAt),
			a.Key.Compare(b.Key),
		)
	})
	return candidates
}

func (c candidate) why() string {
	var parts []string
	switch {
	case c.kind == domain.TurnRun && c.Fix != nil:
		parts = append(parts, fmt.Sprintf("review round %d", c.Fix.Rounds+1))
	case c.kind == domain.TurnRun:
		parts = append(parts, "approved by "+string(c.Pack.Approval.By))
	case c.stage == StageUnranked && c.Tier() != "":
		parts = append(parts, "edited since it was ranked")
	case c.stage == StageUnranked:
		parts = append(parts, "not ranked yet")
	case c.stage == StageGrounded:
		parts = append(parts, cmp.Or(string(c.Tier()), "overruled")+", confirmed against the code")
	default:
		parts = append(parts, fmt.Sprintf("%s with %s confidence", c.Tier(), c.Ranked.Confidence))
	}
	if c.Wish != "" {
		parts = append(parts, "asked for by hand")
	} else if c.Urgent() {
		parts = append(parts, "bumped")
	}
	if c.priority != 0 {
		parts = append(parts, fmt.Sprintf("label priority %d", c.priority))
	}
	return strings.Join(append(parts, "updated "+c.Upstream.UpdatedAt.Format(time.DateOnly)), "; ")
}
