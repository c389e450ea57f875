package addons

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/parser"
	cuejson "cuelang.org/go/encoding/json"

	"keelson/internal/cuereads"
	"keelson/internal/memo"
	"keelson/schema"
)

// These bound what is remembered of each add-on.
const (
	mostGated       = 1000
	mostResultBytes = 1 << 20
)

// template is an add-on that has not been given a cluster yet.
type template struct {
	name, folder string
	builtIn      bool
	start        schema.Position
	// setting is the field that turns it on, if it says so in plain text.
	setting string
	// gates are its enabled and its selector on their own, which are quick to evaluate.
	gates []program
	// compiled is put off until a cluster has the add-on.
	compiled func() (program, error)

	// mutex keeps the CUE, which is evaluated lazily, to one goroutine.
	mutex sync.Mutex
	// gated and results are keyed by what the CUE is given.
	gated   *memo.Table[memo.Key, audience]
	results *memo.Table[memo.Key, output]
}

// program is CUE, and what it can read of a cluster.
type program struct {
	value cue.Value
	reads *cuereads.Reads
}

// readTemplate returns nil for what is not a folder with CUE files.
func readTemplate(fsys fs.FS, root string, entry fs.DirEntry) *template {
	t := &template{name: entry.Name(), folder: path.Join(root, entry.Name())}
	if info, err := fs.Stat(fsys, t.folder); strings.HasPrefix(t.name, ".") || err == nil && !info.IsDir() {
		return nil
	}
	t.start = schema.Position{File: t.folder, Line: 1}
	t.gated, t.results = memo.New[memo.Key, audience](mostGated), memo.New[memo.Key, output](mostResultBytes)
	context := cuecontext.New()
	files, fault := fs.ReadDir(fsys, t.folder)
	var sources []source
	for _, file := range files {
		if file.IsDir() || !strings.EqualFold(path.Ext(file.Name()), ".cue") || strings.HasPrefix(file.Name(), ".") {
			continue
		}
		s, syntax, err := readSource(fsys, path.Join(t.folder, file.Name()))
		if sources = append(sources, s); len(sources) == 1 {
			t.start.File = path.Join(t.folder, file.Name())
		}
		if err == nil {
			err = t.skim(context, syntax)
		}
		fault = errors.Join(fault, err)
	}
	if len(sources) == 0 && fault == nil {
		return nil
	}
	t.compiled = sync.OnceValues(func() (program, error) {
		if fault != nil {
			return program{}, fault
		}
		t.mutex.Lock()
		defer t.mutex.Unlock()
		return compile(context, t.name, sources)
	})
	return t
}

// skim takes from a file what is needed of an add-on that a cluster doesn't have.
func (t *template) skim(context *cue.Context, file *ast.File) error {
	if file.PackageName() != "addon" {
		return cueerrors.Newf(file.Pos(), "the file must start with: package addon")
	}
	for spec := range file.ImportSpecs() {
		if top, _, _ := strings.Cut(spec.Path.Value, "/"); strings.Contains(top, ".") {
			return cueerrors.Newf(spec.Pos(), "it imports %s, and an add-on may import only CUE's standard library", spec.Path.Value)
		}
	}
	for _, declaration := range file.Decls {
		field, ok := declaration.(*ast.Field)
		if !ok {
			continue
		}
		switch name, _, _ := ast.LabelName(field.Label); name {
		case "enabled", "selector":
			t.start = positionOf(field.Pos())
			// One that refers to more than the cluster doesn't compile here, and so turns no cluster away.
			if text, err := format.Node(field); err == nil {
				t.addGate(context, "cluster: _\n"+string(text))
			}
		case "setting":
			if text, ok := field.Value.(*ast.BasicLit); ok {
				t.setting, _ = literal.Unquote(text.Value)
			}
		}
	}
	return nil
}

func (t *template) addGate(context *cue.Context, text string) {
	if file, err := parser.ParseFile("", text); err == nil {
		t.gates = append(t.gates, program{context.BuildFile(file), cuereads.New([]*ast.File{file}).Input("cluster")})
	}
}

func compile(context *cue.Context, name string, own []source) (program, error) {
	sources, err := withForm(own)
	if err != nil {
		return program{}, err
	}
	instance := build.NewContext().NewInstance(name, nil)
	for _, s := range sources {
		file, err := s.parse()
		if err != nil {
			return program{}, err
		}
		if err := instance.AddSyntax(file); err != nil {
			return program{}, err
		}
	}
	value := context.BuildInstance(instance)
	if instance.Err != nil {
		return program{}, instance.Err
	}
	return program{value.FillPath(cue.ParsePath("addon.name"), name), cuereads.New(instance.Files).Input("cluster")}, nil
}

func field(value cue.Value, name string) cue.Value {
	return value.LookupPath(cue.MakePath(cue.Str(name)))
}

// given takes a cluster as decoded JSON.
func given(value cue.Value, cluster any) cue.Value {
	text, _ := json.Marshal(cluster)              // It was decoded from JSON.
	syntax, _ := cuejson.Extract("cluster", text) // And it is JSON again.
	return value.FillPath(cue.MakePath(cue.Str("cluster")), cuecontext.New().BuildExpr(syntax))
}

// audience says which clusters certainly don't have an add-on.
type audience struct {
	disabled bool
	selector map[string]string
}

func audienceOf(value cue.Value) (a audience) {
	enabled, err := field(value, "enabled").Bool()
	a.disabled = err == nil && !enabled
	if found := field(value, "selector"); !found.Exists() || found.Decode(&a.selector) != nil {
		a.selector = nil
	}
	return a
}

func (a audience) excludes(cluster *schema.Cluster) bool {
	for label, want := range a.selector {
		if got, has := cluster.Labels[label]; !has || got != want {
			return true
		}
	}
	return a.disabled
}

// turnsAway is true only if it is certain that the cluster doesn't have the add-on.
func (t *template) turnsAway(cluster *schema.Cluster, input any) bool {
	for i, gate := range t.gates {
		part := gate.reads.Of(input)
		key := memo.KeyOf(i, part)
		found, known := t.gated.Get(key)
		if !known {
			t.mutex.Lock()
			found = audienceOf(given(gate.value, part))
			t.mutex.Unlock()
			t.gated.Put(key, found, 1)
		}
		if found.excludes(cluster) {
			return true
		}
	}
	return false
}
