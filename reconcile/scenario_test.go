package reconcile_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/reconcile"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the scenario files' outputs")

const (
	arrow = " -> "
	// everyStep tries each step on the issue as it then stands. Those that change nothing are only counted.
	everyStep = "every step:"
)

// A scenario file is a step on each line, with the result after an arrow; "restart" begins a new issue.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	swept := map[reconcile.Status]bool{}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			got := play(string(want), swept)
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(got), 0o600))
				return
			}
			require.Equal(t, string(want), got, "if this is right, run `go test ./reconcile -rewrite`")
		})
	}
	for _, status := range reconcile.Statuses {
		require.True(t, swept[status], "no scenario tries every step on an issue that is %s", status)
	}
}

func play(script string, swept map[reconcile.Status]bool) string {
	var out strings.Builder
	var history []string
	w := newWorld()
	for line := range strings.Lines(script) {
		name, _, _ := strings.Cut(line, arrow)
		switch name = strings.TrimSpace(name); {
		case strings.HasPrefix(line, "  "):
		case name == "" || name[0] == '#':
			out.WriteString(line)
		case name == "restart":
			out.WriteString(line)
			w, history = newWorld(), nil
		case name == everyStep:
			swept[w.issue.Status] = true
			out.WriteString(line + sweep(history))
		default:
			history = append(history, name)
			fmt.Fprintf(&out, "%-24s%s%s\n", name, arrow, w.describe(w.do(name)))
		}
	}
	return out.String()
}

func sweep(history []string) string {
	var out strings.Builder
	w := replay(history...)
	before, unchanged := w.describe(w.decide(nil)), 0
	for _, s := range steps {
		w := replay(history...)
		if after := w.describe(w.do(s.name)); after != before {
			fmt.Fprintf(&out, "  %-22s%s%s\n", s.name, arrow, after)
		} else {
			unchanged++
		}
	}
	return out.String() + fmt.Sprintf("  the other %d change nothing\n", unchanged)
}

func TestStepsCoverEveryObservation(t *testing.T) {
	covered := map[string]bool{}
	for _, history := range [][]string{{"listed"}, toPullRequest} {
		for _, s := range steps {
			if news := s.news(replay(history...)); news != nil {
				covered[reflect.TypeOf(news).Name()] = true
			}
		}
	}
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	declared := map[string]bool{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, m := range regexp.MustCompile(`(?m)^func \((?:\w+ )?(\w+)\) applyTo\(`).FindAllSubmatch(source, -1) {
			declared[string(m[1])] = true
		}
	}
	require.Equal(t, declared, covered)
}

var (
	toOffer       = []string{"listed", "admit", "done", "admit", "checked", "done", "admit", "checked", "done", "done", "offered"}
	toPullRequest = append(toOffer[:len(toOffer):len(toOffer)], "writer approves", "admit", "checked", "done", "done", "published", "notified")
)
