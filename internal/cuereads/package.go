package cuereads

import (
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// mostConjuncts ends the search through templates that refer to each other.
const mostConjuncts = 200

// Package is the files that CUE evaluates together.
type Package struct {
	files []*ast.File
	// top has the values of the top-level fields. It is nil if more than those can add to one.
	top map[string][]ast.Expr
}

// New takes files as the parser gives them, with their references resolved.
func New(files []*ast.File) *Package {
	p := &Package{files: files, top: map[string][]ast.Expr{}}
	for _, file := range files {
		for _, declaration := range file.Decls {
			if name, value, ok := plainField(declaration); ok {
				p.top[name] = append(p.top[name], value)
			} else if !isInert(declaration) {
				return &Package{files: files}
			}
		}
	}
	return p
}

// Input says what the package can read of a top-level field that it is given.
func (p *Package) Input(name string) *Reads {
	var holders []*ast.StructLit
	for _, file := range p.files {
		holders = append(holders, &ast.StructLit{Elts: file.Decls})
	}
	return p.inputs(holders, []string{name})[name]
}

// Member says what a struct, such as rules.ID, can read of the fields that it is given. The map is nil if that is not known.
func (p *Package) Member(section, member string, inputs ...string) map[string]*Reads {
	sections, ok := p.conjuncts(p.top[section]...)
	if !ok {
		return nil
	}
	var values []ast.Expr
	for _, literal := range sections {
		for _, declaration := range literal.Elts {
			switch name, value, plain := plainField(declaration); {
			case plain && name == member:
				values = append(values, value)
			case plain, isInert(declaration):
			case isPattern(declaration):
				values = append(values, declaration.(*ast.Field).Value)
			default:
				return nil
			}
		}
	}
	holders, ok := p.conjuncts(values...)
	if !ok || len(holders) == 0 {
		return nil
	}
	return p.inputs(holders, inputs)
}

// conjuncts gives the literals of which a struct is made, or false if it may have other parts, or be closed.
func (p *Package) conjuncts(values ...ast.Expr) (literals []*ast.StructLit, ok bool) {
	queue := append([]ast.Expr{}, values...)
	for i := 0; i < len(queue); i++ {
		switch value := queue[i].(type) {
		case *ast.StructLit:
			literals = append(literals, value)
		case *ast.ParenExpr:
			queue = append(queue, value.X)
		case *ast.BinaryExpr:
			if value.Op != token.AND {
				return nil, false
			}
			queue = append(queue, value.X, value.Y)
		case *ast.Ident:
			if !p.isTemplate(value) || len(queue) > mostConjuncts {
				return nil, false
			}
			queue = append(queue, p.top[value.Name]...)
		default:
			return nil, false
		}
	}
	return literals, true
}

// isTemplate is true of a reference to a top-level field that is no definition.
func (p *Package) isTemplate(reference *ast.Ident) bool {
	_, inFile := reference.Scope.(*ast.File)
	_, isLet := reference.Node.(*ast.LetClause)
	return (reference.Node == nil || inFile && !isLet) && len(p.top[reference.Name]) > 0 && !strings.Contains(reference.Name, "#")
}

// plainField is false for a field whose name is computed, or that has a second name.
func plainField(declaration ast.Node) (name string, value ast.Expr, ok bool) {
	field, isField := declaration.(*ast.Field)
	if !isField || field.Alias != nil {
		return "", nil, false
	}
	if _, isAlias := field.Value.(*ast.Alias); isAlias {
		return "", nil, false
	}
	name, ok = plainName(field.Label)
	return name, field.Value, ok
}

func plainName(node ast.Node) (string, bool) {
	switch label := node.(type) {
	case *ast.Ident:
		return label.Name, true
	case *ast.BasicLit:
		name, _, err := ast.LabelName(label)
		return name, err == nil && label.Kind == token.STRING
	}
	return "", false
}

func isPattern(declaration ast.Decl) bool {
	field, isField := declaration.(*ast.Field)
	if !isField || field.Alias != nil {
		return false
	}
	_, isList := field.Label.(*ast.ListLit)
	return isList
}

// isInert is true of what neither adds a field to its struct nor constrains one.
func isInert(declaration ast.Decl) bool {
	switch declaration := declaration.(type) {
	case *ast.Package, *ast.ImportDecl, *ast.CommentGroup, *ast.LetClause:
		return true
	case *ast.Attribute:
		return !strings.HasPrefix(declaration.Text, "@experiment")
	case *ast.Ellipsis:
		return declaration.Type == nil
	}
	return false
}
