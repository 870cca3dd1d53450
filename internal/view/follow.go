package view

import "strings"

const (
	// overlap is how much of what has been shown is looked for in a log's kept end.
	overlap = 1 << 10
	// lateLooks cover the moment between a turn's files going and the end of its log being stored.
	lateLooks = 4
)

// FollowLog shows each part of a turn's log once, until the turn ends or wait reports false. Unless
// first names a turn, it goes on to the next. It returns the last answer.
func FollowLog(first LogArgs, ask func(LogArgs) (Log, error), wait func() bool, show func(Log) error) (Log, error) {
	log, err := ask(first)
	for err == nil {
		var ended bool
		if log, ended, err = followTurn(log, ask, wait, show); err != nil || !ended || first.Turn != "" {
			break
		}
		var next Log
		if next, err = ask(first); next.Turn == log.Turn {
			break
		}
		log = next
	}
	return log, err
}

func followTurn(log Log, ask func(LogArgs) (Log, error), wait func() bool, show func(Log) error) (_ Log, ended bool, err error) {
	shown, looks := "", 0
	for {
		if log.Live {
			looks = lateLooks
		}
		awaited := log.Kept && log.Text == "" && looks > 0
		if log.Kept {
			log.Text = after(log.Text, shown)
			looks--
		}
		if log.Text != "" {
			if err := show(log); err != nil {
				return log, false, err
			}
			shown += log.Text
			shown = shown[max(0, len(shown)-overlap):]
		}
		if ended = !log.Live && !awaited; ended || !wait() {
			return log, ended, nil
		}
		if log, err = ask(LogArgs{Key: log.Key.String(), Turn: string(log.Turn), Offset: log.Next}); err != nil {
			return log, false, err
		}
	}
}

// after is what follows shown in a log's kept end: all of it, if that starts later.
func after(kept, shown string) string {
	if _, rest, found := strings.Cut(kept, shown); found {
		return rest
	}
	return kept
}
