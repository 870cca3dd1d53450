//go:build e2e

package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

func TestMain(m *testing.M) { rig.Main(tabled{m}) }

// tabled ends a run with the table of all that it measured.
type tabled struct{ *testing.M }

func (m tabled) Run() int {
	defer os.RemoveAll(histories)
	code := m.M.Run()
	if len(rows) > 0 {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\nWHAT\tFIGURE\tFLOOR\tRATIO\tTARGET\tRESULT\tLOAD\n"+strings.Join(rows, "\n"))
		table.Flush()
	}
	return code
}

var rows []string

// target is the most that a figure may be, in floors.
type target float64

const noTarget target = -1

type quantity interface {
	~int64
	fmt.Stringer
}

// record adds a row to the table. A miss is news, and no failure.
func record[Q quantity](b *testing.B, what string, figure, floor Q, most target) {
	b.ReportMetric(0, "ns/op") // it would count the setting up
	ratio, goal, result := float64(figure)/float64(floor), fmt.Sprintf("%gx", most), "met"
	if most == noTarget {
		goal, result = "-", "-"
	} else if ratio > float64(most) {
		result = "MISSED"
	}
	load, _ := os.ReadFile("/proc/loadavg") // only a hint of how far to trust the row
	minute, _, _ := strings.Cut(string(load), " ")
	name := strings.TrimSpace(strings.TrimPrefix(b.Name(), "Benchmark") + " " + what)
	rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.2f\t%s\t%s\t%s", name, figure, floor, ratio, goal, result, minute))
	fmt.Println(rows[len(rows)-1]) // so that an interrupted run has not been for nothing
}

type (
	span     time.Duration
	kibibyte int64
	requests int64
)

func (s span) String() string {
	if d := time.Duration(s); d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f ms", float64(s)/float64(time.Millisecond))
}

func (k kibibyte) String() string { return fmt.Sprintf("%.1f MiB", float64(k)/1024) }
func (n requests) String() string { return fmt.Sprintf("%d requests", int64(n)) }

// samples are the times of one thing, done again and again.
type samples []span

func (s *samples) time(do func()) { *s = append(*s, timed(do)) }

// percentile is by nearest rank.
func (s samples) percentile(p int) span {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

func (s samples) median() span { return s.percentile(50) }

func (s samples) mean() (mean span) {
	for _, one := range s {
		mean += one
	}
	return mean / span(len(s))
}

func timed(do func()) span {
	start := time.Now()
	do()
	return span(time.Since(start))
}

// inTurn times two things alternately, so that both meet the same load.
func inTurn(times int, subject, floor func()) (subjects, floors samples) {
	for range times {
		floors.time(floor)
		subjects.time(subject)
	}
	return subjects, floors
}
