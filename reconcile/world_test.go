package reconcile_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

var (
	key   = domain.Key{Repo: "acme/widgets", Number: 1}
	start = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

	maintainer = domain.Person{Login: "maintainer", CanWrite: true}
	stranger   = domain.Person{Login: "stranger"}
	robot      = domain.Person{Login: "helper[bot]", Bot: true, CanWrite: true}
)

func testProfile() *domain.Profile {
	return &domain.Profile{
		Repos:   []domain.RepoProfile{{Name: key.Repo, CI: domain.CIHold}},
		Cadence: domain.Cadence{Discovery: domain.Duration(30 * time.Second), Settle: domain.Duration(5 * time.Minute)},
		Caps: domain.Caps{
			Daily: 50 * domain.Dollar, RankDaily: 10 * domain.Dollar, Issue: 40 * domain.Dollar, Ground: domain.Dollar, Scope: 4 * domain.Dollar, Run: 10 * domain.Dollar,
			ScopesPerDay: 20, ConcurrentRanks: 8, ConcurrentRuns: 2, ConcurrentTurns: 4, AwaitingApproval: 5, OpenPRs: 5, RunIterations: 6, ReviewRounds: 1,
		},
		PrescopeGrounded: true,
		Ranker:           domain.Model{Provider: domain.Anthropic, Model: "claude-haiku-5-5"},
	}
}

// world is one issue, with what the forge holds of it. Its steps are the words of the scenario files.
type world struct {
	profile  *domain.Profile
	now      time.Time
	issue    *reconcile.Issue
	listing  domain.Listing
	comments []domain.Comment
	remarks  map[domain.Key][]domain.Remark
	serial   int
}

func newWorld() *world {
	return &world{
		profile: testProfile(), now: start, issue: &reconcile.Issue{Key: key}, remarks: map[domain.Key][]domain.Remark{},
		listing: domain.Listing{Key: key, State: domain.IssueOpen, Title: "It crashes", UpdatedAt: start},
	}
}

func replay(names ...string) *world {
	w := newWorld()
	for _, name := range names {
		w.do(name)
	}
	return w
}

// do takes a step, and starts the free turn that it calls for, as the controller would.
func (w *world) do(name string) reconcile.Decision {
	i := slices.IndexFunc(steps, func(s step) bool { return s.name == name })
	if i < 0 {
		panic("no step is named " + name)
	}
	w.now = w.now.Add(time.Second)
	d := w.decide(steps[i].news(w))
	for effect, kind := range map[reconcile.Effect]domain.TurnKind{reconcile.EffectSelftest: domain.TurnSelftest, reconcile.EffectVerify: domain.TurnVerify} {
		if slices.Contains(d.Effects, effect) {
			next := w.decide(w.admitted(kind, 0))
			next.Events, next.Answer = append(d.Events, next.Events...), d.Answer
			return next
		}
	}
	return d
}

func (w *world) decide(news reconcile.Observation) reconcile.Decision {
	d := reconcile.Decide(reconcile.Snapshot{Issue: w.issue, News: news}, w.profile, w.now)
	w.issue = d.Issue
	return d
}

func (w *world) next() int { w.serial++; return w.serial }

func (w *world) admitted(kind domain.TurnKind, most domain.Money) reconcile.Observation {
	return reconcile.Admitted{Name: domain.TurnName(fmt.Sprintf("%s-%d", kind, w.next())), Kind: kind, Cap: most}
}

func (w *world) plan() reconcile.Schedule {
	return reconcile.Plan(reconcile.Backlog{Issues: []*reconcile.Issue{w.issue}}, reconcile.Ledger{}, w.profile, w.now)
}

// admit is an admission pass: it starts nothing that Plan does not pick.
func (w *world) admit() reconcile.Observation {
	switch s := w.plan(); {
	case len(s.Picks) > 0:
		return w.admitted(s.Picks[0].Action, s.Picks[0].Max)
	case len(s.Exhausted) > 0:
		return reconcile.Exhausted{}
	default:
		return nil
	}
}

func (w *world) turn() domain.TurnName {
	if w.issue.Turn == nil {
		return "run-0" // one that was disowned long ago
	}
	return w.issue.Turn.Name
}

func (w *world) read() reconcile.Read {
	return reconcile.Read{Version: w.issue.Upstream.Version, Listing: w.listing, Comments: slices.Clone(w.comments)}
}

func (w *world) touch(edit func(*domain.Listing)) reconcile.Observation {
	edit(&w.listing)
	w.listing.UpdatedAt = w.now
	return reconcile.Listed{Listing: w.listing}
}

func (w *world) checked() reconcile.Observation {
	c := reconcile.Checked{Turn: w.turn(), Read: w.read()}
	if c.Turn.Kind() == domain.TurnRun {
		c.Pull = new(w.watched(nil))
	}
	return c
}

// ended ends the current turn, if it was cleared to start, or else an old one.
func (w *world) ended(r domain.TurnResult) reconcile.Observation {
	e := reconcile.Ended{Turn: "run-0", Result: r}
	if t := w.issue.Turn; t != nil && t.Cleared {
		e.Turn, e.Cost = t.Name, t.Cap/2
		if r.Outcome == domain.OutcomeOutOfBudget {
			e.Cost = t.Cap
		}
		w.issue.Spent += e.Cost
	}
	return e
}

func (w *world) done(tier domain.Tier, confidence domain.Confidence) reconcile.Observation {
	if tier == domain.Stale && w.turn().Kind() == domain.TurnRank {
		tier = domain.T0
	}
	return w.ended(domain.TurnResult{
		Outcome: domain.OutcomeDone, Base: "base", Verdict: &domain.Verdict{Tier: tier, Confidence: confidence, Rationale: "because"},
		Pack: &domain.Pack{Source: []byte(w.turn())}, Proof: &domain.Proof{Base: "base"}, Patch: []byte(w.turn()),
	})
}

