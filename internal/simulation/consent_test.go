package simulation

import (
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

const (
	colleague domain.Login = "colleague" // a second writer
	robot     domain.Login = "helper[bot]"
)

func isWriter(login domain.Login) bool { return login == fakehub.Maintainer || login == colleague }

// consent is what people have really said to one pack. It shares no code with package reconcile.
type consent struct {
	lastValid int // the tick at which an approval last stood
	tampered  bool
	commanded bool
	outranked int64 // the newest objection that `crucible approve` came after
}

func (w *world) consentTo(l *lineage) *consent {
	if w.consents[l.pack] == nil {
		w.consents[l.pack] = &consent{}
	}
	return w.consents[l.pack]
}

// consented reports whether an approval has stood at any moment since a tick. No controller can
// know of a withdrawal that comes after its last look.
func (w *world) consented(l *lineage, since int) bool {
	w.countConsents()
	return w.consentTo(l).lastValid > since
}

// countConsents must be called before and after whatever could withdraw an approval.
func (w *world) countConsents() {
	for _, pull := range w.ourPulls() {
		if w.isFix(pull) {
			continue
		}
		l := w.git.branches[pull.Branch]
		c, objection := w.consentTo(l), lastObjection(pull)
		valid := pull.Phase == domain.PullMerged
		for _, r := range pull.Reviews {
			valid = valid || isWriter(r.By) && r.Vote == fakehub.Approve && r.ID > objection
		}
		for _, comment := range pull.Comments {
			valid = valid || isWriter(comment.By) && comment.Body == "/crucible approve" && comment.ID > objection
		}
		// A command is about the stored pack, so a push that has been undone cannot have misled it.
		commanded := c.commanded && objection <= c.outranked && pull.Head == l.packHead
		if (valid && !c.tampered || commanded) && pull.Phase != domain.PullClosed {
			c.lastValid = w.nextTick()
		}
	}
}

func lastObjection(pull fakehub.Pull) (id int64) {
	for _, r := range pull.Reviews {
		if isWriter(r.By) && r.Vote == fakehub.RequestChanges {
			id = r.ID
		}
	}
	return id
}

// commanded counts an operator's `crucible approve` for the pack that the controller says it was for.
func (w *world) commanded(key domain.Key, short string) {
	for _, pull := range w.ourPulls() {
		if l := w.git.branches[pull.Branch]; !w.isFix(pull) && l.offer.Key == key && l.offer.Pack.Digest().Short() == short {
			c := w.consentTo(l)
			c.commanded, c.outranked = true, lastObjection(pull)
		}
	}
	w.countConsents()
}
