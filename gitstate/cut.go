package gitstate

import (
	"bytes"
	"strings"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/schema"
)

// endMark is the comment that, as a file's last line, shows that its writer reached the end.
func endMark(f profile.Files) string {
	if strings.HasSuffix(strings.ToLower(f.Path), ".cue") {
		return "// end"
	}
	return "# end"
}

func marked(f profile.Files) bool {
	return bytes.HasSuffix(bytes.TrimSpace(f.Data), []byte("\n"+endMark(f)))
}

// setting is a value in a file, or the heading above some.
type setting struct {
	path   schema.Path
	text   string
	closed bool // by a bracket, so that nothing inside it can have been cut off
}

// cutShort returns what the file would have lost, if it is only the first part of a new version of whole.
// A cut loses everything after some point; an edit that removes a line usually keeps a later one.
func cutShort(whole, now profile.Files) (lost []schema.Path) {
	if marked(now) {
		return nil
	}
	before, after := outline(whole), outline(now)
	if len(after) == 0 || after[0].closed {
		return nil
	}
	position := map[schema.Path]int{}
	for i, s := range before {
		position[s.path] = i
	}
	reached, reordered, kept := 0, false, map[schema.Path]bool{}
	for _, s := range after {
		if i, known := position[s.path]; known {
			kept[s.path], reordered, reached = true, reordered || i < reached, i
		}
	}
	last := after[len(after)-1]
	if i, known := position[last.path]; known && last.text != before[i].text {
		midLine := !bytes.HasSuffix(now.Data, []byte("\n")) && bytes.HasSuffix(whole.Data, []byte("\n"))
		midBlock := strings.HasSuffix(last.text, "\n") && strings.HasPrefix(before[i].text, last.text)
		if midLine || midBlock {
			lost = append(lost, last.path)
		}
	}
	// A program that reorders the fields leaves no telling what came last.
	if reordered {
		reached = 0
	}
	for _, s := range before[reached:] {
		inClosed := last.closed && strings.HasPrefix(string(s.path), string(last.path)+".")
		if !kept[s.path] && !inClosed {
			lost = append(lost, s.path)
		}
	}
	if len(lost) == 0 && marked(whole) && !bytes.Contains(now.Data, []byte("\n"+endMark(now))) {
		return []schema.Path{"its last line"}
	}
	return lost
}

// outline lists a file's settings in order. Items go by name, so that removing one does not rename the rest.
func outline(f profile.Files) (settings []setting) {
	doc, err := schema.Parse(f.Path, f.Data)
	if err != nil {
		return nil
	}
	var walk func(n *schema.Node, at schema.Path)
	walk = func(n *schema.Node, at schema.Path) {
		if settings = append(settings, setting{at, n.Text, n.Closed}); n.Closed {
			return
		}
		for i, child := range n.Children {
			switch name := child.Get("name"); {
			case n.Kind == schema.Map:
				walk(child, at.Field(child.Key))
			case name != nil:
				walk(child, at.Field(name.Text))
			case child.Kind == schema.String:
				walk(child, at.Field(child.Text))
			default:
				walk(child, at.Index(i))
			}
		}
	}
	walk(doc.Written, "")
	return settings
}
