package state

import (
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// Period is the part of the history that a report covers. Its zero value is all of it.
type Period struct {
	Since domain.Day  `json:"since,omitempty"` // the first day
	Repo  domain.Repo `json:"repo,omitempty"`
}

func (p Period) ofRepo() clause { return clause{sql: `true`}.and(p.Repo != "", `repo = ?`, p.Repo) }

func (p Period) ofDays() clause { return p.ofRepo().and(p.Since != "", `day >= ?`, p.Since) }

func (p Period) start() millis {
	t, _ := time.Parse(time.DateOnly, string(p.Since))
	return toMillis(t)
}

// Spend is a sum over the ledger. What its Grouping does not distinguish is empty.
type Spend struct {
	Day    domain.Day      `json:"day,omitempty"`
	Repo   domain.Repo     `json:"repo,omitempty"`
	Stage  domain.TurnKind `json:"stage,omitempty"`
	Number int             `json:"number,omitempty"`
	Title  string          `json:"title,omitempty"`
	Amount domain.Money    `json:"spent_usd"`
	Calls  int             `json:"calls"`
	Turns  int             `json:"turns"` // that ended, having spent something
}

// Grouping is what a Spend distinguishes.
type Grouping string

// Groupings.
const (
	ByDay   Grouping = "day"
	ByRepo  Grouping = "repo"
	ByStage Grouping = "stage"
	ByIssue Grouping = "issue"
	ByAll   Grouping = "day, repo, stage"
)

// Spend sums the ledger, in the order of the grouping; issues come dearest first. An open call counts at its hold.
func (r Reader) Spend(p Period, by Grouping) ([]Spend, error) {
	where := p.ofDays()
	if by == ByIssue {
		return all[Spend](r, `SELECT repo, number, title, amount, calls, turns FROM (
				SELECT repo, number, sum(amount) AS amount, count(*) AS calls, count(DISTINCT turn) FILTER (WHERE counted) AS turns
				FROM (SELECT c.day, amount, turn, repo, number, ended_at IS NOT NULL AND spent > 0 AS counted FROM calls c JOIN turns t ON t.id = turn)
				WHERE `+where.sql+` GROUP BY repo, number)
			JOIN issues USING (repo, number) ORDER BY amount DESC, repo, number`, where.args...)
	}
	return all[Spend](r, `SELECT `+string(by)+`, sum(amount) AS amount, sum(calls) AS calls, sum(turns) AS turns
		FROM (SELECT *, kind AS stage FROM spend WHERE `+where.sql+`) GROUP BY `+string(by)+` ORDER BY `+string(by), where.args...)
}

// RecentSpend sums by stage the ledger's last thirty days, counted back from its last call.
func (r Reader) RecentSpend() ([]Spend, error) {
	since, err := one[domain.Day](r, `SELECT coalesce(date(max(day), '-29 days'), '') FROM spend`)
	if err != nil {
		return nil, err
	}
	return r.Spend(Period{Since: since}, ByStage)
}

// Funnel counts the issues that first came so far within a period.
type Funnel struct {
	Discovered int `json:"discovered"`
	Ranked     int `json:"ranked"`
	Scoped     int `json:"scoped"`
	Run        int `json:"run"`
	Proposed   int `json:"proposed"`
	Merged     int `json:"merged"`
}

// Funnel reads the funnel. Over the whole history its time does not grow with the backlog.
func (r Reader) Funnel(p Period) (Funnel, error) {
	where := p.ofRepo()
	query, args := `SELECT coalesce(sum(n), 0) AS discovered, coalesce(sum(n) FILTER (WHERE tier != ''), 0) AS ranked FROM tally WHERE `+where.sql, where.args
	if p.Since != "" {
		query = `SELECT count(*) FILTER (WHERE kind = 'status') AS discovered, count(*) FILTER (WHERE kind = 'verdict') AS ranked
			FROM (SELECT kind FROM events WHERE kind IN ('status', 'verdict') AND ` + where.sql + ` GROUP BY repo, number, kind HAVING min(at) >= ?)`
		args = append(args, p.start())
	}
	f, err := one[Funnel](r, query, args...)
	for status, n := range map[reconcile.Status]*int{reconcile.Scoped: &f.Scoped, reconcile.Running: &f.Run, reconcile.PROpen: &f.Proposed, reconcile.Done: &f.Merged} {
		if err == nil {
			step := where.and(true, `to_status = ?`, status)
			*n, err = one[int](r, `SELECT count(*) FROM (SELECT 1 FROM events INDEXED BY events_milestones
				WHERE to_status NOT IN ('', 'new', 'parked') AND `+step.sql+` GROUP BY repo, number HAVING min(at) >= ?)`, append(step.args, p.start())...)
		}
	}
	return f, err
}

// Wait is a time for which a pack or a pull request was with people.
type Wait struct {
	Status      reconcile.Status // AwaitingApproval or PROpen
	From, Until time.Time        // Until is zero while it lasts
}

// Waits lists the waits that began in a period. A pack's ends at a person's word, though its
// run may have to wait on for a slot or for money.
func (r Reader) Waits(p Period) ([]Wait, error) {
	type row struct {
		Status     reconcile.Status
		At, Ending millis
	}
	where := p.ofRepo()
	rows, err := all[row](r, `SELECT to_status AS status, at, ending FROM (
			SELECT from_status, to_status, at, lead(at, 1, 0) OVER (PARTITION BY repo, number ORDER BY seq) AS ending FROM events
			WHERE (from_status IN ('awaiting-approval', 'pr-open') OR to_status IN ('awaiting-approval', 'pr-open') OR kind = 'approval')
			AND (repo, number) IN (SELECT repo, number FROM events INDEXED BY events_milestones WHERE to_status NOT IN ('', 'new', 'parked') AND `+where.sql+`))
		WHERE (to_status = 'pr-open' OR to_status = 'awaiting-approval' AND from_status != 'running') AND at >= ?`, append(where.args, p.start())...)
	return convert(rows, func(w row) Wait { return Wait{w.Status, w.At.time(), w.Ending.time()} }), err
}

// Grounding is a ground turn, beside the ranker's verdict before it.
type Grounding struct {
	Ranked     domain.Tier
	Confidence domain.Confidence
	Grounded   domain.Tier // empty if the turn gave no verdict
	Spent      domain.Money
	Scoped     bool // a scope turn has followed it
}

// Groundings lists the ground turns that began in a period.
func (r Reader) Groundings(p Period) ([]Grounding, error) {
	where := p.ofDays()
	return all[Grounding](r, `SELECT coalesce(k.result ->> '$.verdict.tier', '') AS ranked, coalesce(k.result ->> '$.verdict.confidence', '') AS confidence,
			coalesce(g.result ->> '$.verdict.tier', '') AS grounded, g.spent,
			EXISTS (SELECT 1 FROM turns WHERE (repo, number) = (g.repo, g.number) AND kind = 'scope' AND id > g.id) AS scoped
		FROM (SELECT * FROM turns WHERE kind = 'ground' AND `+where.sql+`) g
		LEFT JOIN turns k ON k.id = (SELECT max(id) FROM turns WHERE (repo, number) = (g.repo, g.number) AND kind = 'rank' AND outcome = 'done' AND id < g.id)`,
		where.args...)
}
