package schema

import (
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"github.com/crucible-dev/crucible"
)

// Tighten adds the faults that a second schema finds in a decoded document. It is shown the finished
// value, defaults included, and nothing is read back from it: so it can refuse, and never loosen.
func (d *Document) Tighten(file string, data []byte) {
	if d.value == nil || string(data) == crucible.Schema {
		return
	}
	def, faults := compileOpen(file, data, d.shape.Name)
	if faults == nil {
		faults = strays(file, def, d.shape, "")
	}
	if faults != nil {
		d.faults = append(d.faults, faults...)
		return
	}
	result := def.Unify(d.cue.BuildExpr(d.value.expr()))
	errs := cueerrors.Errors(result.Validate(cue.Concrete(true)))
	// Of the errors about one field, the last is the most specific: a disjunction's summary comes first.
	for _, e := range slices.Backward(errs) {
		at := cuePath(e.Path())
		switch line := cueLine(file, e); {
		case d.lines[at] == 0 && d.value.has(at):
			d.Fault(at, "its default is refused by %s:%d: %s; set a value", file, line, cueMessage(e))
		default:
			d.Fault(at, "refused by %s:%d: %s", file, line, cueMessage(e))
		}
	}
	if len(errs) == 0 {
		d.unmet(file, fromCUE(result), d.value, "")
	}
}

// compileOpen returns a definition with every struct in its file left open, so that it need name only
// the fields that it restricts.
func compileOpen(file string, data []byte, name string) (cue.Value, Faults) {
	text, err := decodeText(file, data)
	if err != nil {
		return cue.Value{}, FaultsOf(file, err)
	}
	syntax, err := parser.ParseFile(file, text)
	if err != nil {
		return cue.Value{}, cueFaults(file, err)
	}
	ast.Walk(syntax, nil, func(n ast.Node) {
		if lit, ok := n.(*ast.StructLit); ok && slices.ContainsFunc(lit.Elts, isField) {
			lit.Elts = append(lit.Elts, &ast.Ellipsis{})
		}
		// `field?: _|_` forbids a field, with an error that does not say which. No field can be null either.
		if f, ok := n.(*ast.Field); ok {
			if bottom, ok := f.Value.(*ast.BottomLit); ok {
				f.Value = &ast.BasicLit{ValuePos: bottom.Pos(), Kind: token.NULL, Value: "null"}
			}
		}
	})
	root := cuecontext.New().BuildFile(syntax)
	if err := root.Validate(); err != nil {
		return cue.Value{}, cueFaults(file, err)
	}
	def := root.LookupPath(cue.MakePath(cue.Def(name)))
	if !def.Exists() {
		return def, Faults{NewFault(file, 0, "", "does not define %s: write rules such as `#Profile: caps: daily_usd: <=100`, or remove the file", name)}
	}
	return def, nil
}

func isField(decl ast.Decl) bool {
	switch decl.(type) {
	case *ast.Field, *ast.Comprehension:
		return true
	}
	return false
}

// strays finds rules about fields that do not exist, which would otherwise restrict nothing.
func strays(file string, v cue.Value, s *Shape, at Path) (faults Faults) {
	if s.Kind == List {
		return strays(file, v.LookupPath(cue.MakePath(cue.AnyIndex)), s.Elem, at+"[]")
	}
	fields, err := v.Fields(cue.Optional(true))
	for s.Kind == Struct && err == nil && fields.Next() {
		label := fields.Selector().Unquoted()
		if f := s.field(label); f != nil {
			faults = append(faults, strays(file, fields.Value(), f.Shape, at.Field(label))...)
			continue
		}
		message := "no profile has this field"
		if near := Nearest(label, s.labels(func(Field) bool { return true })); near != "" {
			message += ": did you mean " + near + "?"
		}
		faults = append(faults, NewFault(file, fields.Value().Pos().Line(), at.Field(label), "%s", message))
	}
	return faults
}

// unmet reports what a schema demands and the document omits. CUE would supply it, and call the rule met.
func (d *Document) unmet(file string, want, have *Node, at Path) {
	for i, child := range want.Children {
		if have == nil {
			return
		}
		if want.Kind == List {
			d.unmet(file, child, have.Children[i], at.Index(i))
		} else if given := have.Get(child.Key); given != nil {
			d.unmet(file, child, given, at.Field(child.Key))
		} else if child.Text != "" || len(child.Children) > 0 {
			d.Fault(at.Field(child.Key), "must be set here to %s, as %s:%d demands", child.JSON(), file, child.Line)
		}
	}
}

// has reports whether n holds a value at a path.
func (n *Node) has(target Path) bool {
	var search func(n *Node, at Path) bool
	search = func(n *Node, at Path) bool {
		if n == nil || at == target || len(at) > len(target) || target[:len(at)] != at {
			return n != nil && at == target
		}
		for i, child := range n.Children {
			if n.Kind == List && search(child, at.Index(i)) || n.Kind == Map && search(child, at.Field(child.Key)) {
				return true
			}
		}
		return false
	}
	return search(n, "")
}
