// Package constraint holds data to a CUE constraint, and tells the places where
// the data falls short from those where the constraint could not be evaluated.
package constraint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"
	cuejson "cuelang.org/go/encoding/json"
)

// Decode gives a Go value as JSON has it, with exact numbers.
func Decode(value any) (data any, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return data, decoder.Decode(&data)
}

// Closed gives data as a value to which no constraint can add a field. At a hole, it has no value and allows any.
func Closed(data any, holes ...Path) (cue.Value, error) {
	expr, err := syntaxOf(data)
	if err != nil {
		return cue.Value{}, err
	}
	for _, hole := range holes {
		expr = pierce(expr, hole)
	}
	value := cuecontext.New().BuildExpr(ast.NewStruct(ast.NewIdent("#data"), expr)).LookupPath(cue.MakePath(cue.Def("data")))
	return value, value.Err()
}

// EachClosed gives an open struct whose fields are [Closed].
func EachClosed(fields map[string]any) (cue.Value, error) {
	expr, err := syntaxOf(fields)
	if err != nil {
		return cue.Value{}, err
	}
	var each []any
	for name := range fields {
		each = append(each, name, ast.NewSel(ast.NewIdent("#data"), name))
	}
	value := cuecontext.New().BuildExpr(ast.NewStruct(ast.NewIdent("#data"), expr, "each", ast.NewStruct(each...))).LookupPath(cue.MakePath(cue.Str("each")))
	return value, value.Err()
}

func syntaxOf(data any) (ast.Expr, error) {
	text, err := json.Marshal(data)
	if err != nil {
		return nil, err
	}
	return cuejson.Extract("", text)
}

func pierce(expr ast.Expr, hole Path) ast.Expr {
	if len(hole) == 0 {
		return ast.NewIdent("_")
	}
	switch outer := expr.(type) {
	case *ast.ListLit:
		if index, ok := hole[0].(int); ok && index < len(outer.Elts) {
			outer.Elts[index] = pierce(outer.Elts[index], hole[1:])
		}
	case *ast.StructLit:
		i := slices.IndexFunc(outer.Elts, func(element ast.Decl) bool {
			name, _, _ := ast.LabelName(element.(*ast.Field).Label) // JSON has only plain fields.
			return name == hole[0]
		})
		if i < 0 {
			i, outer.Elts = len(outer.Elts), append(outer.Elts, &ast.Field{Label: ast.NewString(fmt.Sprint(hole[0])), Value: ast.NewIdent("_")})
		}
		field := outer.Elts[i].(*ast.Field)
		if field.Value = pierce(field.Value, hole[1:]); len(hole) == 1 {
			field.Constraint = token.OPTION
		}
	}
	return expr
}

// Shortfall is a place where data does not meet its constraint.
type Shortfall struct {
	Path Path
	// Missing is true if the constraint wants a value and the data has none.
	Missing bool
	// Reason is the text of the constraint's own error(), if it has one.
	Reason string
}

// Check takes a constraint that has been unified with its closed data. After an
// error, the shortfalls are not all there are.
func Check(unified cue.Value, data any) ([]Shortfall, error) {
	c := &checker{}
	c.check(unified, data, nil)
	return c.shortfalls, c.err
}

// Recheck is Check for a rule whose inputs have holes. These are this input's. It passes
// over them and over whatever lacks a value, but not over the reading of an absent field.
func Recheck(unified cue.Value, data any, holes []Path) ([]Shortfall, error) {
	c := &checker{again: true}
	for _, hole := range holes {
		c.holes = append(c.holes, append(selectors(unified), hole.selectors()...))
	}
	c.check(unified, data, nil)
	return c.shortfalls, c.err
}

// ReadsAbsent reports whether an error is that of a reference to a field that the data lacks.
func ReadsAbsent(err cueerrors.Error) bool {
	format, _ := err.Msg()
	return strings.HasPrefix(format, "undefined field") || strings.HasPrefix(format, "index out of range")
}

func (c *checker) inHole(path []string) bool {
	return slices.ContainsFunc(c.holes, func(hole []string) bool { return len(path) >= len(hole) && slices.Equal(path[:len(hole)], hole) })
}

type checker struct {
	shortfalls []Shortfall
	err        error
	again      bool
	holes      [][]string
}

func (c *checker) check(value cue.Value, data any, path Path) {
	err := value.Validate(cue.Concrete(true), cue.Final())
	if err == nil {
		return
	}
	// A conflict hides the other faults of its struct, so each member is asked for its own.
	before := len(c.shortfalls)
	if !isOwn(err, value, "%d errors in empty disjunction:") {
		c.members(value, data, path)
	}
	own := slices.DeleteFunc(cueerrors.Errors(err), func(e cueerrors.Error) bool {
		if format, _ := e.Msg(); c.again && (c.inHole(e.Path()) || !isConflict(format) && !ReadsAbsent(e) || !slices.Equal(e.Path(), selectors(value)) && isConflict(format)) {
			return true
		}
		return len(c.shortfalls) > before && !slices.Equal(e.Path(), selectors(value))
	})
	shortfall, found := Shortfall{Path: path}, false
	for _, e := range own {
		format, args := e.Msg()
		if !isConflict(format) {
			if c.err == nil {
				c.err = e
			}
			return
		}
		if found = true; format == "%s" {
			shortfall.Reason = fmt.Sprint(args...)
		}
	}
	if found && len(c.shortfalls) == before && c.err == nil {
		c.shortfalls = append(c.shortfalls, shortfall)
	}
}

func (c *checker) members(value cue.Value, data any, path Path) {
	members, err := value.Fields(cue.Optional(true))
	for err == nil && members.Next() {
		selector, member := members.Selector(), members.Value()
		inner := path.with(selector)
		switch part, present := inner[len(path):].In(data); {
		case c.inHole(append(selectors(value), inner[len(path):].selectors()...)):
		case present:
			c.check(member, part, inner)
		case selector.ConstraintType() != cue.OptionalConstraint && selector.LabelType() != cue.IndexLabel:
			c.shortfalls = append(c.shortfalls, Shortfall{Path: inner, Missing: true})
		}
	}
}

func selectors(value cue.Value) (path []string) {
	for _, selector := range value.Path().Selectors() {
		path = append(path, selector.String())
	}
	return path
}

func isOwn(err error, value cue.Value, format string) bool {
	return slices.ContainsFunc(cueerrors.Errors(err), func(e cueerrors.Error) bool {
		have, _ := e.Msg()
		return have == format && slices.Equal(e.Path(), selectors(value))
	})
}

// isConflict knows CUE's errors only by their wording. One that it doesn't know
// counts as a constraint that could not be evaluated, which is the safe side.
func isConflict(format string) bool {
	return format == "%s" || slices.ContainsFunc([]string{
		"conflicting values", "invalid value", "incompatible list lengths", "%d errors in empty disjunction",
		"field not allowed", "field is required but not present", "explicit error",
	}, func(start string) bool { return strings.HasPrefix(format, start) })
}
