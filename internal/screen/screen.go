// Package screen writes for people: wrapped and coloured on a terminal, plain in a pipe.
// All text passes through package inert here, so no caller can forget to.
package screen

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

// Style is a terminal's code for a look.
type Style string

// Styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Text is words in a style.
type Text struct {
	Words string
	Style Style
}

// Of is a value, as it prints, in the style.
func (s Style) Of(v any) Text { return Text{fmt.Sprint(v), s} }

// Screen buffers output until Flush.
type Screen struct {
	w       *bufio.Writer
	width   int // 0 in a pipe
	colour  bool
	started bool
}

// New suits the output to w.
func New(w io.Writer, env domain.Env) *Screen {
	width := 0
	if f, isFile := w.(*os.File); isFile {
		width, _, _ = term.GetSize(int(f.Fd()))
	}
	return Sized(w, width, env)
}

// Sized is New for a terminal of a known width, or a pipe if that is 0.
func Sized(w io.Writer, width int, env domain.Env) *Screen {
	return &Screen{w: bufio.NewWriter(w), width: max(0, width), colour: width > 0 && env("NO_COLOR") == "" && env("TERM") != "dumb"}
}

// Terminal reports whether a person is reading as it is written.
func (s *Screen) Terminal() bool { return s.width > 0 }

// Flush writes what is buffered, and returns the first error of any write.
func (s *Screen) Flush() error { return s.w.Flush() }

func (s *Screen) emit(line string) {
	s.started = true
	fmt.Fprintln(s.w, strings.TrimRight(line, " "))
}

func (s *Screen) paint(style Style, safe string) string {
	if !s.colour || style == Plain || safe == "" {
		return safe
	}
	return "\x1b[" + string(style) + "m" + safe + "\x1b[0m"
}

// Gap is a blank line, unless nothing has been written.
func (s *Screen) Gap() {
	if s.started {
		s.emit("")
	}
}

// Heading opens a section.
func (s *Screen) Heading(format string, args ...any) {
	s.Gap()
	s.Say(0, Bold, inert.Line(fmt.Sprintf(format, args...)))
}

// Say writes indented prose, wrapped between words only, so that a URL or a key stays whole.
// Every line is indented, so quoted text cannot pass for a line of ours.
func (s *Screen) Say(indent int, style Style, text string) {
	margin := strings.Repeat(" ", indent)
	for paragraph := range strings.Lines(inert.Text(strings.TrimSpace(text))) {
		line := ""
		for word := range strings.SplitAfterSeq(strings.TrimRight(paragraph, "\n"), " ") {
			if s.Terminal() && line != "" && indent+displaywidth.String(line+strings.TrimSpace(word)) > s.width {
				s.emit(margin + s.paint(style, strings.TrimRight(line, " ")))
				line = ""
			}
			line += word
		}
		s.emit(margin + s.paint(style, line))
	}
}

// Verbatim writes a file or a log line for line.
func (s *Screen) Verbatim(text string) {
	for line := range strings.Lines(inert.Text(text)) {
		s.line(Plain, line)
	}
}

// Diff is Verbatim with a patch's colours.
func (s *Screen) Diff(patch string) {
	for line := range strings.Lines(inert.Text(patch)) {
		s.line(map[byte]Style{'+': Green, '-': Red, '@': Cyan}[line[0]], line)
	}
}

func (s *Screen) line(style Style, safe string) {
	s.started = true
	fmt.Fprintln(s.w, s.paint(style, strings.TrimSuffix(safe, "\n")))
}
