package reconcile

import (
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Text is what a listing says, without the comments.
func (l Listed) Text() domain.IssueText {
	return domain.IssueText{Title: l.Listing.Title, Body: l.Listing.Body}
}

func (l Listed) applyTo(d *decider) {
	// Lists lag behind writes, and go on showing an issue for a while after it has gone.
	gone := d.Upstream.State == domain.IssueTransferred || d.Upstream.State == domain.IssueDeleted
	if age := l.Listing.UpdatedAt.Compare(d.Upstream.UpdatedAt); age < 0 || age == 0 && gone {
		return
	}
	if !d.record(l.Listing) {
		return
	}
	switch {
	case l.Listing.Comments == 0:
		d.setContent(d.Upstream.Text)
	case d.untouched():
		d.Content = "" // the rank turn will fetch the comments
	default:
		d.Unread = true
	}
}

// untouched reports whether nothing rests on the issue's text yet.
func (is *Issue) untouched() bool {
	return is.Ranked == nil && is.Grounded == nil && is.Pack == nil && is.Park == nil && (is.Turn == nil || !is.Turn.Cleared)
}

// record stores a listing, and reports whether it differed.
func (d *decider) record(l domain.Listing) bool {
	old := d.Upstream
	text := Listed{l}.Text().Digest()
	if l.State == old.State && l.UpdatedAt.Equal(old.UpdatedAt) && text == old.Text && l.Comments == old.Comments && slices.Equal(l.Labels, old.Labels) {
		return false
	}
	d.setState(l.State)
	d.Upstream = Upstream{
		State: l.State, Title: l.Title, Author: l.Author, URL: l.URL, Labels: l.Labels,
		Comments: l.Comments, UpdatedAt: l.UpdatedAt.UTC(), Text: text, Version: old.Version + 1,
	}
	return true
}

func (d *decider) setState(state domain.IssueState) {
	if old := d.Upstream.State; old != "" && old != state {
		d.note(EventUpstream, "", "the issue is now %s", state)
	}
	d.Upstream.State = state
}

func (d *decider) setContent(content domain.Digest) {
	if content != d.Content && d.Content != "" && !d.untouched() {
		d.EditedAt = d.now
		d.note(EventUpstream, "", "the issue's text changed")
	}
	if d.Content == "" && d.Park != nil {
		// A first reading is no change, and must not lift the park.
		park := *d.Park
		park.Content, d.Park = content, &park
	}
	d.Content, d.Unread = content, false
}

func (Unlisted) applyTo(d *decider) { d.Unlisted = d.open() }

func (c Claimed) applyTo(d *decider) {
	if c.Rival != d.Rival && c.Rival != 0 {
		d.note(EventUpstream, "", "pull request %d is open for this issue", c.Rival)
	}
	d.Rival = c.Rival
}

func (r Read) applyTo(d *decider) {
	if r.Version != d.Upstream.Version {
		return // a poll saw a change meanwhile, which this may or may not include
	}
	d.Unlisted = false
	if state := r.Listing.State; state == domain.IssueTransferred || state == domain.IssueDeleted {
		d.setState(state)
		return
	}
	if !r.Listing.UpdatedAt.Before(d.Upstream.UpdatedAt) {
		d.record(r.Listing)
	}
	d.setContent(r.Text().Digest())
}

// needsRead reports whether a change of text could matter now. In the other statuses it is
// only recorded, and read if the issue ever comes back.
func (is *Issue) needsRead() bool {
	if is.Unlisted {
		return true
	}
	if !is.Unread || !is.open() || is.Fix != nil || is.running() {
		return false
	}
	return is.Park == nil || is.Park.By() == Machine
}

// followClosure parks an issue that has closed, moved or gone. A run under way first publishes
// what it has kept; an open pull request stays with its reviewers.
func (d *decider) followClosure() {
	if d.open() {
		if d.ParkAfter != nil && d.ParkAfter.Reason == ParkClosed {
			d.ParkAfter = nil
		}
		return
	}
	if d.Fix != nil || d.ParkAfter != nil {
		return
	}
	detail := ""
	if d.Upstream.State != domain.IssueClosed {
		detail = "the issue was " + string(d.Upstream.State)
	}
	if d.stopTurn(); d.Park == nil && d.running() {
		d.ParkAfter = d.newPark(ParkClosed, detail)
		return
	}
	d.shelve("The issue is " + string(d.Upstream.State) + ", so this pack is withdrawn.")
	if d.Park == nil {
		d.park(ParkClosed, detail)
	}
}

func (f Flagged) applyTo(d *decider) {
	if d.Pack != nil {
		d.Pack.Flagged = f.Content
	}
}

// Adoption takes over only what a new database knows nothing of. Whatever cannot be carried on
// safely is left to a person, so that no finished work is paid for again.
func (a Adopted) applyTo(d *decider) {
	t := a.Trace
	// A restored backup may know the pack, but not the pull request that it has since led to.
	if d.Fix != nil || d.Pack != nil && (t.FixPull == nil || t.Phase == domain.PullClosed) {
		return
	}
	// It also knows the pack that it gave up itself, whose closing is no person's word.
	if t.Phase == domain.PullClosed && d.Shelved != nil && t.Offer != nil && t.Offer.Name == d.Shelved.Name {
		return
	}
	d.note(EventPublish, "", "adopted from the forge")
	d.Turn, d.Candidate = nil, nil
	if o := t.Offer; o != nil && t.PackPull != nil {
		d.Pack = &Pack{
			Name: o.Name, Digest: o.Pack.Digest(), Goal: o.Pack.Goal, Content: o.Text.Digest(), Base: o.Proof.Base,
			Proof: &o.Proof, Terms: o.Terms, Frozen: o.At, Offer: &Pull{Pull: *t.PackPull, Phase: t.Phase},
		}
		d.Unread = d.Unread || d.Content == ""
	}
	if t.FixPull != nil && d.Pack != nil && d.Pack.Offer != nil {
		d.Pack.Offer.Phase = domain.PullOpen // for all we know; to close it again changes nothing
		d.closeOffer(fixIsAt(*t.FixPull))
	}
	switch {
	case t.FixPull != nil && t.Phase != domain.PullClosed:
		d.takeOver(t)
		// What its runs cost is lost with the ledger, so none of the approved price can be assumed to be left.
		d.Shelved, d.Pack = d.Pack, nil
	case t.Phase == domain.PullClosed:
		d.shelve("")
		d.park(ParkPullClosed, "found closed on the forge")
	case d.Pack == nil:
		d.park(ParkByHand, "an earlier database left a branch for this issue that cannot be read back")
	}
}

func (d *decider) takeOver(t domain.Trace) {
	repo, _ := d.profile.Repo(d.Key.Repo)
	d.Fix = &Fix{Pull: Pull{Pull: *t.FixPull, Phase: t.Phase}, Root: t.Root, Held: repo.HoldsCI()}
}

// A stray offer is closed. A stray fix is proven, and may have been read already, so it is kept.
func (t Traced) applyTo(d *decider) {
	trace, stray := t.Trace, d.Stray
	d.Stray = false
	switch {
	case !stray || d.Fix != nil || d.Pack != nil || d.Shelved == nil || trace.Offer == nil || trace.Offer.Name != d.Shelved.Name:
	case trace.FixPull != nil && trace.Phase != domain.PullClosed:
		d.note(EventPublish, "", "found the fix at %s", trace.FixPull.URL)
		d.takeOver(trace)
		d.unshelve()
	case trace.Phase == domain.PullOpen && d.Shelved.Offer == nil:
		d.withdraw(trace.PackPull.Key)
	}
}
