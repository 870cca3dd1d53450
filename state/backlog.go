package state

import (
	"errors"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// Plan is the next admission pass under p, which need not be the profile in force. The daemon
// and `crucible plan` both come through here. The answer has a reason for each of also.
func (r Reader) Plan(p *domain.Profile, now time.Time, also ...domain.Key) (reconcile.Schedule, error) {
	ledger, err := r.Ledger(now)
	if err != nil {
		return reconcile.Schedule{}, err
	}
	backlog, err := r.Backlog(p, ledger, now, also...)
	lifted, liftErr := r.liftedBy(p, now)
	backlog.Issues = append(backlog.Issues, lifted...)
	return reconcile.Plan(backlog, ledger, p, now), errors.Join(err, liftErr)
}

// liftedBy returns the parked issues as a daemon would leave them on taking up p's caps, which it
// does before it picks anything.
func (r Reader) liftedBy(p *domain.Profile, now time.Time) (lifted []*reconcile.Issue, err error) {
	inForce, err := orZero(one[doc[domain.Caps]](r, `SELECT doc -> '$.profile.caps' FROM facts WHERE name = ? AND EXISTS (SELECT 1 `+restingOnCap+`)`, string(ConfigFact)))
	if err != nil || inForce.v == p.Caps {
		return nil, err
	}
	rows, err := all[issueRow](r, `SELECT doc, spent `+restingOnCap)
	for _, row := range rows {
		if is := reconcile.Decide(reconcile.Snapshot{Issue: row.issue()}, p, now).Issue; is.Park == nil {
			lifted = append(lifted, is)
		}
	}
	return lifted, err
}

// PlanWishes is the admission pass of a command that works, without a daemon, on those of the
// issues wished for that it attends to.
func (r Reader) PlanWishes(p *domain.Profile, now time.Time, attends func(domain.Key) bool) (reconcile.Schedule, error) {
	ledger, err := r.Ledger(now)
	if err != nil {
		return reconcile.Schedule{}, err
	}
	rows, err := all[issueRow](r, `SELECT doc, spent FROM issues INDEXED BY issues_pinned WHERE pinned`)
	wished := slices.DeleteFunc(convert(rows, issueRow.issue), func(is *reconcile.Issue) bool { return is.Wish == "" || !attends(is.Key) })
	return reconcile.Plan(reconcile.Backlog{Issues: wished}, ledger, p, now), err
}

// Backlog reads every issue that Plan could pick, and counts the rest, in a time that does not
// grow with their number.
func (r Reader) Backlog(p *domain.Profile, ledger reconcile.Ledger, now time.Time, also ...domain.Key) (reconcile.Backlog, error) {
	cohorts, err := all[reconcile.Cohort](r, `SELECT repo, stage, tier, excluded, n AS count FROM tally WHERE n > 0 AND stage != 'resting'`)
	if err != nil {
		return reconcile.Backlog{}, err
	}
	rules, err := all[struct {
		Repo  domain.Repo
		Rules domain.Digest
	}](r, `SELECT repo, doc ->> 'rules' AS rules FROM repos`)
	if err != nil {
		return reconcile.Backlog{}, err
	}
	b := &backlogReader{Reader: r, seen: map[domain.Key]bool{}, taken: map[reconcile.Cohort]int{}}
	settled := toMillis(now.Add(-p.Cadence.Settle.Std()))
	b.take(`INDEXED BY issues_pinned WHERE pinned`)
	b.take(`WHERE not_before > 0 AND not_before > ?`, toMillis(now))
	b.take(`WHERE edited_at > 0 AND edited_at > ?`, settled)
	for _, key := range also {
		b.take(`WHERE repo = ? AND number = ?`, key.Repo, key.Number)
	}
	indexed := slices.Clone(cohorts)
	for _, row := range rules {
		// The index is no guide to a repository whose label rules are being previewed.
		if repo, known := p.Repo(row.Repo); known && repo.Labels.Digest() != row.Rules {
			b.take(`WHERE repo = ?`, row.Repo)
			indexed = slices.DeleteFunc(indexed, func(c reconcile.Cohort) bool { return c.Repo == row.Repo })
		}
	}
	for _, stage := range []reconcile.Stage{reconcile.StageUnranked, reconcile.StageUnsure, reconcile.StageRanked, reconcile.StageGrounded} {
		if repos := unheld(indexed, stage, p, ledger, now); len(repos) > 0 {
			// One more than can start, so that Plan sees who is left waiting for a slot.
			b.take(`INDEXED BY issues_in_order WHERE stage = ? AND NOT excluded AND repo IN (SELECT value FROM json_each(?))
				AND NOT pinned AND not_before <= ? AND edited_at <= ?
				ORDER BY tier_order, priority DESC, updated_at DESC, repo, number LIMIT ?`,
				stage, asDoc(repos), toMillis(now), settled, max(0, ledger.FreeSlots(p, stage.Action(p)))+1)
		}
	}
	return reconcile.Backlog{Issues: b.issues, Rest: b.rest(cohorts)}, b.err
}

// unheld lists the repositories that have issues in a stage, and no hold on that stage's turn.
func unheld(cohorts []reconcile.Cohort, stage reconcile.Stage, p *domain.Profile, ledger reconcile.Ledger, now time.Time) []domain.Repo {
	var repos []domain.Repo
	for _, c := range cohorts {
		if c.Stage == stage && !c.Excluded {
			repos = append(repos, c.Repo)
		}
	}
	return slices.DeleteFunc(slices.Compact(repos), func(name domain.Repo) bool {
		repo, known := p.Repo(name)
		_, held := ledger.Holds.Blocking(p, repo, stage.Action(p), now)
		return held || !known
	})
}

type backlogReader struct {
	Reader
	issues []*reconcile.Issue
	seen   map[domain.Key]bool
	taken  map[reconcile.Cohort]int // with a Count of 0
	err    error
}

func (b *backlogReader) take(where string, args ...any) {
	if b.err != nil {
		return
	}
	var rows []issueRow
	rows, b.err = all[issueRow](b.Reader, `SELECT doc, spent, excluded FROM issues `+where, args...)
	for _, row := range rows {
		if is := row.issue(); !b.seen[is.Key] && is.Stage() != reconcile.StageResting {
			b.seen[is.Key] = true
			b.issues = append(b.issues, is)
			b.taken[reconcile.Cohort{Repo: is.Key.Repo, Stage: is.Stage(), Tier: is.Tier(), Excluded: row.Excluded}]++
		}
	}
}

// rest takes the issues that were read whole out of the counts.
func (b *backlogReader) rest(cohorts []reconcile.Cohort) []reconcile.Cohort {
	for i, c := range cohorts {
		like := c
		like.Count = 0
		n := min(c.Count, b.taken[like])
		b.taken[like] -= n
		cohorts[i].Count -= n
	}
	return slices.DeleteFunc(cohorts, func(c reconcile.Cohort) bool { return c.Count == 0 })
}
