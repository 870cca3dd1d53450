package judge

import "github.com/crucible-dev/crucible/internal/domain"

// Execute runs a command on one tree, for the nth time. An error is not the command's doing.
type Execute func(n int) (Execution, error)

// Sample executes a judge on one tree until there are enough executions.
func Sample(j domain.Judge, times int, execute Execute) (*Series, error) {
	s := &Series{Judge: j}
	for !s.Enough(times) {
		if err := s.extend(execute); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Series) extend(execute Execute) error {
	e, err := execute(s.Runs + 1)
	if err == nil {
		s.Add(e)
	}
	return err
}

// Trial compares a tree before and after a change.
type Trial struct {
	Judge                   domain.Judge
	Before, After           Execute
	BeforeTimes, AfterTimes int // how often a test is run on each side
}

// Selftest is the trial of a pack's good.patch.
func Selftest(j domain.Judge, before, after Execute) Trial {
	return Trial{Judge: j, Before: before, After: after, BeforeTimes: 2, AfterTimes: 2}
}

// Verification is the trial of a candidate. Selftest and run have each seen the judge fail before.
func Verification(j domain.Judge, before, after Execute) Trial {
	return Trial{Judge: j, Before: before, After: after, BeforeTimes: 1, AfterTimes: 2}
}

// Run takes the two sides in turn, so that a machine that slows down does so for both.
// It ends at an execution that settles the matter, so after may have had none.
func (t Trial) Run() (before, after *Series, err error) {
	before, after = &Series{Judge: t.Judge}, &Series{Judge: t.Judge}
	measure := t.Judge.Kind == domain.JudgeMeasure
	for err == nil && after.Fault == "" {
		settled := !measure && before.Passes > 0 || measure && before.Fault != ""
		needBefore, needAfter := !before.Enough(t.BeforeTimes), !after.Enough(t.AfterTimes)
		switch {
		case settled || !needBefore && !needAfter:
			return before, after, nil
		case needBefore && (before.Runs <= after.Runs || !needAfter):
			err = before.extend(t.Before)
		default:
			err = after.extend(t.After)
		}
	}
	return before, after, err
}

// Twice runs repos[].test, and once more if it fails, for flakes.
func Twice(execute Execute) (Execution, error) {
	if e, err := execute(1); err != nil || e.Failure == "" {
		return e, err
	}
	return execute(2)
}
