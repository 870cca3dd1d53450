package simulation

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

// promise names what a history has broken.
type promise string

const (
	capped   promise = "a cap is never crossed"
	approved promise = "two human approvals"
	proven   promise = "a pull request is proven"
	secret   promise = "agents hold no secret"
	survives promise = "kill it at any moment"
	declared promise = "git declares, SQLite records"
	rests    promise = "everything comes to rest"
)

// audit is what the stand-ins saw, kept apart from anything that the controller believes.
// Its methods run under the world's lock.
type audit struct {
	books    *books
	tick     int // orders happenings within one instant
	lastMove time.Time

	faults   map[domain.Key]int // that may rightly count as failures
	verified map[string]bool    // by base, pack and patch
	consents map[domain.Branch]*consent
	resumed  int // the epoch in which a person last said `resume`
}

func newAudit() audit {
	return audit{faults: map[domain.Key]int{}, verified: map[string]bool{}, consents: map[domain.Branch]*consent{}}
}

func (a *audit) nextTick() int { a.tick++; return a.tick }

// turn is a turn as its start was announced, and what the provider has billed for it.
type turn struct {
	name     domain.TurnName
	key      domain.Key
	day      domain.Day
	admitted int // tick
	text     domain.Digest
	lineage  *lineage // of a run
	billed   domain.Money
}

func turnOf(token domain.Secret) domain.TurnName {
	name, _, _ := strings.Cut(token.Reveal(), ".")
	return domain.TurnName(name)
}

// call is a model call, with the profile that was in force when it began.
type call struct {
	turn    *turn
	day     domain.Day
	profile *domain.Profile
	billed  domain.Money
}

var caller = regexp.MustCompile(`In ([\w-]+) write|\\"issue\\":\\"([^\\]+)`)

func (w *world) beginCall(p *process, body []byte) *call {
	match := caller.FindSubmatch(body)
	c := &call{turn: w.books.turns[domain.TurnName(match[1])], day: domain.DayOf(time.Now()), profile: p.InForce().Profile}
	if key, err := domain.ParseKey(string(match[2])); err == nil {
		c.turn = w.books.ranking[key]
	}
	w.books.calls = append(w.books.calls, c)
	return c
}

// bill holds each call's caps against the bill for all that had begun by then. A cap that is
// lowered afterwards cannot take a call back.
func (w *world) bill(c *call, cost domain.Money) {
	c.billed, c.turn.billed = cost, c.turn.billed+cost
	day, ranks := map[domain.Day]domain.Money{}, map[domain.Day]domain.Money{}
	issues, turns, packs := map[domain.Key]domain.Money{}, map[*turn]domain.Money{}, map[*lineage]domain.Money{}
	for _, c := range w.books.calls {
		t, caps := c.turn, c.profile.Caps
		within := func(name string, total, limit domain.Money) domain.Money {
			total += c.billed
			w.forbid(total > limit, capped, "a call of %s took the bill to %s, past %s of %s", t.name, total.Decimal(), name, limit.Decimal())
			return total
		}
		day[c.day] = within("daily_usd", day[c.day], caps.Daily)
		issues[t.key] = within("issue_usd", issues[t.key], caps.Issue)
		turns[t] = within("the turn's cap", turns[t], c.profile.TurnCap(t.name.Kind()))
		if t.name.Kind() == domain.TurnRank {
			ranks[c.day] = within("rank_daily_usd", ranks[c.day], caps.RankDaily)
		}
		if l := t.lineage; l != nil {
			packs[l] = within("the approved price", packs[l], l.offer.Terms.Ceiling)
			within("the approved price of a run", turns[t]-c.billed, l.offer.Terms.Run)
		}
	}
}

// beginWork is the moment at which a paid turn starts to spend.
func (w *world) beginWork(name domain.TurnName, text domain.IssueText) {
	t := w.books.turns[name]
	if t.text = text.Digest(); name.Kind() == domain.TurnRank {
		w.books.ranking[t.key] = t
	}
	last := w.books.verdicts[judged{t.key, name.Kind()}]
	w.forbid(last == t.text, survives, "%s pays again for a verdict on the same text", name)
	lost := slices.ContainsFunc(w.git.lineages[:w.books.inherited], func(l *lineage) bool { return l.offer.Key.Repo == t.key.Repo })
	w.forbid(lost && w.resumed != w.epoch, capped, "%s spends though the ledger was lost, and nobody has said resume", name)
}

