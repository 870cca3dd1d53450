package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// SyncEventLog brings events.ndjson level with the events table. The table is the truth, so
// a torn tail is cut off and written again. A log that tells another history, as after a
// restore, is renamed and kept. Only the controller calls it, and never twice at once.
func (s *Store) SyncEventLog() error {
	path := filepath.Join(s.dir, EventsFile)
	err := s.extendEventLog(path)
	if errors.Is(err, errOtherHistory) {
		if err = os.Rename(path, fmt.Sprintf("%s.%s.old", path, time.Now().UTC().Format("20060102T150405.000"))); err == nil {
			err = s.extendEventLog(path)
		}
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

var errOtherHistory = errors.New("it holds another history")

func (s *Store) extendEventLog(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	seq, err := s.repair(f)
	for err == nil {
		var events []Event
		events, err = Query(s, func(r Reader) ([]Event, error) { return r.Events(EventFilter{After: seq, Limit: 1000}) })
		if len(events) == 0 {
			break
		}
		// Syncing keeps a power cut from leaving a hole anywhere but at the tail.
		if err = writeEvents(f, events); err == nil {
			seq, err = events[len(events)-1].Seq, f.Sync()
		}
	}
	return err
}

func writeEvents(w io.Writer, events []Event) error {
	var lines bytes.Buffer
	for _, e := range events {
		if err := json.NewEncoder(&lines).Encode(e); err != nil {
			return err
		}
	}
	_, err := lines.WriteTo(w)
	return err
}

// repair cuts f back to its last whole line, and returns that line's seq.
func (s *Store) repair(f *os.File) (int64, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	end, err := lineStart(f, size)
	if err == nil && end < size {
		err = f.Truncate(end)
	}
	if err != nil || end == 0 {
		return 0, err
	}
	start, err := lineStart(f, end-1)
	if err != nil {
		return 0, err
	}
	var last Event
	if json.NewDecoder(io.NewSectionReader(f, start, end-start)).Decode(&last) != nil {
		return 0, errOtherHistory
	}
	stored, err := Query(s, func(r Reader) ([]Event, error) { return r.Events(EventFilter{After: last.Seq - 1, Limit: 1}) })
	if err == nil && (len(stored) == 0 || stored[0].Seq != last.Seq || !stored[0].At.Equal(last.At) || stored[0].Key != last.Key) {
		err = errOtherHistory
	}
	return last.Seq, err
}

// lineStart returns the offset just after the last line break before end, or 0.
func lineStart(f *os.File, end int64) (int64, error) {
	chunk := make([]byte, 4096)
	for end > 0 {
		n := min(end, int64(len(chunk)))
		end -= n
		if _, err := f.ReadAt(chunk[:n], end); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(chunk[:n], '\n'); i >= 0 {
			return end + int64(i) + 1, nil
		}
	}
	return 0, nil
}
