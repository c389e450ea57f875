package addons

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson/internal/memo"
	"keelson/schema"
)

const (
	rulePath      = "manifest-path"
	ruleEmpty     = "manifest-empty"
	ruleSyntax    = "manifest-syntax"
	ruleKustomize = "manifest-kustomize"
	ruleEncrypted = "manifest-encrypted"
	ruleObject    = "manifest-object"
	ruleDuplicate = "manifest-duplicate"

	fixPath      = "name a .yaml, .yml or .json file, or a folder of them, from the repository's root"
	fixKustomize = "commit the output of `kustomize build` and list that instead"
	fixObject    = "give every object an apiVersion, a kind and a metadata.name, or move the file out of the listed folder"
)

// mostParsedBytes bounds the text whose objects are remembered.
const mostParsedBytes = 16 << 20

// manifestFiles parses a file once, however many clusters name it.
type manifestFiles struct {
	fsys   fs.FS
	parsed *memo.Table[namedText, *manifests]
}

type namedText struct{ name, text string }

func newManifestFiles(fsys fs.FS) manifestFiles {
	return manifestFiles{fsys, memo.New[namedText, *manifests](mostParsedBytes)}
}

// manifests collects what one entry of spec.reconcile.manifests holds.
type manifests struct {
	manifestFiles
	objects  []schema.Object
	sealed   []schema.SealedFile
	findings []schema.Finding
}

func (m *manifests) refuse(rule string, at schema.Position, message, fix string) {
	m.findings = append(m.findings, problem(rule, at, message, fix))
}

// read reads the file or folder entry, which is written at the given position.
func (f manifestFiles) read(entry string, at schema.Position) (schema.Addon, []schema.Finding) {
	m := &manifests{manifestFiles: f}
	root := path.Clean(entry)
	if entry == "" || !fs.ValidPath(root) {
		m.refuse(rulePath, at, fmt.Sprintf("%q is not a path inside the repository", entry), fixPath)
		return schema.Addon{Name: entry}, m.findings
	}
	err := fs.WalkDir(f.fsys, root, func(name string, file fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return m.visit(name, file, name == root, at)
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		m.refuse(rulePath, at, fmt.Sprintf("%q does not exist", entry), fixPath)
	case err != nil:
		m.refuse(rulePath, at, fmt.Sprintf("%q cannot be read: %v", entry, err), fixPath)
	case len(m.objects) == 0 && len(m.findings) == 0:
		// An emptied folder would otherwise prune all that it held.
		m.refuse(ruleEmpty, at, fmt.Sprintf("%q holds no Kubernetes objects", entry),
			"add a manifest, or remove the entry to delete its objects from the cluster")
	}
	// The prefix keeps a folder apart from a built-in add-on of the same name.
	return schema.Addon{Name: "./" + root, Position: at, Objects: m.objects, Sealed: m.sealed}, m.findings
}

func (m *manifests) visit(name string, file fs.DirEntry, listed bool, entry schema.Position) error {
	base := path.Base(name)
	hidden := !listed && strings.HasPrefix(base, ".")
	switch {
	case hidden && file.IsDir():
		return fs.SkipDir
	case hidden || file.IsDir():
	case !file.Type().IsRegular():
		m.refuse(rulePath, entry, fmt.Sprintf("%q is a link or a special file", name),
			"list the file that it points to in spec.reconcile.manifests instead")
	case slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, base):
		m.refuse(ruleKustomize, schema.Position{File: name, Line: 1}, "Keelson does not run Kustomize", fixKustomize)
	case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))):
		return m.readFile(name)
	case listed:
		m.refuse(rulePath, entry, fmt.Sprintf("%q is not a YAML or JSON file", name), fixPath)
	}
	return nil
}

func (m *manifests) readFile(name string) error {
	text, err := fs.ReadFile(m.fsys, name)
	if err != nil {
		return err
	}
	key := namedText{name, string(text)}
	file, known := m.parsed.Get(key)
	if !known {
		file = &manifests{}
		file.addFile(name, text)
		m.parsed.Put(key, file, len(name)+len(text))
	}
	m.objects, m.sealed, m.findings = append(m.objects, file.objects...), append(m.sealed, file.sealed...), append(m.findings, file.findings...)
	return nil
}

func (m *manifests) addFile(name string, text []byte) {
	documents, faults := parseDocuments(name, text)
	for _, fault := range faults {
		m.refuse(ruleSyntax, schema.Position{File: name, Line: fault.line}, fault.message, fault.fix)
	}
	isSealed := slices.ContainsFunc(documents, func(doc document) bool {
		object, _ := doc.value.(map[string]any)
		_, has := object["sops"].(map[string]any)
		return has
	})
	if isSealed {
		m.sealed = append(m.sealed, schema.SealedFile{File: name, Text: string(text)})
	}
	for _, doc := range documents {
		if object, _ := doc.value.(map[string]any); !isSealed || m.checkSealed(object, schema.Position{File: name, Line: doc.offset + doc.node.Line}) {
			m.add(doc.value, doc.node, name, doc.offset)
		}
	}
}

// add takes one object, or the items of a list. node is the value's syntax,
// whose lines count from offset.
func (m *manifests) add(value any, node *yaml.Node, file string, offset int) {
	at := schema.Position{File: file, Line: offset + node.Line}
	object, isMap := value.(map[string]any)
	apiVersion, _ := object["apiVersion"].(string)
	kind, _ := object["kind"].(string)
	items, hasItems := object["items"].([]any)
	switch {
	case !isMap:
		m.refuse(ruleObject, at, "this is not a Kubernetes object", fixObject)
	case strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/"):
		m.refuse(ruleKustomize, at, "Keelson does not run Kustomize", fixKustomize)
	case strings.HasSuffix(kind, "List") && hasItems:
		for i, item := range items {
			m.add(item, itemNode(node, i), file, offset)
		}
	default:
		m.addObject(object, at)
	}
}

func (m *manifests) addObject(object map[string]any, at schema.Position) {
	metadata, _ := object["metadata"].(map[string]any)
	var missing []string
	for _, field := range []struct {
		path  string
		value any
	}{{"apiVersion", object["apiVersion"]}, {"kind", object["kind"]}, {"metadata.name", metadata["name"]}} {
		if text, _ := field.value.(string); text == "" {
			missing = append(missing, field.path)
		}
	}
	if len(missing) > 0 {
		m.refuse(ruleObject, at, "this object needs a string for "+strings.Join(missing, ", "), fixObject)
		return
	}
	if _, isText := metadata["namespace"].(string); !isText && metadata["namespace"] != nil {
		m.refuse(ruleObject, at, "metadata.namespace is not a string", "put the namespace in quotes")
		return
	}
	text, err := json.Marshal(object)
	if err != nil {
		m.refuse(ruleObject, at, "this object cannot be written as JSON", fixObject)
		return
	}
	m.objects = append(m.objects, schema.Object{Position: at, JSON: string(text)})
}

// itemNode finds the syntax of a list's item, or else gives the list's own.
func itemNode(list *yaml.Node, index int) *yaml.Node {
	for i := 0; i+1 < len(list.Content); i += 2 {
		if items := list.Content[i+1].Content; list.Content[i].Value == "items" && index < len(items) {
			return items[index]
		}
	}
	return list
}
