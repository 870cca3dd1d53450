package state

import (
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// IssueFilter chooses issues. Its zero value chooses all.
type IssueFilter struct {
	Statuses []reconcile.Status `json:"status,omitempty"`
	Repo     domain.Repo        `json:"repo,omitempty"`
	Tier     domain.Tier        `json:"tier,omitempty"`
	Reason   reconcile.Reason   `json:"reason,omitempty"` // of a park
	Search   string             `json:"search,omitempty"` // words that the title holds, or an issue's number or key
	Offset   int                `json:"offset,omitempty"`
	Limit    int                `json:"limit,omitempty"`
}

// listOrder puts the few issues that are moving before the many that are not.
var listOrder = []reconcile.Status{
	reconcile.Running, reconcile.AwaitingApproval, reconcile.PROpen, reconcile.Scoped, reconcile.New, reconcile.Parked, reconcile.Done,
}

// clause is the conditions of a WHERE, and their arguments.
type clause struct {
	sql  string
	args []any
}

func (c clause) and(wanted bool, condition string, args ...any) clause {
	if !wanted {
		return c
	}
	return clause{c.sql + " AND " + condition, slices.Concat(c.args, args)}
}

// narrow adds the conditions that the tally can answer too.
func (f IssueFilter) narrow(c clause) clause {
	return c.and(f.Repo != "", `repo = ?`, f.Repo).and(f.Tier != "", `tier = ?`, f.Tier).and(f.Reason != "", `park_reason = ?`, f.Reason)
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// maxSearchWords and maxSearchBytes keep a search within SQLite's limits on expressions.
const (
	maxSearchWords = 20
	maxSearchBytes = 1000
)

func (f IssueFilter) search(c clause) clause {
	like := func(word string) string { return "%" + likeEscaper.Replace(word) + "%" }
	text := strings.TrimSpace(f.Search[:min(len(f.Search), maxSearchBytes)])
	if key, err := domain.ParseKey(text); err == nil {
		return c.and(true, `repo = ? AND number = ?`, key.Repo, key.Number)
	}
	if key, err := domain.ParseKey(text, ""); err == nil {
		return c.and(true, `(number = ? OR title LIKE ? ESCAPE '\')`, key.Number, like(text))
	}
	words := strings.Fields(text)
	for _, word := range words[:min(len(words), maxSearchWords)] {
		c = c.and(true, `title LIKE ? ESCAPE '\'`, like(word))
	}
	return c
}

// List reads the issues that a filter chooses: by status, and in each the latest to have entered it first.
func (r Reader) List(f IssueFilter) ([]*reconcile.Issue, error) {
	var issues []*reconcile.Issue
	for _, status := range listOrder {
		if len(f.Statuses) > 0 && !slices.Contains(f.Statuses, status) || f.Limit > 0 && len(issues) == f.Limit {
			continue
		}
		where := f.search(f.narrow(clause{`status = ?`, []any{status}}))
		rows, err := all[issueRow](r, `SELECT doc, spent FROM issues INDEXED BY issues_by_status WHERE `+where.sql+`
			ORDER BY park_reason DESC, open DESC, since DESC, repo DESC, number DESC LIMIT ? OFFSET ?`,
			slices.Concat(where.args, []any{orAll(f.Limit - len(issues)), f.Offset})...)
		skipped := f.Offset
		if err == nil && len(rows) == 0 && f.Offset > 0 {
			skipped, err = one[int](r, `SELECT count(*) FROM issues INDEXED BY issues_by_status WHERE `+where.sql, where.args...)
		}
		if err != nil {
			return nil, err
		}
		issues, f.Offset = append(issues, convert(rows, issueRow.issue)...), f.Offset-skipped
	}
	return issues, nil
}

// orAll is a LIMIT, for which nothing above zero means no limit.
func orAll(limit int) int {
	if limit <= 0 {
		return -1
	}
	return limit
}

// Counts counts by status the issues of a filter's repository, tier and reason. Every status is there.
func (r Reader) Counts(f IssueFilter) (map[reconcile.Status]int, error) {
	where := f.narrow(clause{sql: `n > 0`})
	rows, err := all[struct {
		Status reconcile.Status
		N      int
	}](r, `SELECT status, sum(n) AS n FROM tally WHERE `+where.sql+` GROUP BY status`, where.args...)
	counts := map[reconcile.Status]int{}
	for _, status := range reconcile.Statuses {
		counts[status] = 0
	}
	for _, row := range rows {
		counts[row.Status] = row.N
	}
	return counts, err
}

// RepoNames lists every repository that has ever been in the profile, in order.
func (r Reader) RepoNames() ([]domain.Repo, error) {
	return all[domain.Repo](r, `SELECT repo FROM repos ORDER BY repo`)
}

// WithPeople reads the issues whose pack or pull request waits for a person.
func (r Reader) WithPeople() ([]*reconcile.Issue, error) {
	rows, err := all[issueRow](r, `SELECT doc, spent FROM issues INDEXED BY issues_by_status
		WHERE status IN ('awaiting-approval', 'pr-open') AND stage IN ('offered', 'review')`)
	return convert(rows, issueRow.issue), err
}

// ParkCounts counts the parked issues that are still open, by reason, the commonest first.
func (r Reader) ParkCounts() ([]reconcile.Waiting, error) {
	return all[reconcile.Waiting](r, `SELECT park_reason AS reason, sum(n) AS count FROM tally
		WHERE status = 'parked' AND open AND n > 0 GROUP BY park_reason ORDER BY count DESC, reason`)
}

// Parked reads the open issues that are parked for a reason, oldest first. A limit of 0 reads all.
func (r Reader) Parked(reason reconcile.Reason, limit int) ([]*reconcile.Issue, error) {
	rows, err := all[issueRow](r, `SELECT doc, spent FROM issues INDEXED BY issues_by_status
		WHERE status = 'parked' AND park_reason = ? AND open = 1 ORDER BY since, repo, number LIMIT ?`, reason, orAll(limit))
	return convert(rows, issueRow.issue), err
}

// Cohorts counts the issues of some repositories that the label rules let in, by stage and tier.
func (r Reader) Cohorts(repos []domain.Repo) ([]reconcile.Cohort, error) {
	return all[reconcile.Cohort](r, `SELECT stage, tier, sum(n) AS count FROM tally
		WHERE n > 0 AND NOT excluded AND repo IN (SELECT value FROM json_each(?)) GROUP BY stage, tier`, asDoc(repos))
}

// RejectedAt is when the config repo was last found wanting, or the zero time.
func (r Reader) RejectedAt() (time.Time, error) {
	at, err := one[millis](r, `SELECT coalesce(max(at), 0) FROM events INDEXED BY events_rejected WHERE kind = 'config-rejected'`)
	return at.time(), err
}

// ConfigSeq is the number of the event at which the profile in force took force, or 0.
func (r Reader) ConfigSeq() (int64, error) {
	return orZero(one[int64](r, `SELECT seq FROM events WHERE kind = 'config' ORDER BY seq DESC LIMIT 1`))
}
