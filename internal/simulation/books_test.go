package simulation

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

// books is the audit of one database, and goes when that is lost.
type books struct {
	inherited int // lineages that were on the forge before it
	commits   int
	checked   int // commits, at the last checkRecord
	passes    int // admission passes that started something

	events   []state.Event
	statuses map[domain.Key]reconcile.Status // by the events
	issues   map[domain.Key]*reconcile.Issue // as of the last checkRecord
	failures map[domain.Key]int
	freed    map[domain.Key]bool // by an operator, since the last checkRecord

	turns       map[domain.TurnName]*turn
	ranking     map[domain.Key]*turn
	verdicts    map[judged]domain.Digest // the text of the last one
	calls       []*call
	silentUntil time.Time

	readIssues, readTotals *sql.Stmt
}

type judged struct {
	key domain.Key
	by  domain.TurnKind
}

// totalsQuery sets each running total against its rows.
const totalsQuery = `SELECT (SELECT count(*) FROM events), (SELECT coalesce(sum(amount), 0) FROM calls),
	(SELECT count(*) FROM turns t WHERE spent != (SELECT coalesce(sum(amount), 0) FROM calls WHERE turn = t.id))
	+ (SELECT count(*) FROM issues i WHERE spent != (SELECT coalesce(sum(spent), 0) FROM turns WHERE repo = i.repo AND number = i.number))
	+ (SELECT count(*) FROM spend s WHERE amount != (SELECT coalesce(sum(amount), 0) FROM calls c JOIN turns t ON t.id = c.turn
		WHERE (c.day, t.repo, t.kind) = (s.day, s.repo, s.kind)))
	+ (SELECT count(*) FROM tally t WHERE n != (SELECT count(*) FROM issues WHERE (repo, status, stage, slot, tier, excluded, open, park_reason)
		= (t.repo, t.status, t.stage, t.slot, t.tier, t.excluded, t.open, t.park_reason)))
	+ ((SELECT coalesce(sum(n), 0) FROM tally) != (SELECT count(*) FROM issues))
	+ ((SELECT coalesce(sum(amount), 0) FROM spend) != (SELECT coalesce(sum(amount), 0) FROM calls))`

func newBooks(w *world) *books {
	b := &books{
		inherited: len(w.git.lineages), statuses: map[domain.Key]reconcile.Status{}, failures: map[domain.Key]int{},
		freed: map[domain.Key]bool{},
		turns: map[domain.TurnName]*turn{}, ranking: map[domain.Key]*turn{}, verdicts: map[judged]domain.Digest{},
	}
	var err error
	b.readIssues, err = w.raw.Prepare(`SELECT doc, spent FROM issues`)
	require.NoError(w.t, err)
	b.readTotals, err = w.raw.Prepare(totalsQuery)
	require.NoError(w.t, err)
	return b
}

// auditCommit commits, and reads what that logged. It keeps the database as it was before in view,
// so as to ask what `crucible plan` would have said a moment earlier.
func (p *process) auditCommit(commit func() error) error {
	w := p.w
	return w.beside.View(func(before state.Reader) error {
		seq, err := before.LastSeq()
		if err == nil {
			err = commit()
		}
		if err != nil {
			return err
		}
		events, err := state.Query(w.beside, func(r state.Reader) ([]state.Event, error) { return r.Events(state.EventFilter{After: seq}) })
		w.lock(func() {
			w.books.commits++
			for _, e := range events {
				w.auditEvent(e)
			}
			w.auditAdmission(p, before, events)
		})
		return err
	})
}

