package reconcile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

func TestWhatApproves(t *testing.T) {
	review := func(by domain.Person, kind domain.RemarkKind) domain.Remark { return domain.Remark{Kind: kind, By: by} }
	comment := func(body string) domain.Remark {
		return domain.Remark{Kind: domain.RemarkComment, By: maintainer, Body: body}
	}
	approval := review(maintainer, domain.RemarkApproval)
	for _, c := range []struct {
		name      string
		remarks   []domain.Remark
		edit      func(*domain.PullState)
		approvers []domain.Login
		want      bool
	}{
		{name: "a writer's review", remarks: []domain.Remark{approval}, want: true},
		{name: "a writer's comment", remarks: []domain.Remark{comment("\r\n/Crucible APPROVE \r\nLooks right.")}, want: true},
		{name: "a later comment", remarks: []domain.Remark{approval, comment("Hm.")}, want: true},
		{name: "a stranger's objection", remarks: []domain.Remark{approval, review(stranger, domain.RemarkChanges)}, want: true},
		{name: "an earlier objection", remarks: []domain.Remark{review(maintainer, domain.RemarkChanges), approval}, want: true},
		{name: "a listed approver", remarks: []domain.Remark{review(stranger, domain.RemarkApproval)}, approvers: []domain.Login{"Stranger"}, want: true},
		{name: "a writer's merge", edit: func(s *domain.PullState) { s.Phase, s.MergedBy = domain.PullMerged, maintainer }, want: true},

		{name: "a stranger", remarks: []domain.Remark{review(stranger, domain.RemarkApproval)}},
		{name: "a bot", remarks: []domain.Remark{review(robot, domain.RemarkApproval)}},
		{name: "a listed bot", remarks: []domain.Remark{review(robot, domain.RemarkApproval)}, approvers: []domain.Login{robot.Login}},
		{name: "a bot's merge", edit: func(s *domain.PullState) { s.Phase, s.MergedBy = domain.PullMerged, robot }},
		{name: "an unlisted writer", remarks: []domain.Remark{approval}, approvers: []domain.Login{"stranger"}},
		{name: "an edited comment under a list", remarks: []domain.Remark{comment("/crucible approve")}, approvers: []domain.Login{"maintainer"},
			edit: func(s *domain.PullState) { s.Remarks[0].Edited = true }},
		{name: "do not", remarks: []domain.Remark{comment("do not /crucible approve")}},
		{name: "a question", remarks: []domain.Remark{comment("/crucible approve later?")}},
		{name: "a quotation", remarks: []domain.Remark{comment("> /crucible approve"), comment("    /crucible approve"), comment("See:\n/crucible approve")}},
		{name: "an inline comment", remarks: []domain.Remark{{Kind: domain.RemarkInline, By: maintainer, Body: "/crucible approve"}}},
		{name: "a later objection", remarks: []domain.Remark{approval, review(maintainer, domain.RemarkChanges)}},
		{name: "a dismissal", remarks: []domain.Remark{review(maintainer, domain.RemarkDismissed)}},
		{name: "a review older than our push", remarks: []domain.Remark{approval}, edit: func(s *domain.PullState) { s.Remarks[0].At = start.Add(-time.Second) }},
		{name: "a review of another commit", remarks: []domain.Remark{approval}, edit: func(s *domain.PullState) { s.Remarks[0].Commit = "theirs" }},
		{name: "a commit_id rewritten to a new head", remarks: []domain.Remark{approval}, edit: func(s *domain.PullState) { s.Head, s.Remarks[0].Commit = "theirs", "theirs" }},
		{name: "a commit_id rewritten back to ours", remarks: []domain.Remark{approval}, edit: func(s *domain.PullState) { s.Rewritten = true }},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := replay(toOffer...)
			w.profile.Approval.Approvers = c.approvers
			for _, r := range c.remarks {
				w.remark(r.By, r.Kind, r.Body)
			}
			w.decide(w.watched(c.edit))
			require.Equal(t, c.want, len(w.plan().Picks) == 1)
		})
	}
}

func TestCommandApprovesOnlyThePackThatWasShown(t *testing.T) {
	w := replay(toOffer...)
	order := reconcile.Override{Verb: reconcile.VerbApprove, Actor: "operator", Digest: "0000"}
	require.True(t, w.decide(order).Answer.Refused)
	order.Digest = w.issue.Pack.Digest[:8]
	require.False(t, w.decide(order).Answer.Refused)
	require.Len(t, w.plan().Picks, 1)
}

func FuzzParseCommand(f *testing.F) {
	for _, seed := range []string{"/crucible approve", "do not /crucible approve", "/crucible rescope: why\r\nmore", "\ufeff\n/crucible ready", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		command, rest := reconcile.ParseCommand(body)
		require.LessOrEqual(t, len(rest), len(body))
		if command == reconcile.CommandApprove {
			first, _, _ := strings.Cut(strings.TrimLeft(body, "\ufeff\r\n"), "\n")
			require.True(t, strings.EqualFold("/crucible approve", strings.TrimSuffix(strings.Join(strings.Fields(first), " "), ":")), first)
		}
	})
}

func TestAMisspeltCommandIsAnsweredOnce(t *testing.T) {
	w := replay(toOffer...)
	w.decide(w.remark(stranger, domain.RemarkComment, "/crucible help"))
	require.Empty(t, w.issue.Outbox)
	w.decide(w.remark(maintainer, domain.RemarkComment, "/Crucible Approve please"))
	require.Len(t, w.issue.Outbox, 1)
	require.Contains(t, w.issue.Outbox[0].Text, "`/crucible approve`, alone")
	w.do("notified")
	w.do("watched")
	w.do("/crucible approve")
	require.Empty(t, w.issue.Outbox)
}
