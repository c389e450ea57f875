package addons

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"

	"cuelang.org/go/cue"

	"keelson/internal/memo"
	"keelson/internal/suggest"
	"keelson/schema"
)

const (
	ruleRender = "addon-render"
	ruleForm   = "addon-form"
)

// An add-on's name is part of the names of cloud resources.
var addonName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$`)

// evaluated is an add-on that a cluster has, or may have. With an error among its findings, it is incomplete.
type evaluated struct {
	schema.Addon
	findings []schema.Finding

	template *template
	cluster  *schema.Cluster
	value    cue.Value
}

func (e *evaluated) refuse(at schema.Position, message, fix string) {
	e.findings = append(e.findings, problem(ruleForm, at, fmt.Sprintf("the add-on %s: %s", e.Name, message), fix))
}

// output is what the CUE gives a cluster, if it finds nothing wrong.
type output struct {
	audience
	addon     schema.Addon
	manifests []manifestEntry
}

// manifestEntry is a path that an add-on names.
type manifestEntry struct {
	path string
	at   schema.Position
}

// evaluate returns false if the cluster doesn't have the add-on.
func (t *template) evaluate(files manifestFiles, cluster *schema.Cluster, input any) (evaluated, bool) {
	if t.turnsAway(cluster, input) {
		return evaluated{}, false
	}
	e := evaluated{Addon: schema.Addon{Name: t.name, BuiltIn: t.builtIn, Plugin: !t.builtIn, Position: t.start}, template: t, cluster: cluster}
	if t.builtIn {
		e.Position = cluster.Source.Position(cmp.Or(t.setting, "spec"))
	}
	out := e.run(input)
	if out.excludes(cluster) {
		return evaluated{}, false
	}
	for _, entry := range out.manifests {
		read, findings := files.read(entry.path, entry.at)
		e.Objects, e.Sealed, e.findings = append(e.Objects, read.Objects...), append(e.Sealed, read.Sealed...), append(e.findings, findings...)
	}
	return e, true
}

// run gives the CUE only the part of the cluster that it reads, and evaluates it once for all that are equal there.
func (e *evaluated) run(input any) output {
	t := e.template
	compiled, err := t.compiled()
	if err != nil {
		e.findings = e.explain(err)
		return output{}
	}
	part := compiled.reads.Of(input)
	key := memo.KeyOf(part, e.cluster.AddonSecrets[t.name])
	out, known := t.results.Get(key)
	if !known {
		// A finding has a line of this cluster's, and so is no use to another.
		if out = e.compute(compiled.value, part); len(e.findings) > 0 || out.excludes(e.cluster) && !out.disabled {
			return out
		}
		t.results.Put(key, out, weightOf(out.addon))
	}
	// The caller writes to these lists.
	out.addon.Position = e.Position
	e.Addon = out.addon
	e.Objects, e.Charts, e.RequiredActions = slices.Clone(e.Objects), slices.Clone(e.Charts), slices.Clone(e.RequiredActions)
	return out
}

func weightOf(addon schema.Addon) int {
	weight := 1000
	for _, object := range addon.Objects {
		weight += len(object.JSON)
	}
	for _, chart := range addon.Charts {
		weight += len(chart.Values)
	}
	return weight
}

func (e *evaluated) compute(compiled cue.Value, input any) (out output) {
	e.template.mutex.Lock()
	defer e.template.mutex.Unlock()
	if secrets := e.cluster.AddonSecrets[e.Name]; secrets != nil {
		compiled = compiled.FillPath(cue.ParsePath("addon.secrets"), secrets)
	}
	e.value = given(compiled, input)
	if out.audience = audienceOf(e.value); out.excludes(e.cluster) {
		return out
	}
	err := e.value.Validate(cue.Concrete(true), cue.Final())
	if err == nil {
		e.checkFields()
		err = cmp.Or(e.readData(), e.readObjects(), e.readCharts(), e.readResources(), e.readFindings(), e.readActions(), e.listManifests(&out))
	}
	if err != nil {
		e.findings = append(e.findings, e.explain(err)...)
	}
	out.addon = e.Addon
	return out
}

// checkFields keeps a misspelt field from doing nothing.
func (e *evaluated) checkFields() {
	if !addonName.MatchString(e.Name) {
		e.refuse(e.Position, "its folder's name is not at most 40 lower-case letters, digits and dashes", "rename the folder")
	}
	if !field(e.value, "enabled").Exists() && !field(e.value, "selector").Exists() {
		e.refuse(e.Position, "it doesn't say which clusters have it", `add selector: {LABEL: "VALUE"}, or enabled: true for every cluster`)
	}
	known := formFields()
	for fields, _ := e.value.Fields(); fields != nil && fields.Next(); {
		if name := fields.Selector().Unquoted(); !slices.Contains(known, name) {
			fix := "start its name with _, if it is only a helper"
			if meant := suggest.Closest(name, known); meant != "" {
				fix = "write " + meant
			}
			e.refuse(positionOf(fields.Value().Pos()), fmt.Sprintf("an add-on has no field %q", name), fix)
		}
	}
}

// decode leaves the target alone if the add-on lacks the field.
func (e *evaluated) decode(name string, target any) error {
	if value := field(e.value, name); value.Exists() {
		return decodeJSON(value, target)
	}
	return nil
}

func (e *evaluated) readData() error {
	var images map[string]struct{ Name, Upstream string }
	err := cmp.Or(e.decode("dependsOn", &e.DependsOn), e.decode("exclusive", &e.Exclusive), e.decode("ports", &e.Ports),
		e.decode("version", &e.Version), e.decode("grants", &e.Grants), e.decode("machines", &e.Machines), e.decode("images", &images))
	for _, name := range slices.Sorted(maps.Keys(images)) {
		e.Images, e.UpstreamImages = append(e.Images, images[name].Name), append(e.UpstreamImages, images[name].Upstream)
	}
	return err
}

// items lists a field's items, of which an absent one has none.
func (e *evaluated) items(name string) (items []cue.Value) {
	if list, err := field(e.value, name).List(); err == nil {
		for list.Next() {
			items = append(items, list.Value())
		}
	}
	return items
}

func (e *evaluated) readObjects() error {
	for _, object := range e.items("objects") {
		text, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		e.Objects = append(e.Objects, schema.Object{Position: e.placeOf(field(object, "kind")), JSON: string(text)})
	}
	return nil
}

func (e *evaluated) readCharts() error {
	for _, value := range e.items("charts") {
		chart := schema.Chart{Position: e.placeOf(field(value, "name"))}
		if err := decodeJSON(value, &chart); err != nil {
			return err
		}
		switch remote := chart.Repository != ""; {
		case remote == (chart.Path != ""), remote != (chart.Version != ""):
			e.refuse(chart.Position, "the chart "+chart.Name+" has no one source", "give it a repository and a version, or else only a path")
		case !remote:
			if chart.Path = path.Join(e.template.folder, chart.Path); !fs.ValidPath(chart.Path) {
				e.refuse(chart.Position, "the chart "+chart.Name+" is outside the repository", "give a path from the add-on's folder")
			}
		}
		e.Charts = append(e.Charts, chart)
	}
	return nil
}

func (e *evaluated) readResources() error {
	var kinds map[string]map[string]schema.JSON
	err := e.decode("resources", &kinds)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		for _, name := range slices.Sorted(maps.Keys(kinds[kind])) {
			e.Resources = append(e.Resources, schema.CloudResource{Kind: kind, Name: name, Spec: kinds[kind][name]})
		}
	}
	return err
}

func (e *evaluated) readFindings() error {
	var found []struct {
		schema.Finding
		Group string
	}
	err := e.decode("findings", &found)
	for _, f := range found {
		at := e.Position
		if i := slices.IndexFunc(e.cluster.InstanceGroups, func(g schema.InstanceGroup) bool { return g.Name == f.Group }); i >= 0 {
			at = e.cluster.InstanceGroups[i].Source.Position(f.Path)
		} else if f.Path != "" {
			at = e.cluster.Source.Position(f.Path)
		}
		f.File, f.Line = at.File, at.Line
		e.findings = append(e.findings, f.Finding)
	}
	return err
}

func (e *evaluated) listManifests(out *output) error {
	for _, item := range e.items("manifests") {
		entry, err := item.String()
		if err != nil {
			return err
		}
		out.manifests = append(out.manifests, manifestEntry{path.Join(e.template.folder, entry), e.placeOf(item)})
	}
	return nil
}