func (w *world) auditEvent(e state.Event) {
	b := w.books
	b.events = append(b.events, e)
	w.note("    %s %s %s %s %s", e.Key, e.Kind, e.To, e.Turn, e.Detail)
	w.forbid(e.Seq != int64(len(b.events)), survives, "event %d follows event %d", e.Seq, len(b.events)-1)
	w.forbid(holdsSecret(e.Detail), secret, "event %d holds a credential", e.Seq)
	switch e.Kind {
	case reconcile.EventStatus:
		w.forbid(e.From != b.statuses[e.Key], survives, "%s went from %s to %s with no event", e.Key, b.statuses[e.Key], e.From)
		b.statuses[e.Key] = e.To
	case reconcile.EventTurnStart:
		b.turns[e.Turn] = &turn{name: e.Turn, key: e.Key, day: domain.DayOf(e.At), admitted: w.nextTick()}
	case reconcile.EventVerdict:
		b.verdicts[judged{e.Key, e.Turn.Kind()}] = b.turns[e.Turn].text
	case reconcile.EventFailure:
		b.failures[e.Key]++
		w.forbid(b.failures[e.Key] > w.faults[e.Key], survives, "%s is blamed for what was not its fault: %s", e.Key, e.Detail)
	case reconcile.EventOverride:
		b.freed[e.Key] = b.freed[e.Key] || strings.HasPrefix(e.Detail, "unpark") || strings.HasPrefix(e.Detail, "rescope")
	case reconcile.EventApproval:
		var short string
		if _, err := fmt.Sscanf(e.Detail, "approved pack %s by command", &short); err == nil && e.Actor == operator {
			w.commanded(e.Key, short)
		}
	case reconcile.EventHold:
		holds, _ := state.Query(w.beside, state.Reader.Holds)
		b.silentUntil = holds[reconcile.HoldForge].Until
	default:
	}
}

func (w *world) auditAdmission(p *process, before state.Reader, events []state.Event) {
	var started, planned []string
	kinds := map[domain.TurnKind]bool{}
	for _, e := range events {
		if e.Kind == reconcile.EventTurnStart && e.Turn.Kind().Paid() {
			started, kinds[e.Turn.Kind()] = append(started, e.Key.String()+" "+e.Detail), true
		}
	}
	if len(started) == 0 {
		return
	}
	w.books.passes++
	profile := p.InForce().Profile
	schedule, err := before.Plan(profile, time.Now())
	for _, pick := range schedule.Picks {
		planned = append(planned, fmt.Sprintf("%s %s, at most %s", pick.Key, pick.Action, pick.Max))
	}
	w.forbid(err != nil || p.Mode != controller.ByHand && !slices.Equal(planned, started), declared, "plan said %q, and the daemon started %q (%v)", planned, started, err)

	var promised domain.Money
	err = w.raw.QueryRow(`SELECT (SELECT coalesce(sum(amount), 0) FROM calls WHERE day = ?) + (SELECT sum(max(0, cap - spent)) FROM turns WHERE ended_at IS NULL)`,
		domain.DayOf(time.Now())).Scan(&promised)
	w.forbid(err != nil || promised > profile.Caps.Daily, capped, "%s is spent or reserved, of %s (%v)", promised, profile.Caps.Daily, err)
	w.auditSlots(profile, events)
	live := map[domain.TurnKind]int{}
	turns, err := state.Query(w.beside, state.Reader.LiveTurns)
	for _, t := range turns {
		live[t.Kind]++
	}
	crowded := kinds[domain.TurnRank] && live[domain.TurnRank] > profile.Caps.ConcurrentRanks ||
		kinds[domain.TurnRun] && live[domain.TurnRun] > profile.Caps.ConcurrentRuns ||
		(kinds[domain.TurnGround] || kinds[domain.TurnScope]) && live[domain.TurnGround]+live[domain.TurnScope] > profile.Caps.ConcurrentTurns
	w.forbid(err != nil || crowded || profile.Paused, capped, "%v are under way, which the profile does not allow (%v)", live, err)
}

