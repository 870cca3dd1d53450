// Package schema reads YAML, JSON and CUE files against the definitions in schema.cue.
//
// CUE decides whether each value is allowed, and computes the defaults that depend on other fields. The
// walk over a file is ours: unifying a whole file hides some errors behind others, cannot say what was
// meant, and costs more for each repository than a command can spend on all of them.
package schema

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"github.com/crucible-dev/crucible"
)

// Kind is the form of a value.
type Kind string

// Kinds, named as in JSON Schema. A Map has keys of the writer's choosing.
const (
	Struct  Kind = "object"
	Map     Kind = "map"
	List    Kind = "array"
	String  Kind = "string"
	Number  Kind = "number"
	Integer Kind = "integer"
	Bool    Kind = "boolean"
)

// Shape is a type in schema.cue.
type Shape struct {
	Name      string // of its definition; empty for bool, lists and maps
	Kind      Kind
	Want      string // completes "must be ..."
	Fields    []Field
	Key, Elem *Shape
	Enum      []string
	Pattern   string
	Min, Max  *int64 // of a number, or of a list's length

	durations *[2]time.Duration
	private   bool // a wrong value may be a secret, and is never repeated
	lower     bool // letter case means nothing
}

// Field is a field of a Struct.
type Field struct {
	*Shape
	Label              string
	Doc                string
	Required, Optional bool
	Default            *Node
	Computed           string // describes a default that depends on the field's siblings
}

// Profile is #Profile.
func Profile() *Shape { return builtin().shapes["#Profile"] }

// Pack is #Pack.
func Pack() *Shape { return builtin().shapes["#Pack"] }

type definitions struct {
	file   *ast.File
	fields map[string]*ast.Field
	shapes map[string]*Shape
}

var builtin = sync.OnceValue(func() *definitions {
	d := &definitions{
		file:   must(parser.ParseFile("schema.cue", crucible.Schema, parser.ParseComments)),
		fields: map[string]*ast.Field{}, shapes: map[string]*Shape{},
	}
	for _, decl := range d.file.Decls {
		if f, ok := decl.(*ast.Field); ok {
			d.fields[f.Label.(*ast.Ident).Name] = f
		}
	}
	d.named("#Profile")
	d.named("#Pack")
	return d
})

// must is for schema.cue alone: it is embedded, so a mistake in it fails every test and reaches no user.
func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("schema.cue: %w", err))
	}
	return v
}

func (d *definitions) named(name string) *Shape {
	if s, ok := d.shapes[name]; ok {
		return s
	}
	f := d.fields[name]
	s := d.shape(f.Value)
	s.Name, d.shapes[name] = name, s
	if s.Enum != nil {
		s.Want = "one of " + strings.Join(s.Enum, ", ")
	} else if s.Kind != Struct {
		s.Want = comment(f)
	}
	for _, attr := range f.Attrs {
		switch key, body := attr.Split(); key {
		case "private":
			s.private = true
		case "lower":
			s.lower = true
		case "duration":
			least, most, _ := strings.Cut(body, ",")
			s.durations = &[2]time.Duration{must(time.ParseDuration(least)), must(time.ParseDuration(most))}
		}
	}
	return s
}

// shape reads a type. In `A & B` the first operand gives the form, and the others narrow it.
func (d *definitions) shape(expr ast.Expr) *Shape {
	switch x := expr.(type) {
	case *ast.Ident:
		if kind, ok := map[string]Kind{"string": String, "number": Number, "int": Integer, "bool": Bool}[x.Name]; ok {
			return &Shape{Kind: kind, Want: map[Kind]string{Bool: "true or false"}[kind]}
		}
		return d.named(x.Name)
	case *ast.BasicLit:
		return &Shape{Kind: String, Enum: []string{constant(x).Text}}
	case *ast.ListLit:
		return &Shape{Kind: List, Want: "a list, such as [a, b]", Elem: d.shape(x.Elts[0].(*ast.Ellipsis).Type)}
	case *ast.StructLit:
		return d.structure(x)
	case *ast.BinaryExpr:
		s := d.shape(x.X)
		if x.Op == token.OR {
			s.Enum = append(s.Enum, constant(x.Y).Text)
		} else {
			s.narrow(x.Y)
		}
		return s
	}
	panic(fmt.Sprintf("%s: not one of the forms that schema.cue's first comment lists", expr.Pos()))
}

