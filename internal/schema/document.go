package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// maxFaults bounds the report on a file that is something else altogether.
const maxFaults = 100

// Document is a file being checked. It collects faults, so that all are reported at once.
type Document struct {
	File    string
	Written *Node // what the file says

	cue     *cue.Context // a context keeps all that it builds, so it must end with the document
	shape   *Shape
	value   *Node // what passed, with the defaults filled in
	lines   map[Path]int
	refused map[Path]bool
	allowed map[scalarKey]bool
	faults  Faults
}

// Parse reads a file as CUE if its name says so, and otherwise as YAML or JSON. Its error is Faults.
func Parse(file string, data []byte) (*Document, error) {
	text, err := decodeText(file, data)
	if err != nil {
		return nil, err
	}
	d := &Document{File: file, cue: cuecontext.New(), lines: map[Path]int{}, refused: map[Path]bool{}, allowed: map[scalarKey]bool{}}
	parse := d.parseYAML
	if strings.EqualFold(path.Ext(file), ".cue") {
		parse = d.parseCUE
	}
	if d.Written, err = parse(text); err != nil {
		return nil, err
	}
	return d, nil
}

func decodeText(file string, data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, Refuse(file, 0, "is over the limit of 1 MiB")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text) {
		return nil, Refuse(file, 0, "is not UTF-8 text: save it as UTF-8")
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// Decode checks the file against a shape, and stores what passed, with the defaults, in the struct that
// target points to. The caller adds the faults that span fields, and then asks for Err.
func (d *Document) Decode(shape *Shape, target any) {
	d.shape = shape
	if d.Written.Kind == "" || d.Written.Kind == Map && len(d.Written.Children) == 0 {
		d.report(0, "", "is empty: it needs %s", strings.Join(shape.labels(func(f Field) bool { return f.Required }), ", "))
		return
	}
	d.value = d.check(shape, d.Written, "")
	if err := json.Unmarshal(d.value.JSON(), target); err != nil {
		d.report(0, "", "%v", err)
	}
}

// Sound reports whether no fault has been found at any of the paths, or in what holds them.
func (d *Document) Sound(paths ...Path) bool {
	for _, p := range paths {
		for p != "" && !d.refused[p] {
			p = p.parent()
		}
		if d.refused[p] {
			return false
		}
	}
	return true
}

// Fault adds a fault, unless it would only follow from an earlier one at the same place.
func (d *Document) Fault(at Path, format string, args ...any) {
	if d.Sound(at) {
		d.report(d.Line(at), at, format, args...)
	}
}

// Line is where a value is written, or else the nearest thing that holds it.
func (d *Document) Line(p Path) int {
	for p != "" && d.lines[p] == 0 {
		p = p.parent()
	}
	return d.lines[p]
}

func (d *Document) report(line int, at Path, format string, args ...any) {
	d.refused[at] = true
	if len(d.faults) <= maxFaults {
		d.faults = append(d.faults, NewFault(d.File, line, at, format, args...))
	}
}

// Err returns the Faults in the file's order, or nil.
func (d *Document) Err() error {
	if len(d.faults) == 0 {
		return nil
	}
	faults := slices.Clone(d.faults)
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	if len(faults) > maxFaults {
		faults = append(faults[:maxFaults], NewFault(d.File, 0, "", "has more faults than these %d", maxFaults))
	}
	return faults
}