// auditSlots counts pull requests and scopes from the issues and the bill, and not from the tallies that admission reads.
func (w *world) auditSlots(profile *domain.Profile, events []state.Event) {
	var pulls, packs, scopes int
	issues := w.readIssues()
	for key, is := range issues {
		switch _, known := profile.Repo(key.Repo); {
		case !known:
		case is.Fix != nil && is.Fix.Phase == domain.PullOpen, is.Fix == nil && is.Status == reconcile.Running:
			pulls++
		case is.Status == reconcile.Scoped, is.Status == reconcile.AwaitingApproval, is.Status == reconcile.New && is.Turn != nil && is.Turn.Kind == domain.TurnScope:
			packs++
		}
	}
	for _, t := range w.books.turns {
		if t.name.Kind() == domain.TurnScope && t.billed > 0 && t.day == domain.DayOf(time.Now()) {
			scopes++
		}
	}
	for _, e := range events {
		if kind := e.Turn.Kind(); kind == domain.TurnScope {
			scopes++
			w.forbid(scopes > profile.Caps.ScopesPerDay || packs > profile.Caps.AwaitingApproval, capped, "%s makes %d scopes today, and %d packs", e.Turn, scopes, packs)
		} else if kind == domain.TurnRun && issues[e.Key].Fix == nil {
			w.forbid(pulls > profile.Caps.OpenPRs, capped, "%s would make %d pull requests", e.Turn, pulls)
		}
	}
}

// checkRecord follows each step.
func (w *world) checkRecord() {
	w.checkHub()
	defer w.checkIdle()
	b := w.books
	if b.checked == b.commits {
		return
	}
	b.checked = b.commits
	var events, wrong int
	var booked, billed domain.Money
	require.NoError(w.t, b.readTotals.QueryRow().Scan(&events, &booked, &wrong))
	for _, c := range b.calls {
		billed += c.billed
	}
	w.forbid(booked < billed, capped, "the ledger has %s, and the bill is %s", booked.Decimal(), billed.Decimal())
	w.forbid(events != len(b.events), survives, "%d events were committed, and %d are stored", len(b.events), events)
	w.forbid(wrong > 0, declared, "%d running totals differ from their rows", wrong)

	issues := w.readIssues()
	w.forbid(len(issues) != len(b.statuses), survives, "%d issues were announced, and %d are stored", len(b.statuses), len(issues))
	byHuman := func(is *reconcile.Issue) bool { return is.Park != nil && is.Park.By() == reconcile.Human }
	for key, is := range issues {
		w.forbid(is.Status != b.statuses[key], survives, "%s is %s, and its events say %s", key, is.Status, b.statuses[key])
		w.forbid(byHuman(w.issue(key)) && !byHuman(is) && !b.freed[key] && is.Status != reconcile.Done, approved, "a person's park of %s was lifted", key)
	}
	b.issues = issues
	clear(b.freed)
}

func (w *world) readIssues() map[domain.Key]*reconcile.Issue {
	rows, err := w.books.readIssues.Query()
	require.NoError(w.t, err)
	defer rows.Close()
	issues := map[domain.Key]*reconcile.Issue{}
	for rows.Next() {
		var doc []byte
		is := new(reconcile.Issue)
		require.NoError(w.t, rows.Scan(&doc, &is.Spent))
		require.NoError(w.t, json.Unmarshal(doc, is))
		issues[is.Key] = is
	}
	require.NoError(w.t, rows.Err())
	return issues
}

// checkIdle is the other half of `plan`'s promise: a daemon with nothing to do has left no pick unstarted.
func (w *world) checkIdle() {
	p := w.process
	if p == nil || p.dead || !p.serving || p.Mode != controller.Daemon || len(w.waiting) > 0 || p.Stats().Errors > 0 {
		return
	}
	if !slices.ContainsFunc(w.issues, func(t *fakehub.Thread) bool { is := w.issue(w.keyOf(t)); return is.Status != "" && is.Stage().Admits() }) {
		return
	}
	profile := p.InForce().Profile
	picks := query(w, func(r state.Reader) (reconcile.Schedule, error) { return r.Plan(profile, time.Now()) }).Picks
	if len(picks) == 0 {
		return
	}
	repos := query(w, state.Reader.Repos)
	surveying := slices.ContainsFunc([]domain.Repo{widgets, gadgets}, func(name domain.Repo) bool { repo, known := repos[name]; return known && !repo.Surveyed })
	w.forbid(!surveying, declared, "plan says %s %s, and the daemon is idle", picks[0].Action, picks[0].Key)
}
