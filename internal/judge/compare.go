package judge

import (
	"fmt"
	"math"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Unfit says why an unchanged tree leaves a change nothing to prove, or "" if it is a fit start.
func (s *Series) Unfit() (domain.Rejection, string) {
	switch {
	case s.Passed():
		return domain.RejectAlreadyPasses, "the judge already passes without any change"
	case s.Judge.Kind == domain.JudgeMeasure && !s.Scored():
		return domain.RejectSelftest, "without any change, the judge " + s.Fault + Quote(s.Output)
	case s.Judge.Kind != domain.JudgeMeasure && s.Passes > 0:
		return domain.RejectSelftest, fmt.Sprintf("the judge is flaky: without any change, it passed %d of %d times", s.Passes, s.Runs)
	}
	return "", ""
}

// Shortfall says why s is no improvement on before, or "" if it is one. A test must pass every time. A
// measure's worst score must beat before's best, and the medians must differ by more than either's noise.
func (s *Series) Shortfall(before *Series) string {
	if s.Judge.Kind != domain.JudgeMeasure {
		switch {
		case s.Passed():
			return ""
		case s.Passes > 0:
			return fmt.Sprintf("the judge is flaky: it passed %d of %d times, and otherwise %s%s", s.Passes, s.Runs, s.Fault, Quote(s.Output))
		}
		return "the judge " + s.Fault + Quote(s.Output)
	}
	if !s.Scored() {
		return "the judge " + s.Fault + Quote(s.Output)
	}
	if !before.Scored() {
		return "there is no valid score to compare with"
	}
	low, high := s, before
	if s.Judge.Direction == domain.Higher {
		low, high = before, s
	}
	apart := low.Scores[len(low.Scores)-1] < high.Scores[0]
	if apart && math.Abs(s.median()-before.median()) > max(s.noise(), before.noise()) {
		return ""
	}
	return fmt.Sprintf("the score is not %s beyond noise: %s, against %s", s.Judge.Direction, s, before)
}

// String shows a measure's scores, or how a test fared.
func (s *Series) String() string {
	switch {
	case s.Scored():
		return fmt.Sprintf("%.6g (%.6g to %.6g in %d runs)", s.median(), s.Scores[0], s.Scores[len(s.Scores)-1], s.Runs)
	case s.Passed():
		return "passed"
	}
	return s.Fault
}
