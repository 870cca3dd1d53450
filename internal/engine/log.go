package engine

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/runner"
)

const (
	maxLog     = 16 << 20
	maxLogTail = 64 << 10
)

// LogPath is a turn's log, on either runner. It is only appended to, and holds nothing that a terminal obeys.
func LogPath(stateDir string, name domain.TurnName) string {
	return filepath.Join(turnDir(stateDir, name), logFile)
}

// turnLog makes what is written to it inert, and bounds it.
type turnLog struct {
	file    *os.File
	bounded io.WriteCloser
	held    []byte // the start of a character, or the first half of a CRLF
}

func openLog(path string) (*turnLog, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &turnLog{file: file, bounded: runner.Bound(file, int(max(maxLog-size, maxLogTail)))}, nil
}

func (l *turnLog) Write(p []byte) (int, error) {
	data := append(l.held, p...)
	cut := len(data)
	for i := max(0, cut-utf8.UTFMax+1); i < cut; i++ {
		if !utf8.FullRune(data[i:]) || string(data[i:]) == "\r" {
			cut = i
		}
	}
	_, err := io.WriteString(l.bounded, inert.Text(string(data[:cut])))
	l.held = append(data[:0], data[cut:]...)
	return len(p), err
}

func (l *turnLog) Close() error { return errors.Join(l.bounded.Close(), l.file.Close()) }

func readTail(path string) []byte {
	data, _ := os.ReadFile(path) // a turn that never got as far as a log has an empty one
	if len(data) == 0 {
		return nil
	}
	return []byte(inert.Tail(string(data), maxLogTail))
}
