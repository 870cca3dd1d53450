package screen

import (
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/crucible-dev/crucible/internal/inert"
)

// Table is rows of cells. On a terminal its last columns are shortened first to fit.
type Table struct {
	Header []string // optional
	Right  []int    // the columns of numbers
	Indent int
	rows   [][]Text
}

// Add appends a row. A cell that is not a Text is plain.
func (t *Table) Add(cells ...any) {
	row := make([]Text, len(cells))
	for i, cell := range cells {
		text, styled := cell.(Text)
		if !styled {
			text = Plain.Of(cell)
		}
		row[i] = Text{inert.Line(text.Words), text.Style}
	}
	t.rows = append(t.rows, row)
}

// Records is Table on a terminal. In a pipe it is a line of tab-separated fields for each row, with no header.
func (s *Screen) Records(t Table) {
	if s.Terminal() {
		s.Table(t)
		return
	}
	for _, row := range t.rows {
		fields := make([]string, len(row))
		for i, cell := range row {
			fields[i] = cell.Words
		}
		s.emit(strings.Join(fields, "\t"))
	}
}

const (
	gutter = 2
	// leastWidth is how narrow a column gets before the one to its left has to give way too.
	leastWidth = 12
)

// Table writes aligned columns, or nothing if there are no rows.
func (s *Screen) Table(t Table) {
	rows := t.rows
	if len(rows) > 0 && t.Header != nil {
		header := make([]Text, len(t.Header))
		for i, name := range t.Header {
			header[i] = Dim.Of(name)
		}
		rows = slices.Insert(slices.Clone(rows), 0, header)
	}
	widths := s.fit(rows, t.Indent)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			words := displaywidth.TruncateString(cell.Words, widths[i], "…")
			padding := strings.Repeat(" ", max(0, widths[i]-displaywidth.String(words)))
			if cells[i] = s.paint(cell.Style, words) + padding; slices.Contains(t.Right, i) {
				cells[i] = padding + s.paint(cell.Style, words)
			}
		}
		s.emit(strings.Repeat(" ", t.Indent) + strings.Join(cells, strings.Repeat(" ", gutter)))
	}
}

func (s *Screen) fit(rows [][]Text, indent int) (widths []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], displaywidth.String(cell.Words))
		}
	}
	if !s.Terminal() {
		return widths
	}
	excess := indent + gutter*(len(widths)-1) - s.width
	for _, width := range widths {
		excess += width
	}
	for _, least := range []int{3 * leastWidth, leastWidth, 1} {
		for i := len(widths) - 1; i >= 0; i-- {
			cut := max(0, min(excess, widths[i]-least))
			widths[i], excess = widths[i]-cut, excess-cut
		}
	}
	return widths
}
