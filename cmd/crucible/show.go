package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) showCommand() *cobra.Command {
	var files bool
	cmd := &cobra.Command{
		Use:   "show KEY",
		Short: "Say what an issue waits for and what would move it, then tell its story",
		Example: `  crucible show acme/widgets#7
  crucible show 7 --files   # with the pack and the diff; a number will do with one repository`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&files, "files", false, "also print the pack's files and the run's diff")
	return c.query(cmd, func(ctx context.Context, q *inquiry, args []string) error {
		return respond(ctx, q, view.Show, view.ShowArgs{Key: args[0]}, func(s *screen.Screen, story view.Story) {
			writeStory(s, story)
			if files {
				writeStoryFiles(s, story)
			}
		})
	})
}

func writeStory(s *screen.Screen, story view.Story) {
	s.Heading("%s %s", story.Key, story.Title)
	writeStanding(s, story)
	tier := "not ranked"
	if story.Tier != nil {
		tier = string(*story.Tier)
	}
	s.Gap()
	s.Say(0, screen.Plain, fmt.Sprintf("%s for %s, %s, %s spent, last decided under revision %s", story.Status, age(story.Since), tier, story.Spent, story.Revision.Short()))
	s.Say(0, screen.Dim, inert.Line(story.URL))
	writeVerdict(s, "Ranked", story.Ranked)
	writeVerdict(s, "Grounded", story.Grounded)
	if story.Pack != nil {
		writeStoryPack(s, story.Pack)
	}
	if fix := story.Fix; fix != nil {
		s.Heading("Pull request: %s, after %s", fix.Phase, view.Count(fix.Rounds, "review round"))
		s.Say(2, screen.Cyan, fix.URL)
	}
	writeStoryTurns(s, story.Turns)
	s.Heading("Timeline")
	shown := story.Events[max(0, len(story.Events)-screenful):]
	if len(shown) < len(story.Events) {
		s.Say(2, screen.Dim, fmt.Sprintf("(`crucible events %s --last 0` has %d before these)", story.Key, len(story.Events)-len(shown)))
	}
	timeline := screen.Table{Indent: 2}
	for _, e := range shown {
		timeline.Add(screen.Dim.Of(e.At.Format(time.DateTime)), e.Kind, view.Happening(e))
	}
	s.Table(timeline)
}

func writeStanding(s *screen.Screen, story view.Story) {
	st := story.Waiting
	if st == nil {
		s.Say(0, screen.Green, "Done: its pull request was merged.")
		return
	}
	verb := "Waiting"
	if story.Status == reconcile.Parked {
		verb = "Parked"
	}
	s.Say(0, screen.Yellow, fmt.Sprintf("%s (%s): %s.", verb, st.Reason, st.Meaning))
	s.Say(2, screen.Plain, st.Detail)
	if !st.Until.IsZero() {
		s.Say(2, screen.Plain, fmt.Sprintf("Until %s, in %s.", utcStamp(st.Until), view.Span(time.Until(st.Until))))
	}
	s.Say(2, screen.Cyan, st.URL)
	s.Say(2, screen.Bold, st.WayOut)
}

func writeVerdict(s *screen.Screen, how string, j *reconcile.Judgement) {
	if j == nil {
		return
	}
	verdict := string(j.Tier)
	if j.Confidence != "" {
		verdict += ", with " + string(j.Confidence) + " confidence"
	}
	if j.Overruled {
		verdict += ", overruled by a person"
	}
	s.Heading("%s: %s", how, verdict)
	s.Say(2, screen.Plain, j.Rationale)
	s.Say(2, screen.Cyan, strings.Join(j.Evidence, "\n"))
}

func writeStoryPack(s *screen.Screen, pack *view.Pack) {
	if pack.Shelved {
		s.Heading("Pack %s (given up)", pack.Digest.Short())
	} else {
		s.Heading("Pack %s", pack.Digest.Short())
	}
	s.Say(2, screen.Plain, pack.Goal)
	s.Say(2, screen.Plain, fmt.Sprintf("Judge (%s): %s", pack.Judge.Kind, pack.Judge.Run))
	if proof := pack.Proof; proof != nil {
		s.Say(2, screen.Plain, "Selftest: "+view.Proof(*proof))
	}
	if pack.Offer != nil {
		s.Say(2, screen.Plain, fmt.Sprintf("Offered for at most %s a run: %s", pack.Terms.Run, pack.Offer.URL))
	}
	if a := pack.Approval; a != nil {
		s.Say(2, screen.Green, fmt.Sprintf("Approved by %s (%s) at %s", a.By, a.Via, utcStamp(a.At)))
	}
}

func writeStoryTurns(s *screen.Screen, turns []state.Turn) {
	if len(turns) == 0 {
		return
	}
	s.Heading("Turns")
	table := screen.Table{Header: []string{"TURN", "OUTCOME", "COST", "CAP", "TOOK", "REVISION"}, Indent: 2, Right: []int{2, 3, 4}}
	for _, t := range turns {
		table.Add(t.Name, cmp.Or(t.Result.Outcome, "under way"), t.Spent, t.Cap, view.Took(t, time.Now()), screen.Dim.Of(t.Revision.Short()))
	}
	s.Table(table)
	for _, t := range turns {
		if t.Kind == domain.TurnVerify && t.Result.Proof != nil {
			s.Heading("Verified in %s", t.Name)
			s.Say(2, screen.Plain, view.Proof(*t.Result.Proof))
		}
		if len(t.Result.Iterations) == 0 {
			continue
		}
		s.Heading("Candidates of %s", t.Name)
		candidates := screen.Table{Indent: 2, Right: []int{0}}
		for i, it := range t.Result.Iterations {
			fate := screen.Dim.Of("restored")
			if it.Kept {
				fate = screen.Green.Of("kept")
			}
			candidates.Add(i+1, view.Reading(it.Reading), fate, it.Note)
		}
		s.Table(candidates)
		s.Say(2, screen.Dim, t.Result.Summary)
	}
}

func writeStoryFiles(s *screen.Screen, story view.Story) {
	if pack := story.Pack; pack != nil {
		for _, f := range pack.Files {
			s.Heading("%s (%s)", f.Path, view.Count(f.Size, "byte"))
			s.Verbatim(f.Text)
		}
		s.Heading("good.patch")
		s.Diff(pack.GoodPatch)
	}
	for _, patch := range story.Patches {
		s.Heading("Diff (%s)", patch.State)
		s.Diff(patch.Diff)
	}
}
