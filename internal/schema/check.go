package schema

import (
	"slices"
	"strings"

	"cuelang.org/go/cue"
)

// check returns n as the schema reads it, with defaults filled in, or nil after reporting why it cannot be.
func (d *Document) check(s *Shape, n *Node, at Path) *Node {
	d.lines[at] = n.Line
	written := s.Kind
	switch s.Kind {
	case Struct:
		written = Map
	case Map, List:
	default:
		return d.scalar(s, n, at)
	}
	// A heading whose lines are all commented out is null, and means an empty section.
	if n.Kind != written && n.Kind != "" {
		d.Fault(at, "must be %s%s", s.Want, hint(s, n))
		return nil
	}
	switch s.Kind {
	case Struct:
		return d.structure(s, n, at)
	case Map:
		return d.mapping(s, n, at)
	default:
		return d.list(s, n, at)
	}
}

func (d *Document) list(s *Shape, n *Node, at Path) *Node {
	if count := int64(len(n.Children)); s.Max != nil && count > *s.Max {
		d.Fault(at, "has %d items, over the limit of %d", count, *s.Max)
		return nil
	} else if s.Min != nil && count < *s.Min {
		d.Fault(at, "needs at least %d item", *s.Min)
		return nil
	}
	out := &Node{Kind: List}
	for i, item := range n.Children {
		out.Children = append(out.Children, d.check(s.Elem, item, at.Index(i)))
	}
	return out
}

func (d *Document) mapping(s *Shape, n *Node, at Path) *Node {
	out := &Node{Kind: Map}
	for _, child := range n.Children {
		if !d.allows(s.Key, &Node{Kind: String, Text: child.Key}) {
			d.report(child.Line, at.Field("(key)"), "must be %s", s.Key.Want)
			continue
		}
		out.set(child.Key, d.check(s.Elem, child, at.Field(child.Key)))
	}
	return out
}

func (n *Node) set(key string, value *Node) {
	if value != nil {
		child := *value
		child.Key = key
		n.Children = append(n.Children, &child)
	}
}

func (d *Document) structure(s *Shape, n *Node, at Path) *Node {
	for _, child := range n.Children {
		// $schema is how a JSON file names its schema for editors.
		if s.field(child.Key) == nil && (at != "" || child.Key != "$schema") {
			d.unknown(s, n, child, at)
		}
	}
	out := &Node{Kind: Map}
	var computed []Field
	for _, f := range s.Fields {
		switch child, path := n.Get(f.Label), at.Field(f.Label); {
		case child != nil && child.Kind == "" && f.Default != nil:
			d.report(child.Line, path, "has no value: it must be %s; remove the line to get the default", f.Want)
		case child != nil:
			out.set(f.Label, d.check(f.Shape, child, path))
		case f.Required && f.Kind == Struct:
			d.Fault(path, "is required, with %s", strings.Join(f.labels(func(f Field) bool { return f.Required }), ", "))
		case f.Required && f.Kind == List:
			d.Fault(path, "is required: a list of at least one item")
		case f.Required:
			d.Fault(path, "is required: %s", f.Want)
		case f.Computed != "":
			computed = append(computed, f)
		case f.Default != nil:
			out.set(f.Label, f.Default)
		case !f.Optional:
			out.set(f.Label, d.structure(f.Shape, &Node{}, path))
		}
	}
	if len(computed) > 0 {
		d.compute(s, computed, out, at)
	}
	return out
}

// compute fills in the defaults that depend on other fields. One has no value only when such a field was refused.
func (d *Document) compute(s *Shape, fields []Field, out *Node, at Path) {
	d.unify(s.Name, out, func(v cue.Value) {
		for _, f := range fields {
			value := fromCUE(v.LookupPath(cue.MakePath(cue.Str(f.Label))))
			if value.Kind == "" {
				d.refused[at.Field(f.Label)] = true
				continue
			}
			value.Kind = f.Kind
			out.set(f.Label, value)
		}
	})
}

func (d *Document) unknown(s *Shape, parent, child *Node, at Path) {
	path := at.Field(child.Key)
	if len(d.faults) > maxFaults {
		return
	}
	unset := s.labels(func(f Field) bool { return parent.Get(f.Label) == nil })
	near, homes := Nearest(child.Key, unset), d.shape.find(child.Key, "")
	switch {
	case strings.Contains(child.Key, ":"):
		name, _, _ := strings.Cut(child.Key, ":")
		d.report(child.Line, at.Field(name), "needs a space after the colon")
	case len(homes) > 0 && len(homes) <= 2:
		d.report(child.Line, path, "unknown field here: it belongs at %s; check the indentation", strings.Join(homes, " or "))
	case near != "":
		d.report(child.Line, path, "unknown field: did you mean %s?", near)
		d.refused[at.Field(near)] = true // that it is missing is the same fault
	default:
		d.report(child.Line, path, "unknown field: the fields here are %s", strings.Join(s.labels(func(Field) bool { return true }), ", "))
	}
}

func (s *Shape) field(label string) *Field {
	if i := slices.IndexFunc(s.Fields, func(f Field) bool { return f.Label == label }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}

func (s *Shape) labels(keep func(Field) bool) (labels []string) {
	for _, f := range s.Fields {
		if keep(f) {
			labels = append(labels, f.Label)
		}
	}
	return labels
}

// find lists the places under s that have a field with this label.
func (s *Shape) find(label string, at Path) (places []string) {
	if s.Elem != nil {
		return s.Elem.find(label, at+"[]")
	}
	for _, f := range s.Fields {
		if f.Label == label {
			places = append(places, string(at.Field(label)))
		}
		places = append(places, f.find(label, at.Field(f.Label))...)
	}
	return places
}
