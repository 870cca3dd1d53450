package schema

import (
	"fmt"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"
)

// compiled is schema.cue, evaluated. CUE's values are not safe for concurrent use.
var compiled struct {
	sync.Mutex
	root *cue.Value
}

// unify applies a definition to a value, and passes the result to use.
func (d *Document) unify(definition string, n *Node, use func(cue.Value)) {
	compiled.Lock()
	defer compiled.Unlock()
	if compiled.root == nil {
		compiled.root = new(cuecontext.New().BuildFile(builtin().evaluated()))
	}
	def := compiled.root.LookupPath(cue.MakePath(cue.Def(definition)))
	use(def.Unify(d.cue.BuildExpr(n.expr())))
}

// evaluated is schema.cue less the structs that the walk needs no help with.
func (d *definitions) evaluated() *ast.File {
	file := &ast.File{Filename: d.file.Filename}
	for _, decl := range d.file.Decls {
		keep := true
		if f, ok := decl.(*ast.Field); ok {
			s := d.shapes[f.Label.(*ast.Ident).Name]
			keep = s.Kind != Struct
			for _, field := range s.Fields {
				keep = keep || field.Computed != ""
			}
		}
		if keep {
			file.Decls = append(file.Decls, decl)
		}
	}
	return file
}

func (n *Node) expr() ast.Expr {
	if n == nil {
		return ast.NewIdent("_")
	}
	switch n.Kind {
	case String:
		return ast.NewString(n.Text)
	case Bool:
		return ast.NewBool(n.Text == "true")
	case List:
		list := ast.NewList()
		for _, child := range n.Children {
			list.Elts = append(list.Elts, child.expr())
		}
		return list
	case Map:
		fields := ast.NewStruct()
		for _, child := range n.Children {
			fields.Elts = append(fields.Elts, &ast.Field{Label: ast.NewString(child.Key), Value: child.expr()})
		}
		return fields
	default:
		if n.Text[0] == '-' {
			return &ast.UnaryExpr{Op: token.SUB, X: ast.NewLit(token.FLOAT, n.Text[1:])}
		}
		return ast.NewLit(token.FLOAT, n.Text)
	}
}

// parseCUE evaluates a file by itself. It may compute, and import CUE's standard library.
func (d *Document) parseCUE(text []byte) (*Node, error) {
	v := d.cue.CompileBytes(text, cue.Filename(d.File))
	if err := v.Validate(cue.Concrete(true)); err != nil {
		return nil, cueFaults(d.File, err)
	}
	return fromCUE(v), nil
}

func fromCUE(v cue.Value) *Node {
	n := &Node{Line: v.Pos().Line()}
	v, _ = v.Default()
	switch v.Kind() {
	case cue.StructKind:
		n.Kind = Map
		for fields, _ := v.Fields(); fields.Next(); {
			child := fromCUE(fields.Value())
			child.Key = fields.Selector().Unquoted()
			n.Children = append(n.Children, child)
		}
	case cue.ListKind:
		n.Kind, n.Closed = List, true
		for items, _ := v.List(); items.Next(); {
			n.Children = append(n.Children, fromCUE(items.Value()))
		}
	case cue.StringKind, cue.BytesKind:
		text, _ := v.Bytes()
		n.Kind, n.Text = String, string(text)
	case cue.IntKind, cue.FloatKind, cue.BoolKind:
		text, _ := v.MarshalJSON()
		n.Kind, n.Text = String, string(text)
	}
	return n
}

func cueFaults(file string, err error) (faults Faults) {
	for _, e := range cueerrors.Errors(err) {
		faults = append(faults, NewFault(file, cueLine(file, e), cuePath(e.Path()), "%s", cueMessage(e)))
	}
	return faults
}

func cueMessage(e cueerrors.Error) string {
	format, args := e.Msg()
	if format == "" {
		return e.Error()
	}
	return fmt.Sprintf(format, args...)
}

func cueLine(file string, e cueerrors.Error) int {
	for _, pos := range cueerrors.Positions(e) {
		if pos.Filename() == file {
			return pos.Line()
		}
	}
	return 0
}

func cuePath(selectors []string) (p Path) {
	for _, s := range selectors {
		switch s[0] {
		case '#':
		case '"':
			p = p.Field(s[1 : len(s)-1])
		case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			p += Path("[" + s + "]")
		default:
			p = p.Field(s)
		}
	}
	return p
}
