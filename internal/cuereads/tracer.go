package cuereads

import (
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
)

// tracer follows references from the inputs, through selectors, lets and loops.
// Any other use of a value reads all of it.
type tracer struct {
	*Package
	inputs map[string]*Reads
	// bound has what each let and loop variable stands for, or nil if that is no part of an input.
	bound map[ast.Node]*Reads
	// lost is set by whatever may reach an input unseen.
	lost bool
	// depth counts the structs and templates that are being looked into.
	depth int
}

// inputs takes the literals of the struct that has the inputs as its fields.
func (p *Package) inputs(holders []*ast.StructLit, names []string) map[string]*Reads {
	t := &tracer{Package: p, inputs: map[string]*Reads{}, bound: map[ast.Node]*Reads{}}
	for _, name := range names {
		t.inputs[name] = &Reads{}
	}
	for _, holder := range holders {
		t.walk(holder)
		t.declare(holder)
	}
	if t.lost {
		return nil
	}
	return t.inputs
}

// declare finds the constraints that a struct puts on the inputs.
func (t *tracer) declare(holder *ast.StructLit) {
	for _, declaration := range holder.Elts {
		if name, value, ok := plainField(declaration); ok {
			if input := t.inputs[name]; input != nil {
				t.constrain(value, input)
			}
		} else if loop, ok := declaration.(*ast.Comprehension); ok && loop.Fallback == nil {
			body, isLiteral := loop.Value.(*ast.StructLit)
			if t.lost = t.lost || !isLiteral; isLiteral {
				t.declare(body)
			}
		} else {
			t.lost = t.lost || !isInert(declaration)
		}
	}
}

// constrain keeps the fields that a constraint names.
func (t *tracer) constrain(constraint ast.Expr, of *Reads) {
	if top, ok := constraint.(*ast.Ident); ok && top.Name == "_" {
		return
	}
	const deepest = 8
	t.depth++
	defer func() { t.depth-- }()
	literals, ok := t.conjuncts(constraint)
	if !ok || t.depth > deepest {
		of.whole = true
		return
	}
	for _, literal := range literals {
		used := references(literal)
		t.lost = t.lost || slices.ContainsFunc(used, isSelf)
		for _, declaration := range literal.Elts {
			switch name, value, plain := plainField(declaration); {
			case !plain:
				of.whole = of.whole || !isInert(declaration)
			case slices.Contains(used, name):
				of.field(name).whole = true
			default:
				t.constrain(value, of.field(name))
			}
		}
	}
}

// references lists the names that are used within a node, and some that are only declared.
func references(node ast.Node) (names []string) {
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		if _, value, ok := plainField(node); ok {
			ast.Walk(value, visit, nil)
			return false
		}
		switch node := node.(type) {
		case *ast.SelectorExpr:
			ast.Walk(node.X, visit, nil)
			return false
		case *ast.Ident:
			names = append(names, node.Name)
		}
		return true
	}
	ast.Walk(node, visit, nil)
	return names
}

func isSelf(name string) bool { return strings.TrimPrefix(name, "__") == "self" }

func (t *tracer) walk(node ast.Node) { ast.Walk(node, t.visit, nil) }

func (t *tracer) visit(node ast.Node) bool {
	if _, value, ok := plainField(node); ok {
		t.walk(value)
		return false
	}
	switch node := node.(type) {
	case *ast.LetClause:
		t.let(node)
	case *ast.ForClause:
		if source := t.follow(node.Source); source != nil {
			t.bound[node.Value] = source.member()
		}
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		if part := t.follow(node.(ast.Expr)); part != nil {
			part.whole = true
		}
	default:
		return true
	}
	return false
}

// let binds the clause's name, to which the parser points a reference from within a loop.
func (t *tracer) let(clause *ast.LetClause) *Reads {
	if _, seen := t.bound[clause.Ident]; !seen {
		t.bound[clause.Ident] = nil
		t.bound[clause.Ident] = t.follow(clause.Expr)
	}
	return t.bound[clause.Ident]
}

// follow gives the part of an input that an expression names. It walks any other expression, and gives nil.
func (t *tracer) follow(expr ast.Expr) *Reads {
	switch expr := expr.(type) {
	case *ast.Ident:
		if clause, ok := expr.Node.(*ast.LetClause); ok {
			return t.let(clause)
		}
		if part := t.bound[expr.Node]; part != nil {
			return part
		}
		t.lost = t.lost || isSelf(expr.Name)
		return t.inputs[expr.Name]
	case *ast.ParenExpr:
		return t.follow(expr.X)
	case *ast.SelectorExpr:
		name, isPlain := plainName(expr.Sel)
		return step(t.follow(expr.X), name, isPlain)
	case *ast.IndexExpr:
		t.walk(expr.Index)
		name, isPlain := plainName(expr.Index)
		_, isVariable := expr.Index.(*ast.Ident)
		return step(t.follow(expr.X), name, isPlain && !isVariable)
	}
	t.walk(expr)
	return nil
}

func step(from *Reads, name string, isNamed bool) *Reads {
	switch {
	case from == nil:
		return nil
	case isNamed:
		return from.field(name)
	}
	return from.member()
}
