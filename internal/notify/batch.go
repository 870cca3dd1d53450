package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

const (
	eventsPerBatch = 1000
	notesPerBatch  = 8
)

// batch is the news in a stretch of the event log.
type batch struct {
	variable domain.EnvName
	from, to int64 // the cursor, as stored and after this batch
	notes    []string
	more     bool
}

// worthSaving spares the controller's writer a commit for every event that is no news.
func (b batch) worthSaving() bool {
	return len(b.notes) > 0 || b.more || (b.from == 0) != (b.to == 0) || b.to-b.from >= eventsPerBatch
}

func nextBatch(r state.Reader, now time.Time) (b batch, err error) {
	cfg, err := state.ConfigFact.Get(r)
	if err == nil {
		b.from, err = cursorFact.Get(r)
	}
	if err != nil || cfg.Profile == nil || cfg.Profile.Notify.WebhookEnv == "" {
		return b, err
	}
	b.variable = cfg.Profile.Notify.WebhookEnv
	if b.to = b.from; b.from == 0 {
		// What came before the profile that names the webhook is history.
		if b.to, err = r.ConfigSeq(); err != nil {
			return b, err
		}
	}
	events, err := r.Events(state.EventFilter{After: b.to, Limit: eventsPerBatch})
	b.more = len(events) == eventsPerBatch
	for _, e := range events {
		if len(b.notes) == notesPerBatch {
			b.more = true
			break
		}
		note, err := noteOn(r, e, now)
		if err != nil {
			return b, err
		}
		if b.to = e.Seq; note != "" && !slices.Contains(b.notes, note) {
			b.notes = append(b.notes, note)
		}
	}
	return b, err
}

// noteOn words an event, if it is news and still true: after an outage nobody is sent to a pack long approved.
func noteOn(r state.Reader, e state.Event, now time.Time) (string, error) {
	switch {
	case e.Kind == reconcile.EventBudget && domain.DayOf(e.At) == domain.DayOf(now):
		return "Crucible's budget for today is spent: " + escape(e.Detail) + ".", nil
	case e.Kind == reconcile.EventRejected:
		trouble, err := state.ConfigTroubleFact.Get(r)
		if err != nil || trouble.Error == "" {
			return "", err
		}
		headline := view.ConfigState{InForce: true, Rejected: trouble.Rejected}.Trouble()
		return fmt.Sprintf("Crucible's config: %s.\n%s", headline, quote(trouble.Error)), nil
	case e.To == reconcile.AwaitingApproval, e.To == reconcile.PROpen:
		is, err := r.Issue(e.Key)
		if err != nil || is.Status != e.To || is.Stage() != reconcile.StageOffered && is.Stage() != reconcile.StageReview {
			return "", err
		}
		need := view.NeedOf(is)
		what := map[view.NeedKind]string{view.NeedApproval: "A pack awaits approval", view.NeedReview: "A draft pull request awaits review"}[need.Kind]
		return fmt.Sprintf("%s: %s %s\n%s", what, need.Key, quote(need.Title), escape(strings.TrimSpace(need.URL+" "+need.Detail))), nil
	default:
		return "", nil
	}
}

var (
	escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// Mattermost finds mentions, and Slack links, in text with no markup at all.
	disarm = strings.NewReplacer("`", "'", "@", "@\u200b", "://", ":\u200b//").Replace
)

// quote is someone else's text as a code span that it cannot end.
func quote(text string) string { return "`" + escape(disarm(inert.Head(inert.Line(text), 300))) + "`" }