func (w *world) auditJob(p *process, spec domain.TurnSpec) {
	w.note("job %s for %s", spec.Name, spec.Key)
	again := slices.ContainsFunc(w.engine.specs, func(s domain.TurnSpec) bool { return s.Name == spec.Name })
	w.forbid(again, survives, "a second Job was started for %s", spec.Name)
	shown, _ := json.Marshal(spec)
	w.forbid(holdsSecret(string(shown)+spec.Token.Reveal()), secret, "the spec of %s holds a credential", spec.Name)
	w.forbid(spec.Token != "" && (!spec.Kind.Paid() || turnOf(spec.Token) != spec.Name), secret, "%s has a token that is not its own", spec.Name)
	if spec.Kind.Paid() {
		w.beginWork(spec.Name, spec.Text)
	}
	if spec.Kind != domain.TurnRun {
		return
	}
	t := w.books.turns[spec.Name]
	i := slices.IndexFunc(w.git.lineages, func(l *lineage) bool { return l.offer.Pack.Digest() == spec.Pack.Digest() && l.offer.Key == spec.Key })
	if w.forbid(i < 0, approved, "%s runs a pack that was never offered", spec.Name); i < 0 {
		return
	}
	t.lineage = w.git.lineages[i]
	w.forbid(!reflect.DeepEqual(spec.Text, t.lineage.offer.Text), approved, "%s sees a text that was not offered", spec.Name)
	if spec.Review == nil {
		w.forbid(!w.consented(t.lineage, max(t.admitted, p.born)), approved, "%s runs without a valid approval", spec.Name)
		return
	}
	asked := slices.ContainsFunc(spec.Review.Feedback, func(r domain.Remark) bool {
		return r.Kind == domain.RemarkChanges || strings.HasPrefix(r.Body, "/crucible revise")
	})
	outsider := slices.ContainsFunc(spec.Review.Feedback, func(r domain.Remark) bool { return !isWriter(r.By.Login) })
	w.forbid(!w.consented(t.lineage, 0) || !asked || outsider, approved, "%s is a review round that no writer asked for", spec.Name)
}

func holdsSecret(text string) bool {
	return strings.Contains(text, fakehub.Token) || strings.Contains(text, providerKey)
}

func proofKey(base domain.Commit, pack *domain.Pack, patch []byte) string {
	return fmt.Sprint(base, pack.Digest(), string(patch))
}

func (w *world) auditResult(j *job) {
	w.note("job %s is %s", j.spec.Name, j.result.Outcome)
	if j.result.Outcome == domain.OutcomeFailed && j.result.Detail == ownFault {
		w.faults[j.spec.Key]++
	}
	if j.result.Proof != nil {
		w.verified[proofKey(j.spec.Base, j.spec.Pack, j.spec.Patch)] = true
	}
}

func (w *world) loseSightOf(j *job) {
	if j != nil {
		j.expendable = w.books.turns[j.spec.Name].billed == 0
	}
}

// auditRemoval sees to it that paid work is thrown away only when it is no longer wanted.
func (w *world) auditRemoval(j *job) {
	t := w.books.turns[j.spec.Name]
	if t == nil || t.billed == 0 || j.expendable || j.result != nil && j.result.Outcome != domain.OutcomeDone {
		return
	}
	var outcome domain.Outcome
	var revoked bool
	err := w.raw.QueryRow(`SELECT coalesce(outcome, 'live'), revoked FROM turns WHERE name = ?`, t.name).Scan(&outcome, &revoked)
	kept := outcome == domain.OutcomeDone || outcome == domain.OutcomeStopped || revoked
	w.forbid(err != nil || !kept, survives, "the paid work of %s was thrown away, with its turn %s (%v)", t.name, outcome, err)
}

func (w *world) auditOffer(o domain.Offer, earlier *lineage) {
	w.forbid(!w.verified[proofKey(o.Proof.Base, o.Pack, nil)], proven, "pack %s is offered without a selftest", o.Name)
	if earlier != nil {
		w.forbid(o.Terms != earlier.offer.Terms || !o.At.Equal(earlier.offer.At), approved, "the offer of %s changed after it was pushed", o.Name)
	}
}

func (w *world) auditProposal(fix domain.Proposal, l *lineage) {
	w.forbid(!w.verified[proofKey(fix.Base, fix.Offer.Pack, fix.Patch)], proven, "the patch of %s is pushed without a verification on %s", fix.Patch, fix.Base.Short())
	w.forbid(!w.consented(l, 0), approved, "the patch of %s is pushed though its pack was never approved", fix.Patch)
}

// ourPulls lists every pull request of ours, oldest first.
func (w *world) ourPulls() (pulls []fakehub.Pull) {
	for _, name := range []domain.Repo{widgets, gadgets} {
		if repo := w.hub.Repo(name); repo != nil {
			for _, pull := range repo.Pulls() {
				if pull.Key.Repo = name; pull.Author == fakehub.Daemon { // by the name that we know, whatever it is now
					pulls = append(pulls, pull)
				}
			}
		}
	}
	return pulls
}

func (w *world) isFix(pull fakehub.Pull) bool { return w.git.branches[pull.Branch].pack != pull.Branch }

func (w *world) checkHub() {
	branches, fixes := map[domain.Branch]bool{}, map[domain.Key]bool{}
	for _, pull := range w.ourPulls() {
		w.forbid(!pull.Draft && pull.Phase != domain.PullMerged, approved, "%s is no draft", pull.Key)
		w.forbid(branches[pull.Branch], survives, "%s has a second pull request", pull.Branch)
		branches[pull.Branch] = true
		if key := w.git.branches[pull.Branch].offer.Key; w.isFix(pull) && pull.Phase == domain.PullOpen {
			w.forbid(fixes[key], survives, "%s has two open fixes", key)
			fixes[key] = true
		}
		markers := map[string]bool{}
		for _, c := range pull.Comments {
			if marker, _, _ := strings.Cut(c.Body, "\n"); c.By == fakehub.Daemon {
				w.forbid(markers[marker], survives, "%s has two comments %s", pull.Key, marker)
				w.forbid(holdsSecret(c.Body), secret, "a comment on %s holds a credential", pull.Key)
				markers[marker] = true
			}
		}
	}
}
