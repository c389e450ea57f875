package schema

import (
	"embed"
	"encoding/json"
	"fmt"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"

	"keelson/internal/cuepkg"
	"keelson/internal/memo"
	"keelson/internal/nodeconfig/catalog"
	"keelson/schema/internal/shape"
	"keelson/schema/internal/tree"
)

//go:embed *.cue
var schemaFiles embed.FS

const (
	kindCluster    = "Cluster"
	kindGroup      = "InstanceGroup"
	kindCredential = "SSHCredential"
	kindSettings   = "Settings"
)

const mostCompletionBytes = 2 << 20

// schemas is the embedded CUE, compiled for one load so that it is freed with it.
type schemas struct {
	kinds map[string]kindSchema
	fates map[string]shape.Fates
	// exceptions are the parts of the fates that depend on a field's value.
	exceptions map[string]exceptions
	volumes    map[string]volumeLimits
	catalog    *catalog.Catalog
	// completions are keyed by what is written, since many of a fleet's groups are written alike.
	completions *memo.Table[memo.Key, completion]
}

type kindSchema struct {
	value    cue.Value
	shape    *shape.Shape
	defaults cue.Value
}

func newSchemas() (*schemas, error) {
	root, err := cuepkg.Build(schemaFiles, "*.cue")
	if err != nil {
		return nil, fmt.Errorf("compiling the schemas: %w", err)
	}
	s := &schemas{kinds: map[string]kindSchema{}, completions: memo.New[memo.Key, completion](mostCompletionBytes)}
	for _, name := range []string{kindCluster, kindGroup, kindCredential, kindSettings} {
		kind := kindSchema{
			value:    root.LookupPath(cue.MakePath(cue.Def(name))),
			defaults: root.LookupPath(cue.MakePath(cue.Str("defaults"), cue.Str(name))),
		}
		if kind.shape, err = shape.New(kind.value); err != nil {
			return nil, fmt.Errorf("reading the schema of %s: %w", name, err)
		}
		s.kinds[name] = kind
	}
	if err := s.readFates(root.LookupPath(cue.ParsePath("fates"))); err != nil {
		return nil, fmt.Errorf("reading the unsupported fields: %w", err)
	}
	if err := root.LookupPath(cue.ParsePath("volumeLimits")).Decode(&s.volumes); err != nil {
		return nil, fmt.Errorf("reading the volume limits: %w", err)
	}
	if s.catalog, err = catalog.Load(); err != nil {
		return nil, err
	}
	s.introduceKinds()
	return s, nil
}

// check compares a document with its kind's schema, and decodes what is sound
// of it, with the defaults, into target.
func (s *schemas) check(d *document, target any) error {
	kind := s.kinds[d.kind]
	result := kind.shape.Check(s.exceptions[d.kind].sift(d), s.fates[d.kind])
	d.unsound = result.Unsound
	d.problems = append(d.problems, result.Problems...)
	d.source = make(Source, len(result.Positions))
	for path, at := range result.Positions {
		d.source[path] = Position(at)
	}

	key := memo.KeyOf(d.kind, result.Data, len(d.unsound) == 0)
	done, known := s.completions.Get(key)
	if !known {
		var err error
		if done, err = kind.complete(d, result.Data); err != nil {
			return err
		}
		s.completions.Put(key, done, len(key)+len(done.text))
	}
	for _, omission := range done.omissions {
		if !d.unsound.Covers(omission.Path) {
			omission.Position = tree.Position(d.source.Position(omission.Path))
			d.problems = append(d.problems, omission)
		}
	}
	if err := json.Unmarshal(done.text, target); err != nil {
		return fmt.Errorf("decoding %s: %w", d.root.File, err)
	}
	return nil
}

// completion is a document with its defaults, as JSON, and what is said of the fields that it leaves out.
type completion struct {
	text      []byte
	omissions []tree.Problem
}

func (k kindSchema) complete(d *document, data any) (done completion, err error) {
	written := cuecontext.New().Encode(data)
	defaults := k.defaults.FillPath(cue.ParsePath("written"), written)
	if err := defaults.LookupPath(cue.ParsePath("findings")).Decode(&done.omissions); err != nil {
		return done, fmt.Errorf("checking what %s leaves out: %w", d.root.File, err)
	}
	finished := k.value.Unify(written).Unify(defaults.LookupPath(cue.ParsePath("added")))
	if len(d.unsound) == 0 {
		if err := finished.Validate(cue.Concrete(true), cue.Final()); err != nil {
			return done, fmt.Errorf("adding defaults to %s: %w", d.root.File, err)
		}
	}
	if done.text, err = json.Marshal(concrete(finished)); err != nil {
		return done, fmt.Errorf("decoding %s: %w", d.root.File, err)
	}
	return done, nil
}

// concrete returns a value as plain data, with nil for whatever has no value yet.
func concrete(value cue.Value) any {
	value, _ = value.Default()
	if value.Kind()&(cue.StringKind|cue.IntKind|cue.BoolKind) != 0 {
		return value
	}
	switch kind, members := tree.Members(value); {
	case kind == tree.List:
		list := make([]any, len(members))
		for i, member := range members {
			list[i] = concrete(member.Value)
		}
		return list
	case kind == tree.Map && (value.Kind() == cue.StructKind || len(members) > 0):
		data := map[string]any{}
		for _, member := range members {
			data[member.Key] = concrete(member.Value)
		}
		return data
	}
	return nil
}
