package reconcile_test

import (
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

type step struct {
	name string
	news func(*world) reconcile.Observation
}

func fixed(name string, news reconcile.Observation) step {
	return step{name, func(*world) reconcile.Observation { return news }}
}

func upstream(name string, edit func(*world, *domain.Listing)) step {
	return step{name, func(w *world) reconcile.Observation { return w.touch(func(l *domain.Listing) { edit(w, l) }) }}
}

func ends(name string, outcome domain.Outcome) step {
	return step{name, func(w *world) reconcile.Observation {
		if outcome == domain.OutcomeOutOfBudget && !w.turn().Kind().Paid() {
			return nil
		}
		return w.ended(domain.TurnResult{Outcome: outcome})
	}}
}

func verdict(name string, tier domain.Tier, confidence domain.Confidence) step {
	return step{name, func(w *world) reconcile.Observation { return w.done(tier, confidence) }}
}

func says(name string, by domain.Person, kind domain.RemarkKind, body string) step {
	return step{name, func(w *world) reconcile.Observation { return w.remark(by, kind, body) }}
}

func pullIs(name string, edit func(*domain.PullState)) step {
	return step{name, func(w *world) reconcile.Observation { return w.watched(edit) }}
}

func operator(verb reconcile.Verb) step {
	return fixed("crucible "+string(verb), reconcile.Override{Verb: verb, Actor: "operator", Reason: "my reason"})
}

func wishes(w reconcile.Wish) step {
	return fixed("wish "+string(w), reconcile.Override{Verb: reconcile.VerbWish, Actor: "operator", Wish: w})
}

func configure(name string, edit func(*world)) step {
	return step{name, func(w *world) reconcile.Observation { edit(w); return nil }}
}

var steps = []step{
	{"listed", func(w *world) reconcile.Observation { return reconcile.Listed{Listing: w.listing} }},
	fixed("listed, lagging", reconcile.Listed{Listing: domain.Listing{Key: key, State: domain.IssueOpen, Title: "Old", UpdatedAt: start.Add(-time.Hour)}}),
	upstream("edited", func(_ *world, l *domain.Listing) { l.Body += "More. " }),
	upstream("labelled", func(_ *world, l *domain.Listing) { l.Labels = []domain.Label{"bug"} }),
	upstream("person comments", func(w *world, l *domain.Listing) {
		l.Comments++
		w.comments = append(w.comments, domain.Comment{Author: "stranger", Body: "Me too."})
	}),
	upstream("bot comments", func(_ *world, l *domain.Listing) { l.Comments++ }),
	upstream("closed", func(_ *world, l *domain.Listing) { l.State = domain.IssueClosed }),
	upstream("reopened", func(_ *world, l *domain.Listing) { l.State = domain.IssueOpen }),
	fixed("unlisted", reconcile.Unlisted{}),
	{"read", func(w *world) reconcile.Observation { return w.read() }},
	{"read, transferred", func(w *world) reconcile.Observation {
		w.listing.State = domain.IssueTransferred
		return w.read()
	}},
	fixed("rival opens", reconcile.Claimed{Rival: 9}),
	fixed("rival closes", reconcile.Claimed{}),

	{"admit", (*world).admit},
	fixed("exhausted", reconcile.Exhausted{}),
	{"checked", (*world).checked},
	{"checked, edited", func(w *world) reconcile.Observation {
		w.touch(func(l *domain.Listing) { l.Body += "More. " })
		return w.checked()
	}},
	{"checked, closed", func(w *world) reconcile.Observation {
		w.touch(func(l *domain.Listing) { l.State = domain.IssueClosed })
		return w.checked()
	}},
	verdict("done", domain.T0, domain.High),
	verdict("done, unsure", domain.T1, domain.Low),
	verdict("done, T3", domain.T3, domain.High),
	verdict("done, N", domain.TierN, domain.High),
	verdict("done, stale", domain.Stale, domain.High),
	{"rejected", (*world).rejected},
	ends("failed", domain.OutcomeFailed),
	ends("stopped", domain.OutcomeStopped),
	ends("interrupted", domain.OutcomeInterrupted),
	ends("deferred", domain.OutcomeDeferred),
	ends("out of budget", domain.OutcomeOutOfBudget),

	{"offered", (*world).offered},
	{"flagged", func(w *world) reconcile.Observation { return reconcile.Flagged{Content: w.issue.Content} }},
	{"published", (*world).published},
	fixed("branch moved", reconcile.Moved{}),
	{"released", func(w *world) reconcile.Observation { return reconcile.Released{Pull: w.pull(), Clean: true} }},
	{"notified", (*world).notified},
	fixed("forge refuses", reconcile.Failed{Effect: reconcile.EffectPublish, Cause: "422"}),
	fixed("forge is down", reconcile.Failed{Effect: reconcile.EffectCheck, Cause: "502", Obstacle: domain.Outage}),
	{"traced offer", func(w *world) reconcile.Observation { return w.traced(false) }},
	{"traced fix", func(w *world) reconcile.Observation { return w.traced(true) }},
	{"adopted pack", func(w *world) reconcile.Observation { return w.adopted(domain.PullOpen, false) }},
	{"adopted fix", func(w *world) reconcile.Observation { return w.adopted(domain.PullOpen, true) }},
	{"adopted closed fix", func(w *world) reconcile.Observation { return w.adopted(domain.PullClosed, true) }},

	pullIs("watched", nil),
	says("writer approves", maintainer, domain.RemarkApproval, ""),
	says("stranger approves", stranger, domain.RemarkApproval, ""),
	says("writer wants changes", maintainer, domain.RemarkChanges, "Rename it."),
	says("stranger wants changes", stranger, domain.RemarkChanges, "Rename it."),
	says("writer thanks", maintainer, domain.RemarkComment, "Thanks!"),
	says("/crucible approve", maintainer, domain.RemarkComment, "/crucible approve"),
	says("/crucible rescope", maintainer, domain.RemarkComment, "/crucible rescope\nTest the API."),
	says("/crucible revise", maintainer, domain.RemarkComment, "/crucible revise"),
	says("/crucible ready", maintainer, domain.RemarkComment, "/crucible ready"),
	pullIs("someone pushes", func(s *domain.PullState) { s.Head = "theirs" }),
	pullIs("PR merged", func(s *domain.PullState) { s.Phase, s.MergedBy = domain.PullMerged, maintainer }),
	pullIs("PR closed", func(s *domain.PullState) { s.Phase = domain.PullClosed }),

	operator(reconcile.VerbApprove), operator(reconcile.VerbPark), operator(reconcile.VerbUnpark), operator(reconcile.VerbRescope),
	operator(reconcile.VerbBump), operator(reconcile.VerbStop), operator(reconcile.VerbReverify),
	wishes(reconcile.WishGround), wishes(reconcile.WishFix),

	configure("an hour passes", func(w *world) { w.now = w.now.Add(time.Hour) }),
	configure("caps doubled", func(w *world) {
		caps := &w.profile.Caps
		caps.Issue, caps.Ground, caps.Run, caps.ReviewRounds = 2*caps.Issue, 2*caps.Ground, 2*caps.Run, 2*caps.ReviewRounds
		caps.Daily = 4 * caps.Issue
	}),
	configure("issue_usd cut", func(w *world) { w.profile.Caps.Issue = 2 * domain.Dollar }),
	configure("grounding off", func(w *world) { w.profile.PrescopeGrounded = false }),
	configure("repo removed", func(w *world) { w.profile.Repos = nil }),
}
