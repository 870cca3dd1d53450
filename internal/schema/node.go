package schema

import (
	"encoding/json"
	"strconv"
)

// Node is a value in a file. As parsed, every scalar is a String that holds what was written, and the
// schema then says how to read it: so `no` is false for a flag, and a word for a label.
type Node struct {
	Kind     Kind   // empty for null
	Key      string // in its Map
	Text     string
	Children []*Node
	Line     int
	Closed   bool // a collection that ends in a bracket
}

// Get returns a Map's child, or nil.
func (n *Node) Get(key string) *Node {
	for _, child := range n.Children {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// JSON encodes n. A nil Node, which stands for a refused item, is null.
func (n *Node) JSON() []byte { return n.appendJSON(nil) }

func (n *Node) appendJSON(b []byte) []byte {
	if n == nil || n.Kind == "" {
		return append(b, "null"...)
	}
	switch n.Kind {
	case String:
		return appendString(b, n.Text)
	case List, Map:
		brackets := "[]"
		if n.Kind == Map {
			brackets = "{}"
		}
		b = append(b, brackets[0])
		for i, child := range n.Children {
			if i > 0 {
				b = append(b, ',')
			}
			if n.Kind == Map {
				b = append(appendString(b, child.Key), ':')
			}
			b = child.appendJSON(b)
		}
		return append(b, brackets[1])
	default:
		return append(b, n.Text...)
	}
}

func appendString(b []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return append(b, quoted...)
}

// Path names a value in a file: repos[0].labels.skip. The empty Path is the whole file.
type Path string

// Field is the path of a field or key of p.
func (p Path) Field(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "." + Path(name)
}

// Index is the path of an item of p.
func (p Path) Index(i int) Path { return p + "[" + Path(strconv.Itoa(i)) + "]" }

func (p Path) parent() Path {
	for i := len(p) - 1; i > 0; i-- {
		if p[i] == '.' || p[i] == '[' {
			return p[:i]
		}
	}
	return ""
}
