package schema

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"keelson/internal/suggest"
	"keelson/schema/internal/tree"
)

const (
	clusterLabel = "kops.k8s.io/cluster"

	// maxValues bounds one definition, as some checks compare each value with every other.
	maxValues = 10_000
)

// document is one definition. Its kind is empty if it is none of ours.
type document struct {
	unit     *unit
	root     *tree.Node
	kind     string
	source   Source
	unsound  Paths
	problems []tree.Problem
	// ownProblems counts those that the document has whatever is around it.
	ownProblems int

	// The one that the kind calls for holds what is sound, with its defaults.
	cluster    Cluster
	group      InstanceGroup
	credential struct {
		Spec struct {
			PublicKey string `json:"publicKey"`
		} `json:"spec"`
	}
}

func (d *document) name() string  { return d.root.TextAt("metadata", "name") }
func (d *document) label() string { return d.root.TextAt("metadata", "labels", clusterLabel) }

// isOurs tells a definition from a Kubernetes object whose kind has the same name.
func (d *document) isOurs() bool {
	return d.kind != "" && d.sound("apiVersion")
}

// sound reports whether a check may rely on all of these fields.
func (d *document) sound(paths ...string) bool {
	return !slices.ContainsFunc(paths, d.unsound.touches)
}

func (d *document) problem(path, rule, message, fix string) tree.Problem {
	return tree.Problem{Position: tree.Position(d.source.Position(path)), Path: path, Rule: rule, Message: message, Fix: fix}
}

func (d *document) refuse(path, rule, message, fix string) {
	d.problems = append(d.problems, d.problem(path, rule, message, fix))
}

func (d *document) warn(path, rule, message, fix string) {
	problem := d.problem(path, rule, message, fix)
	problem.Warning = true
	d.problems = append(d.problems, problem)
}

// place says where the document is, for a message about another.
func (d *document) place() string {
	return fmt.Sprintf("%s:%d", d.root.File, d.root.Line)
}

// read evaluates a unit and checks each of its documents.
func (l *loader) read(u *unit) {
	if len(u.failures) > 0 {
		return
	}
	refusal := l.supervise(u.files[0], func() {
		content := l.parse(u)
		u.failures = content.Failures
		for _, found := range content.Documents {
			if found.Root.OnlyAnchors() {
				continue
			}
			if kindOf(found.Root) != "" && found.Root.Size() > maxValues {
				u.failures = append(u.failures, tree.Problem{Position: found.Root.Position, Rule: "limit",
					Message: fmt.Sprintf("the definition has more than %d values", maxValues), Fix: "look for a list or a map that has grown by mistake"})
				continue
			}
			d := &document{unit: u, root: found.Root, problems: found.Problems}
			u.documents = append(u.documents, d)
			// A fault of our own stops this document's cluster, and not the whole repository.
			if err := l.check(d); err != nil {
				d.unsound = Paths{""}
				d.refuse("", "rule-failed", err.Error(), "this is a fault in Keelson; please report it, with the definition")
			}
			d.ownProblems = len(d.problems)
		}
	})
	if refusal != nil {
		u.failures = []tree.Problem{{Position: u.start(), Rule: "limit", Message: refusal.Error(),
			Fix: "look for a loop, recursion or a comprehension that grows without bound in this file or its package"}}
	}
}

func (l *loader) parse(u *unit) tree.Content {
	switch {
	case u.cue != nil:
		return l.evaluateCUE(u)
	case strings.EqualFold(path.Ext(u.files[0]), ".json"):
		return tree.JSON(u.files[0], u.text)
	}
	return tree.YAML(u.files[0], u.text)
}

func (l *loader) check(d *document) error {
	var target any
	switch kind := kindOf(d.root); kind {
	case kindCluster:
		d.kind, target = kind, &d.cluster
	case kindGroup:
		d.kind, target = kind, &d.group
	case kindCredential:
		d.kind, target = kind, &d.credential
	default:
		d.refuseKind()
		return nil
	}
	return l.schemas.check(d, target)
}

func definitionKinds() []string { return []string{kindCluster, kindGroup, kindCredential} }

// kindOf is empty for a kind that is none of ours.
func kindOf(root *tree.Node) string { return suggest.Spelling(root.TextAt("kind"), definitionKinds()) }

// introduceKinds lets a key in the wrong kind of document be sent to the right one.
func (s *schemas) introduceKinds() {
	for _, kind := range definitionKinds() {
		for _, other := range definitionKinds() {
			if other != kind {
				s.kinds[kind].shape.Beside(other, s.kinds[other].shape, s.fates[other])
			}
		}
	}
}

func (d *document) refuseKind() {
	kind := d.root.Get("kind")
	if kind == nil {
		d.problems = append(d.problems, d.lacksKind())
		return
	}
	if kind.Kind == tree.Broken {
		return
	}
	problem := tree.Problem{Position: kind.Position, Path: "kind", Rule: "unknown-kind",
		Message: fmt.Sprintf("the kind %s is not %s", suggest.Quote(kind.Text), suggest.Or(definitionKinds())),
		Fix:     "keep Kubernetes objects in files of their own, and list those in spec.reconcile.manifests"}
	if closest := suggest.Closest(kind.Text, definitionKinds()); closest != "" {
		problem.Fix = fmt.Sprintf("did you mean %q?", closest)
	}
	problem.Fix = cmp.Or(tree.Lookalike(kind.Text), problem.Fix)
	if found := tree.Placeholder(kind.Text); found != "" {
		problem = tree.Unrendered(kind.Position, "kind", found)
	}
	d.problems = append(d.problems, problem)
}

func (d *document) lacksKind() tree.Problem {
	if found := tree.Placeholder(d.root.Text); found != "" {
		return tree.Unrendered(d.root.Position, "the document", found)
	}
	problem := tree.Problem{Position: d.root.Position, Path: "kind", Rule: "unknown-kind",
		Message: "the document has no kind",
		Fix:     "add kind: " + suggest.Or(definitionKinds()) + ", or move the file away from the definitions"}
	for _, field := range d.root.Children {
		if field.Key != "kind" && suggest.Closest(field.Key, []string{"kind"}) != "" {
			problem.Position, problem.Fix = field.Position, fmt.Sprintf(`did you mean "kind" for %s?`, suggest.Quote(field.Key))
		}
	}
	if strings.HasPrefix(d.root.Text, "../") {
		problem.Fix = "this looks like a link that was checked out as a file; set git's core.symlinks, or copy the file here"
	}
	return problem
}

// labels returns the document's labels, or nil if it has none.
func (d *document) labels() map[string]string {
	node := d.root.Get("metadata", "labels")
	if node == nil || len(node.Children) == 0 || !d.sound("metadata.labels") {
		return nil
	}
	labels := map[string]string{}
	for _, label := range node.Children {
		labels[label.Key] = cmp.Or(label.Literal, label.Text)
	}
	return labels
}
