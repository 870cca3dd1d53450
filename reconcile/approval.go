package reconcile

import (
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Approval is a person's consent to run one pack.
type Approval struct {
	By  domain.Login `json:"by"`
	Via Channel      `json:"via"`
	At  time.Time    `json:"at"`
}

// Channel is how an approval was given.
type Channel string

// Channels.
const (
	ViaReview  Channel = "review"
	ViaComment Channel = "comment"
	ViaMerge   Channel = "merge"
	ViaCommand Channel = "command"
)

// Command is what a comment on one of our pull requests can ask for.
type Command string

// Commands.
const (
	CommandApprove Command = "approve"
	CommandRescope Command = "rescope"
	CommandRevise  Command = "revise"
	CommandReady   Command = "ready"
)

// ParseCommand reads "/crucible WORD" from a comment's first line, and returns the rest of the
// comment. The two that let code run take no further words there: "approve later?" is not consent.
func ParseCommand(body string) (command Command, rest string) {
	first, others, _ := strings.Cut(strings.TrimLeft(body, "\ufeff\r\n"), "\n")
	words := strings.Fields(first)
	if len(words) < 2 || !strings.EqualFold(words[0], "/crucible") || strings.HasPrefix(first, "    ") || first[0] == '\t' {
		return "", ""
	}
	switch command = Command(strings.ToLower(strings.TrimSuffix(words[1], ":"))); {
	case command == CommandRescope, command == CommandRevise:
	case (command == CommandApprove || command == CommandReady) && len(words) == 2:
	default:
		return "", ""
	}
	return command, strings.TrimSpace(strings.Join(words[2:], " ") + "\n" + others)
}

func commandOf(r domain.Remark) (Command, string) {
	if r.Kind == domain.RemarkInline || r.Kind == domain.RemarkDismissed {
		return "", ""
	}
	return ParseCommand(r.Body)
}

// MayApprove reports whether a person's word counts on an offer.
func MayApprove(rules domain.ApprovalRules, who domain.Person) bool {
	if len(rules.Approvers) > 0 {
		return !who.Bot && slices.ContainsFunc(rules.Approvers, who.Login.Is)
	}
	return !who.Bot && who.CanWrite
}

func (o Offered) applyTo(d *decider) {
	if d.Pack == nil || d.Pack.Name != o.Pack {
		d.withdraw(o.Pull.Key)
	} else if d.Pack.Offer == nil {
		d.Pack.Offer, d.Retry = &Pull{Pull: o.Pull, Phase: domain.PullOpen}, Retry{}
		d.note(EventPublish, "", "pack %s offered at %s", d.Pack.Digest.Short(), o.Pull.URL)
	}
}

func (d *decider) withdraw(offer domain.Key) {
	d.tell(domain.Notice{ID: "outcome", Pull: offer, Text: "This pack is withdrawn.", Close: true})
}

func (w Watched) applyTo(d *decider) {
	switch {
	case d.Fix != nil && d.Fix.Key == w.Pull && d.Fix.Phase == domain.PullOpen:
		d.watchFix(w.State)
	case d.Fix == nil && d.Pack != nil && d.Pack.Offer != nil && d.Pack.Offer.Key == w.Pull:
		d.watchOffer(w.State)
	default:
		return
	}
	d.hint(w)
}

// hint answers a command that we could not follow, since its writer will be waiting for it to take effect.
func (d *decider) hint(w Watched) {
	pull := d.Watched()
	if pull == nil || pull.Key != w.Pull {
		return
	}
	usage := "`/crucible approve`, alone on the first line, or `/crucible rescope` and your guidance"
	known := []Command{CommandApprove, CommandRescope}
	if d.Fix != nil {
		usage, known = "`/crucible ready`, alone on the first line, or `/crucible revise` and your feedback", []Command{CommandReady, CommandRevise}
	}
	for _, r := range slices.Backward(w.State.Remarks) {
		tried := strings.HasPrefix(strings.ToLower(strings.TrimSpace(r.Body)), "/crucible")
		if !tried || r.Kind != domain.RemarkComment || !MayApprove(d.profile.Approval, r.By) {
			continue
		}
		if command, _ := commandOf(r); !slices.Contains(known, command) && pull.Hinted != r.ID {
			pull.Hinted = r.ID
			d.tell(domain.Notice{ID: "hint-" + string(r.ID), Pull: pull.Key, Text: "Nothing was done. Here you can comment " + usage + "."})
		}
		return
	}
}

func (d *decider) watchOffer(state domain.PullState) {
	offer := d.Pack.Offer
	offer.Phase, offer.Cursor, d.Pack.Approvers = state.Phase, state.Cursor, d.profile.Approval.Approvers
	remarks := slices.DeleteFunc(slices.Clone(state.Remarks), func(r domain.Remark) bool {
		// Any writer can edit a comment, so under a list of approvers an edited one proves nothing.
		doubtful := r.Edited && r.Kind == domain.RemarkComment && len(d.profile.Approval.Approvers) > 0
		return doubtful || r.At.Before(offer.PushedAt) || !MayApprove(d.profile.Approval, r.By)
	})
	for _, r := range slices.Backward(remarks) {
		if command, guidance := commandOf(r); command == CommandRescope {
			d.note(EventApproval, r.By.Login, "asked for a new pack")
			d.rescope(guidance)
			return
		}
	}
	switch {
	case state.Phase == domain.PullClosed:
		d.shelve("")
		d.park(ParkPullClosed, offer.URL)
	case d.Pack.Voided:
	case state.Head != offer.Head || state.Rewritten:
		d.void()
	default:
		d.setApproval(d.countVotes(state, remarks))
	}
}

// recount has an offer read again when the approvers have changed, though the offer itself has not.
func (d *decider) recount() {
	if d.Fix == nil && d.Watched() != nil && !slices.Equal(d.Pack.Approvers, d.profile.Approval.Approvers) {
		d.Pack.Offer.Cursor = ""
	}
}

// countVotes works the approval out afresh from the whole conversation, so that a deleted
// comment or a dismissed review takes its approval with it.
func (d *decider) countVotes(state domain.PullState, remarks []domain.Remark) *Approval {
	var vote, byCommand *Approval
	if a := d.Pack.Approval; a != nil && a.Via == ViaCommand && MayApprove(d.profile.Approval, domain.Person{Login: a.By, CanWrite: true}) {
		byCommand = a
	}
	var objections []domain.RemarkID
	for _, r := range remarks {
		command, _ := commandOf(r)
		switch {
		case r.Kind == domain.RemarkChanges || r.Kind == domain.RemarkDismissed:
			vote, objections = nil, append(objections, r.ID)
			// `crucible approve` has no server time, so it outranks only the objections seen before it.
			if !slices.Contains(d.Pack.Objections, r.ID) {
				byCommand = nil
			}
		case vote != nil:
		case r.Kind == domain.RemarkApproval && (r.Commit == "" || r.Commit == d.Pack.Offer.Head):
			vote = &Approval{By: r.By.Login, Via: ViaReview, At: r.At}
		case r.Kind == domain.RemarkComment && command == CommandApprove:
			vote = &Approval{By: r.By.Login, Via: ViaComment, At: r.At}
		}
	}
	d.Pack.Objections = objections
	switch {
	case byCommand != nil:
		return byCommand
	case vote == nil && state.Phase == domain.PullMerged && MayApprove(d.profile.Approval, state.MergedBy):
		return &Approval{By: state.MergedBy.Login, Via: ViaMerge, At: d.now}
	default:
		return vote
	}
}

func (d *decider) setApproval(a *Approval) {
	old := d.Pack.Approval
	switch {
	case a == nil && old != nil:
		d.note(EventApproval, "", "the approval of pack %s was withdrawn", d.Pack.Digest.Short())
		d.stopTurn()
	case a == nil, old != nil && a.By == old.By && a.Via == old.Via:
		return
	default:
		d.note(EventApproval, a.By, "approved pack %s by %s", d.Pack.Digest.Short(), a.Via)
	}
	d.Pack.Approval = a
}

func (d *decider) void() {
	d.Pack.Voided = true
	d.setApproval(nil)
	d.park(ParkVoided, d.Pack.Offer.URL)
	d.tell(domain.Notice{
		ID: "outcome", Pull: d.Pack.Offer.Key,
		Text: "Someone else has pushed to this branch, so the offer is void and no approval of it counts. Comment `/crucible rescope`, followed by what should change, for a new pack.",
	})
}

// maxGuidance bounds what one comment can add to a prompt.
const maxGuidance = 8 << 10

func clip(s string) string { return strings.ToValidUTF8(s[:min(len(s), maxGuidance)], "") }

func (d *decider) rescope(guidance string) {
	d.shelve("Bounced. A new pack will come as a new pull request.")
	d.Guidance, d.ParkAfter = clip(guidance), nil
	if d.Park != nil && d.Park.By() == Machine {
		d.lift("a new pack was asked for")
	}
}
