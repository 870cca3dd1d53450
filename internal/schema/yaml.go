package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// What a file may grow to once its aliases are expanded. No file of MaxBytes needs more.
const (
	maxNodes         = 200_000
	maxDepth         = 32
	maxExpandedBytes = 8 * MaxBytes
)

// parseYAML reads JSON too, which is YAML once its strings use no escape that the parser lacks.
func (d *Document) parseYAML(text []byte) (*Node, error) {
	if json.Valid(text) {
		text = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`).ReplaceAllFunc(text, func(quoted []byte) []byte {
			return strconv.AppendQuote(nil, gjson.ParseBytes(quoted).Str)
		})
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return &Node{}, nil
		case errors.Is(err, io.EOF):
			e := expansion{Document: d, text: text}
			n := e.node(root, "", 0)
			if e.overflow {
				return nil, Refuse(d.File, 0, "is nested too deeply, or grows too large once its aliases (*name) are expanded")
			}
			return n, nil
		case err != nil:
			return nil, syntaxError(d.File, text, err)
		case doc.Content[0].Tag == "!!null":
		case root != nil:
			return nil, Refuse(d.File, doc.Line, "a second document starts here: a file holds one, so remove the ---")
		default:
			root = doc.Content[0]
		}
	}
}

func syntaxError(file string, text []byte, err error) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if m := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = m[2]
	}
	causes := [][2]string{
		{`(?m)^(<{7}|>{7}) `, "a merge conflict is unresolved"},
		{"(?m)^```", "this is a Markdown fence: remove it"},
		{`(?m)(^ *|:|-)\x{a0}`, "this line has a no-break space where a plain one belongs"},
		{`(?m)^\s*/[/*]`, "// and /* start no comment here: JSON has none, and YAML's start with #"},
	}
	if !strings.HasSuffix(file, ".json") {
		causes = append(causes,
			[2]string{`(?m)^ *\t+ *[^\s#]`, "a tab indents this line: YAML needs spaces"},
			[2]string{`(?m)^[^#"'\n]*(: |- |\[|, )\*+[*/.]`, `a value that starts with * needs quotes, as in "**/*_test.go"`})
	}
	for _, cause := range causes {
		// The parser's line can be one off. A match far from it may be harmless, inside a command.
		for _, at := range regexp.MustCompile(cause[0]).FindAllIndex(text, maxFaults) {
			if found := lineAt(text, at[1]); line == 0 || found >= line-2 && found <= line+2 {
				return Refuse(file, found, "%s", cause[1])
			}
		}
	}
	return Refuse(file, line, "cannot be parsed: %s; check the indentation, brackets and quotes near here", message)
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// expansion resolves aliases and merge keys, within a budget.
type expansion struct {
	*Document
	text         []byte
	lines        [][]rune
	nodes, bytes int
	overflow     bool
}

func (e *expansion) node(y *yaml.Node, path Path, depth int) *Node {
	e.nodes++
	e.bytes += len(y.Value) + len(path)/8
	if e.overflow = e.overflow || e.nodes > maxNodes || e.bytes > maxExpandedBytes || depth > maxDepth; e.overflow {
		return &Node{}
	}
	n := &Node{Line: y.Line, Closed: y.Style&yaml.FlowStyle != 0}
	if e.tagged(y) {
		e.report(y.Line, path, "starts with !, which YAML reads as a tag: put the value in quotes")
	}
	switch {
	case y.Kind == yaml.AliasNode:
		return e.node(y.Alias, path, depth+1)
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
		for i, item := range y.Content {
			n.Children = append(n.Children, e.node(item, path.Index(i), depth+1))
		}
	case y.Kind == yaml.MappingNode:
		n.Kind, n.Children = Map, e.mapping(y, path, depth+1)
	case y.Tag != "!!null":
		n.Kind, n.Text = String, y.Value
	}
	return n
}

// tagged also finds the bare ! that the parser drops, which would turn `! grep x` into its opposite.
func (e *expansion) tagged(y *yaml.Node) bool {
	if y.Style&yaml.TaggedStyle != 0 {
		return !strings.HasPrefix(y.Tag, "!!") || y.Tag == "!!binary"
	}
	if e.lines == nil {
		for line := range strings.SplitSeq(string(e.text), "\n") {
			e.lines = append(e.lines, []rune(line))
		}
	}
	return y.Kind == yaml.ScalarNode && y.Line <= len(e.lines) && y.Column <= len(e.lines[y.Line-1]) && e.lines[y.Line-1][y.Column-1] == '!'
}

func (e *expansion) mapping(y *yaml.Node, path Path, depth int) []*Node {
	var own, merged []*Node
	seen := map[string]int{}
	for i := 0; i < len(y.Content) && !e.overflow; i += 2 {
		key, value := y.Content[i], y.Content[i+1]
		if key.Tag == "!!merge" {
			merged = append(merged, e.merge(value, path, depth)...)
			continue
		}
		name := e.node(key, path, depth)
		if name.Kind != String {
			e.report(key.Line, path, "has a key that is not text: put it in quotes, and fill in any {{ template }}")
			continue
		}
		if first, twice := seen[name.Text]; twice {
			e.report(key.Line, path.Field(name.Text), "is a duplicate of the key on line %d: keep one", first)
			continue
		}
		child := e.node(value, path.Field(name.Text), depth)
		child.Key, child.Line, seen[name.Text] = name.Text, key.Line, key.Line
		own = append(own, child)
	}
	for _, child := range merged {
		if _, set := seen[child.Key]; !set {
			own, seen[child.Key] = append(own, child), child.Line
		}
	}
	return own
}

func (e *expansion) merge(y *yaml.Node, path Path, depth int) (children []*Node) {
	sources := []*Node{e.node(y, path, depth)}
	if sources[0].Kind == List {
		sources = sources[0].Children
	}
	for _, source := range sources {
		if source.Kind != Map {
			e.report(y.Line, path.Field("<<"), "can merge only mappings")
			continue
		}
		children = append(children, source.Children...)
	}
	return children
}
