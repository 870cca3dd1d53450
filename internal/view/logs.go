package view

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/engine"
	"github.com/crucible-dev/crucible/state"
)

// LogArgs choose a turn's log.
type LogArgs struct {
	Key string `json:"key"`
	// Turn is a turn's name, or a kind for the last of that kind. Empty means the last that has a log.
	Turn   string `json:"turn,omitempty"`
	Offset int64  `json:"offset,omitempty"` // an earlier answer's Next
}

// Log is what a turn has written.
type Log struct {
	Key  domain.Key      `json:"key"`
	Turn domain.TurnName `json:"turn"` // empty if the issue has had none but rank, which keeps no log
	Live bool            `json:"live"`
	Text string          `json:"text"`
	Next int64           `json:"next"`
	// Kept says that the turn's files are gone, and Text is the end of the log, whatever the offset.
	Kept bool `json:"kept"`
}

func logs(s *snapshot, args LogArgs) (Log, error) {
	is, err := s.issue(args.Key)
	if err != nil {
		return Log{}, err
	}
	turns, err := s.Turns(is.Key)
	if err != nil {
		return Log{}, err
	}
	for _, turn := range slices.Backward(turns) {
		if args.Turn == "" && turn.Kind != domain.TurnRank || args.Turn == string(turn.Name) || args.Turn == string(turn.Kind) {
			return s.logOf(turn, max(0, args.Offset))
		}
	}
	if args.Turn != "" {
		return Log{}, badArgument("%s has had no turn %q: `crucible show %[1]s` lists its turns", is.Key, args.Turn)
	}
	return Log{Key: is.Key}, nil
}

func (s *snapshot) logOf(turn state.Turn, offset int64) (Log, error) {
	log := Log{Key: turn.Key, Turn: turn.Name, Live: turn.EndedAt.IsZero(), Next: offset}
	data, err := readFrom(engine.LogPath(s.from.Store.Dir(), turn.Name), offset)
	switch {
	case err == nil:
		if log.Live { // the rest of a line, and so of a character, may be still to come
			data = data[:bytes.LastIndexAny(data, "\r\n")+1]
		}
		log.Next += int64(len(data))
	case !errors.Is(err, fs.ErrNotExist):
		return log, fmt.Errorf("read the log of %s: %w", turn.Name, err)
	case log.Live:
		return log, nil
	default:
		log.Kept = true
		data, err = s.Log(turn.Name)
	}
	log.Text = validText(data)
	return log, err
}

func readFrom(path string, offset int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(f)
}