func (w *world) rejected() reconcile.Observation {
	rejection, checked := map[domain.TurnKind]domain.Rejection{
		domain.TurnScope: domain.RejectBadPack, domain.TurnSelftest: domain.RejectSelftest,
		domain.TurnRun: domain.RejectNoImprovement, domain.TurnVerify: domain.RejectUnverified,
	}[w.turn().Kind()]
	if !checked {
		return w.ended(domain.TurnResult{Outcome: domain.OutcomeFailed, Detail: "no verdict"})
	}
	return w.ended(domain.TurnResult{Outcome: domain.OutcomeRejected, Rejection: rejection, Detail: "no"})
}

func (w *world) newPull() domain.Pull {
	n := w.next()
	return domain.Pull{Key: domain.Key{Repo: key.Repo, Number: 100 + n}, URL: "URL", Head: domain.Commit(fmt.Sprint("head", n)), PushedAt: w.now}
}

// pull is the pull request that people are looking at.
func (w *world) pull() domain.Pull {
	switch is := w.issue; {
	case is.Fix != nil:
		return is.Fix.Pull.Pull
	case is.Pack != nil && is.Pack.Offer != nil:
		return is.Pack.Offer.Pull
	default:
		return domain.Pull{}
	}
}

func (w *world) watched(edit func(*domain.PullState)) reconcile.Watched {
	pull := w.pull()
	seen := reconcile.Watched{Pull: pull.Key, State: domain.PullState{Phase: domain.PullOpen, Head: pull.Head, Remarks: w.remarks[pull.Key]}}
	if edit != nil {
		edit(&seen.State)
	}
	return seen
}

func (w *world) remark(by domain.Person, kind domain.RemarkKind, body string) reconcile.Observation {
	pull := w.pull()
	r := domain.Remark{ID: domain.RemarkID(fmt.Sprint("remark-", w.next())), Kind: kind, By: by, At: w.now, Body: body, Commit: pull.Head}
	w.remarks[pull.Key] = append(w.remarks[pull.Key], r)
	return w.watched(nil)
}

func (w *world) offered() reconcile.Observation {
	if pack := w.issue.Pack; pack != nil && pack.Offer != nil {
		return reconcile.Offered{Pack: pack.Name, Pull: pack.Offer.Pull}
	} else if pack != nil && !pack.Frozen.IsZero() {
		return reconcile.Offered{Pack: pack.Name, Pull: w.newPull()}
	}
	return reconcile.Offered{Pack: "scope-0", Pull: w.newPull()}
}

// published repeats the last push unless a verified candidate is waiting.
func (w *world) published() reconcile.Observation {
	is := w.issue
	if is.Candidate == nil || is.Candidate.Proof == nil {
		if is.Fix == nil {
			return nil
		}
		return reconcile.Published{Pull: is.Fix.Pull.Pull}
	}
	pull := w.newPull()
	if is.Fix != nil {
		pull.Key = is.Fix.Key
	}
	return reconcile.Published{Candidate: *is.Candidate, Pull: pull, Held: true}
}

func (w *world) notified() reconcile.Observation {
	if len(w.issue.Outbox) == 0 {
		return reconcile.Notified{}
	}
	return reconcile.Notified{Notice: w.issue.Outbox[0]}
}

func (w *world) adopted(phase domain.PullPhase, fixed bool) reconcile.Observation {
	trace := domain.Trace{Key: key, Phase: phase, PackPull: new(w.newPull()), Offer: &domain.Offer{
		Name: "scope-0", Pack: &domain.Pack{}, Text: w.read().Text(), At: w.now, Terms: domain.Terms{Run: domain.Dollar, Ceiling: domain.Dollar},
	}}
	if fixed {
		trace.FixPull = new(w.newPull())
	}
	return reconcile.Adopted{Trace: trace}
}

// traced finds a pull request that is open for the pack last given up.
func (w *world) traced(fixed bool) reconcile.Observation {
	trace := w.adopted(domain.PullOpen, fixed).(reconcile.Adopted).Trace
	if w.issue.Shelved != nil {
		trace.Offer.Name = w.issue.Shelved.Name
	}
	return reconcile.Traced{Trace: trace}
}

// describe is one line on where a decision leaves the issue.
func (w *world) describe(d reconcile.Decision) string {
	is := d.Issue
	parts := []string{string(is.Status)}
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	if is.Park != nil {
		parts[0] += fmt.Sprintf("(%s, %s)", is.Park.Reason, is.Park.By())
	}
	add(is.Tier() != "", "%s", is.Tier())
	if is.Turn != nil {
		add(true, "in %s", is.Turn.Kind)
		add(is.Turn.Stop, "stopping")
	}
	add(is.ParkAfter != nil, "then parks")
	add(is.Pack != nil && is.Pack.Approval != nil && is.Fix == nil, "approved")
	add(is.PackOutdated(), "outdated")
	add(is.Retry.Failures > 0, "failures=%d", is.Retry.Failures)
	add(len(d.Effects) > 0, "do %v", d.Effects)
	if s := w.plan(); len(s.Picks) > 0 {
		add(true, "next %s for %s", s.Picks[0].Action, s.Picks[0].Max)
	} else {
		add(is.Stage() != reconcile.StageResting && s.Reasons[key] != reconcile.WaitWorking, "waits: %s", s.Reasons[key])
	}
	add(d.Answer.Refused, "REFUSED")
	return strings.Join(parts, ", ")
}
