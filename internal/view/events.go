package view

import (
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// EventKinds lists every kind of event.
var EventKinds = []reconcile.EventKind{
	reconcile.EventStatus, reconcile.EventUpstream, reconcile.EventVerdict, reconcile.EventTurnStart, reconcile.EventTurnEnd,
	reconcile.EventApproval, reconcile.EventReview, reconcile.EventPublish, reconcile.EventFailure, reconcile.EventOverride,
	reconcile.EventConfig, reconcile.EventRejected, reconcile.EventRendered, reconcile.EventHold, reconcile.EventBudget,
}

// EventArgs choose events.
type EventArgs struct {
	Key   string                `json:"key,omitempty"`
	Repo  domain.Repo           `json:"repo,omitempty"`
	Kinds []reconcile.EventKind `json:"kinds,omitempty"`
	Since time.Time             `json:"since,omitzero"`
	After int64                 `json:"after,omitempty"` // a Cursor
	Last  int                   `json:"last,omitempty"`  // only so many of the newest
}

// EventPage is a stretch of the event log, oldest first.
type EventPage struct {
	Events []state.Event `json:"events"`
	Cursor int64         `json:"cursor"` // where the next page starts
	More   bool          `json:"more"`
}

const eventPageSize = 5000

func events(s *snapshot, args EventArgs) (page EventPage, err error) {
	f := state.EventFilter{After: args.After, Since: args.Since, Repo: args.Repo}
	if f.Kinds, err = allOf("a kind of event", args.Kinds, EventKinds); err != nil {
		return page, err
	}
	if args.Key != "" {
		is, err := s.issue(args.Key)
		if err != nil {
			return page, err
		}
		f.Key = is.Key
	}
	if page.Cursor, err = s.LastSeq(); err != nil {
		return page, err
	}
	if args.Last > 0 {
		page.Events, err = s.lastEvents(f, page.Cursor, args.Last)
		return page, err
	}
	f.Limit = eventPageSize
	page.Events, err = s.Events(f)
	if page.More = len(page.Events) == eventPageSize; page.More {
		page.Cursor = page.Events[eventPageSize-1].Seq
	}
	return page, err
}

// lastEvents looks ever further back, which seq allows by having no gaps.
func (s *snapshot) lastEvents(f state.EventFilter, newest int64, n int) ([]state.Event, error) {
	floor := f.After
	for span := min(int64(n), newest); ; span *= 4 {
		f.After = max(floor, newest-span)
		found, err := s.Events(f)
		if err != nil || len(found) >= n || f.After == floor || f.After <= 0 {
			return found[max(0, len(found)-n):], err
		}
	}
}
