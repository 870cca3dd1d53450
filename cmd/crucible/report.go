package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) reportCommand() *cobra.Command {
	var period state.Period
	var since time.Time
	var by string
	var asCSV, markdown bool
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Report what the loop cost, and what came of it",
		Example: `  crucible report
  crucible report --since 7d --markdown
  crucible report --csv > spend.csv           # a line for each day, repository and stage
  crucible report --csv --by issue`,
	}
	flags := cmd.Flags()
	flags.BoolVar(&asCSV, "csv", false, "print the spend as CSV, in exact dollars")
	flags.BoolVar(&markdown, "markdown", false, "print Markdown")
	flags.StringVar(&by, "by", "", "show only the spend, by "+strings.Join(view.Words(view.Groupings), ", "))
	repoFlag(cmd, &period.Repo)
	sinceFlag(cmd, &since)
	completeFlag(cmd, "by", view.Groupings)
	c.query(cmd, func(ctx context.Context, q *inquiry, _ []string) error {
		if !since.IsZero() {
			period.Since = domain.DayOf(since)
		}
		args := view.ReportArgs{Period: period, By: state.Grouping(by)}
		switch {
		case asCSV:
			accounts, err := inquire(ctx, q, view.Report, args)
			if err != nil {
				return err
			}
			return csv.NewWriter(q.out).WriteAll(spendRecords(accounts))
		case markdown:
			return respond(ctx, q, view.Report, args, writeReportMarkdown)
		default:
			return respond(ctx, q, view.Report, args, writeReport)
		}
	})
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "markdown")
	return cmd
}

// spendRecords has no line of totals, so that summing a column gives the ledger's.
func spendRecords(a view.Accounts) [][]string {
	records := [][]string{append(spendHeader(a.By), "turns", "calls", "spent_usd")}
	for _, line := range a.Lines {
		var record []string
		for _, label := range spendLabels(line, a.By) {
			record = append(record, inert.Cell(label))
		}
		records = append(records, append(record, strconv.Itoa(line.Turns), strconv.Itoa(line.Calls), line.Amount.Decimal()))
	}
	return records
}

func spendHeader(by state.Grouping) []string {
	if by == state.ByIssue {
		return []string{"issue", "title"}
	}
	return strings.Split(string(by), ", ")
}

func spendLabels(line state.Spend, by state.Grouping) []string {
	if by == state.ByIssue {
		return []string{domain.Key{Repo: line.Repo, Number: line.Number}.String(), line.Title}
	}
	return slices.DeleteFunc([]string{string(line.Day), string(line.Repo), string(line.Stage)}, func(label string) bool { return label == "" })
}

// reportPart is a section of the report, for a terminal or for Markdown.
type reportPart struct {
	title  string
	prose  []string
	header []string
	labels int // the columns before the numbers
	rows   [][]string
}

func reportParts(a view.Accounts) []reportPart {
	title := "Spent " + a.Total.Amount.String()
	if a.Repo != "" {
		title += " on " + string(a.Repo)
	}
	if a.Since != "" {
		title += " since " + string(a.Since)
	}
	if a.By != state.ByAll {
		return []reportPart{spendPart(title, a.Lines, a.By)}
	}
	merged := "No pull request has been merged."
	if a.PerMerged != nil {
		merged = fmt.Sprintf("%s merged, at %s each with every failure counted.", view.Count(a.Funnel.Merged, "pull request"), a.PerMerged)
	}
	funnel := reportPart{title: "Funnel", header: []string{"step", "issues"}, labels: 1}
	for _, step := range view.Steps(a.Funnel) {
		funnel.rows = append(funnel.rows, []string{step.Name, view.Number(step.Count)})
	}
	waits := func(what string, w view.Waits) []string {
		return []string{what, view.Number(w.Count), view.Number(w.Open), w.Median.String(), w.Longest.String(), w.Total.String()}
	}
	days := spendPart("By day", a.ByDay[max(0, len(a.ByDay)-reportDays):], state.ByDay)
	if len(a.ByDay) > reportDays {
		days.prose = []string{fmt.Sprintf("The last %d of %d; `--by day` has all.", reportDays, len(a.ByDay))}
	}
	return []reportPart{
		{title: title, prose: []string{merged}}, funnel,
		spendPart("By stage", a.ByStage, state.ByStage), spendPart("By repository", a.ByRepo, state.ByRepo), days,
		{
			title: "Waiting on people", header: []string{"for", "waits", "still open", "median", "longest", "total"}, labels: 1,
			rows: [][]string{waits("approval", a.Approvals), waits("review", a.Reviews)},
		},
		{title: "Grounding", prose: groundingProse(a.Grounding)},
	}
}

const reportDays = 14

func spendPart(title string, lines []state.Spend, by state.Grouping) reportPart {
	part := reportPart{title: title, header: append(spendHeader(by), "turns", "calls", "spent"), labels: len(spendHeader(by))}
	for _, line := range lines {
		part.rows = append(part.rows, append(spendLabels(line, by), view.Number(line.Turns), view.Number(line.Calls), line.Amount.String()))
	}
	if len(lines) == 0 {
		part.prose = []string{"Nothing was spent."}
	}
	return part
}

func groundingProse(g view.Grounding) []string {
	if g.Verdicts == 0 && g.Cost == 0 {
		return []string{"No verdict has been checked against the code."}
	}
	worth := "."
	if g.Saved != nil {
		worth = fmt.Sprintf(", worth %s at the average scope's cost.", g.Saved)
	}
	return []string{
		fmt.Sprintf("The code overruled %s of %s, and found %s already implemented.", view.Number(g.Overruled), view.Count(g.Verdicts, "text verdict"), view.Count(g.Stale, "issue")),
		fmt.Sprintf("`prescope_grounded` cost %s and avoided %s%s", g.Cost, view.Count(g.Avoided, "scope"), worth),
	}
}

func writeReport(s *screen.Screen, a view.Accounts) {
	for _, part := range reportParts(a) {
		s.Heading("%s", part.title)
		s.Say(2, screen.Plain, strings.Join(part.prose, "\n"))
		table := screen.Table{Indent: 2}
		for i, name := range part.header {
			if table.Header = append(table.Header, strings.ToUpper(name)); i >= part.labels {
				table.Right = append(table.Right, i)
			}
		}
		for _, row := range part.rows {
			cells := make([]any, len(row))
			for i, cell := range row {
				cells[i] = cell
			}
			table.Add(cells...)
		}
		s.Table(table)
	}
}

func writeReportMarkdown(s *screen.Screen, a view.Accounts) {
	line := func(cells []string) { s.Verbatim("| " + strings.Join(cells, " | ") + " |") }
	for _, part := range reportParts(a) {
		s.Gap()
		s.Verbatim("## " + part.title)
		if len(part.prose) > 0 {
			s.Verbatim("\n" + strings.Join(part.prose, " "))
		}
		if len(part.rows) == 0 {
			continue
		}
		s.Gap()
		line(part.header)
		line(append(slices.Repeat([]string{"---"}, part.labels), slices.Repeat([]string{"--:"}, len(part.header)-part.labels)...))
		for _, row := range part.rows {
			for i := range part.labels {
				row[i] = inert.Markdown(row[i])
			}
			line(row)
		}
	}
}