// narrow notes the constraints that an editor can use too. CUE enforces those on scalars, noted or not.
func (s *Shape) narrow(expr ast.Expr) {
	bound := func(e ast.Expr) *int64 { return new(must(strconv.ParseInt(constant(e).Text, 10, 64))) }
	switch x := expr.(type) {
	case *ast.UnaryExpr:
		switch x.Op {
		case token.MAT:
			s.Pattern = constant(x.X).Text
		case token.GEQ:
			s.Min = bound(x.X)
		case token.LEQ:
			s.Max = bound(x.X)
		}
	case *ast.CallExpr:
		switch x.Fun.(*ast.SelectorExpr).Sel.(*ast.Ident).Name {
		case "MinItems":
			s.Min = bound(x.Args[0])
		case "MaxItems":
			s.Max = bound(x.Args[0])
		}
	}
}

func (d *definitions) structure(lit *ast.StructLit) *Shape {
	s := &Shape{Kind: Struct, Want: "a mapping, such as {name: value}"}
	for _, decl := range lit.Elts {
		if embed, ok := decl.(*ast.EmbedDecl); ok {
			s.Fields = append(s.Fields, d.shape(embed.Expr).Fields...)
			continue
		}
		f := decl.(*ast.Field)
		if key, ok := f.Label.(*ast.ListLit); ok {
			s.Kind, s.Key, s.Elem = Map, d.shape(key.Elts[0]), d.shape(f.Value)
			break
		}
		field := Field{Label: f.Label.(*ast.Ident).Name, Doc: comment(f), Required: f.Constraint == token.NOT, Optional: f.Constraint == token.OPTION}
		value := f.Value
		if or, ok := value.(*ast.BinaryExpr); ok && or.Op == token.OR {
			value = or.X
			if len(f.Attrs) > 0 {
				_, body := f.Attrs[0].Split()
				field.Computed = must(literal.Unquote(body))
			} else {
				field.Default = constant(or.Y.(*ast.UnaryExpr).X)
			}
		}
		field.Shape = d.shape(value)
		s.Fields = append(s.Fields, field)
	}
	return s
}

func constant(expr ast.Expr) *Node {
	switch x := expr.(type) {
	case *ast.UnaryExpr:
		return &Node{Kind: Number, Text: x.Op.String() + constant(x.X).Text}
	case *ast.ListLit:
		n := &Node{Kind: List}
		for _, e := range x.Elts {
			n.Children = append(n.Children, constant(e))
		}
		return n
	case *ast.StructLit:
		n := &Node{Kind: Map}
		for _, e := range x.Elts {
			child := constant(e.(*ast.Field).Value)
			label, _, _ := ast.LabelName(e.(*ast.Field).Label) // quoted or not; the schema has no computed label
			child.Key = label
			n.Children = append(n.Children, child)
		}
		return n
	}
	switch lit := expr.(*ast.BasicLit); lit.Kind {
	case token.STRING:
		return &Node{Kind: String, Text: must(literal.Unquote(lit.Value))}
	case token.TRUE, token.FALSE:
		return &Node{Kind: Bool, Text: lit.Value}
	default:
		return &Node{Kind: Number, Text: lit.Value}
	}
}

func comment(f *ast.Field) string {
	var words []string
	for _, group := range ast.Comments(f) {
		words = append(words, strings.Fields(group.Text())...)
	}
	return strings.Join(words, " ")
}
