// Package judge says what a judge's executions mean: whether a tree passes, whether one is better than
// another, and which files a change may touch. It executes nothing.
package judge

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

// MaxOutput is how much of an execution's output a Reading keeps.
const MaxOutput = 4 << 10

// Execution is one run of a command.
type Execution struct {
	// Failure says how it ended, such as "exited with status 1". It is empty after exit status 0.
	Failure string
	Output  string
}

// ExitFailure is the Failure of an exit status.
func ExitFailure(status int) string {
	if status == 0 {
		return ""
	}
	return fmt.Sprintf("exited with status %d", status)
}

// Late is the Failure of an execution that passed deadlines.judge.
func Late(limit domain.Duration) string {
	return fmt.Sprintf("did not end within %s (deadlines.judge)", limit)
}

// Explain is how the execution failed and the end of its output, as inert text.
func (e Execution) Explain() string { return e.Failure + Quote(e.Output) }

// Regression explains a failed execution of repos[].test, and is "" for one that passed.
func (e Execution) Regression() string {
	if e.Failure == "" {
		return ""
	}
	return "the project's tests (repos[].test) " + e.Explain()
}

// Quote continues a sentence with the end of an output.
func Quote(output string) string {
	if output = Excerpt(output); output != "" {
		return ":\n" + output
	}
	return ""
}

// Excerpt is the end of an output, as inert text.
func Excerpt(output string) string {
	return inert.Tail(inert.Text(strings.TrimSpace(inert.Tail(output, 2*MaxOutput))), MaxOutput)
}

// Series holds a judge's executions on one tree.
type Series struct {
	Judge  domain.Judge `json:"judge"`
	Runs   int          `json:"runs"`
	Passes int          `json:"passes"`
	Scores []float64    `json:"scores,omitempty"` // sorted
	Fault  string       `json:"fault,omitempty"`  // why a test last failed, or a measure gave no score
	Output string       `json:"output,omitempty"`
}

// Add reads one more execution.
func (s *Series) Add(e Execution) {
	s.Runs++
	fault := e.Failure
	switch {
	case fault != "":
	case s.Judge.Kind == domain.JudgeMeasure:
		fault = s.addScore(e.Output)
	default:
		// ^ and $ match at each line, as in grep.
		if matched, _ := regexp.MatchString("(?m)"+s.Judge.Expect, strings.ReplaceAll(e.Output, "\r\n", "\n")); matched {
			s.Passes++
		} else {
			fault = fmt.Sprintf("exited with status 0, but its output does not match %#q", s.Judge.Expect)
		}
	}
	if fault != "" || s.Fault == "" {
		s.Fault, s.Output = fault, Excerpt(e.Output)
	}
}

func (s *Series) addScore(output string) (fault string) {
	output = strings.TrimSpace(output)
	var line struct {
		Valid  *bool    `json:"valid"`
		Score  *float64 `json:"score"`
		Solved bool     `json:"solved"`
	}
	err := json.Unmarshal([]byte(output[strings.LastIndexByte(output, '\n')+1:]), &line)
	switch {
	case err == nil && line.Valid != nil && !*line.Valid:
		return `reported "valid": false`
	case err != nil || line.Valid == nil || line.Score == nil || max(*line.Score, -*line.Score) > 1e300:
		return `did not end its output with a line such as {"valid": true, "score": 1.5, "solved": false}`
	}
	s.Scores = append(s.Scores, *line.Score)
	slices.Sort(s.Scores)
	if line.Solved {
		s.Passes++
	}
	return ""
}

// Five scores a side that do not overlap happen by chance once in 252 times. A score that
// comes out the same three times is a count, not a timing, and needs no more.
const (
	samples       = 5
	steadySamples = 3
)

// Enough reports whether the series needs no further execution. A test is run so many times.
func (s *Series) Enough(times int) bool {
	if s.Judge.Kind != domain.JudgeMeasure {
		return s.Runs >= times
	}
	return s.Fault != "" || s.Runs >= samples || s.Runs >= steadySamples && s.Scores[0] == s.Scores[len(s.Scores)-1]
}

// Passed reports whether every execution passed, or said "solved".
func (s *Series) Passed() bool { return s.Runs > 0 && s.Passes == s.Runs }

// Scored reports whether every execution gave a valid score.
func (s *Series) Scored() bool { return s.Runs > 0 && len(s.Scores) == s.Runs }

func (s *Series) median() float64 {
	n := len(s.Scores)
	return s.Scores[(n-1)/2]/2 + s.Scores[n/2]/2
}

// noise is the range of the scores; a full series leaves out its two extremes, which one hiccup would decide.
func (s *Series) noise() float64 {
	scores := s.Scores
	if len(scores) >= samples {
		scores = scores[1 : len(scores)-1]
	}
	return scores[len(scores)-1] - scores[0]
}

// Reading sums the series up.
func (s *Series) Reading() domain.Reading {
	r := domain.Reading{Passed: s.Passed(), Runs: s.Runs, Output: s.Output}
	if s.Scored() {
		r.Score, r.Noise = new(s.median()), s.noise()
	}
	return r
}
