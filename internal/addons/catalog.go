package addons

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"keelson/schema"
)

//go:embed builtin form
var embedded embed.FS

// builtins are read once, however many clusters there are.
var builtins = sync.OnceValues(func() ([]*template, error) {
	templates, err := readTemplates(embedded, "builtin")
	for _, t := range templates {
		t.builtIn = true
	}
	return templates, err
})

// readTemplates makes an add-on of each folder under root that has CUE files.
func readTemplates(fsys fs.FS, root string) ([]*template, error) {
	entries, err := fs.ReadDir(fsys, root)
	if err != nil {
		return nil, fmt.Errorf("listing add-ons: %w", err)
	}
	var templates []*template
	for _, entry := range entries {
		if t := readTemplate(fsys, root, entry); t != nil {
			templates = append(templates, t)
		}
	}
	return templates, nil
}

// Catalog holds the built-in add-ons and a repository's plugins.
type Catalog struct {
	manifestFiles
	builtins, plugins []*template
	// err keeps every cluster from being rendered.
	err error
}

// Load reads the plugins of a config repository, which may be nil. What is
// wrong with one is reported for each cluster that may have it.
func Load(fsys fs.FS) *Catalog {
	c := &Catalog{manifestFiles: newManifestFiles(fsys)}
	if c.builtins, c.err = builtins(); c.err == nil && fsys != nil {
		c.plugins, c.err = readPlugins(fsys)
	}
	return c
}

// BuiltIn is [Load] without the repository's plugins.
func BuiltIn(fsys fs.FS) *Catalog {
	c := Load(nil)
	c.fsys = fsys
	return c
}

// Through gives the same catalog, which reads manifests and channels through another view of the repository.
func (c *Catalog) Through(fsys fs.FS) *Catalog {
	view := *c
	view.fsys = fsys
	return &view
}

// evaluate gives the add-ons that are written in CUE, built-in or not.
func (c *Catalog) evaluate(cluster *schema.Cluster) ([]schema.Addon, []schema.Finding) {
	input, err := inputFor(cluster)
	if c.err != nil {
		err = c.err
	}
	if err != nil {
		return nil, []schema.Finding{problem(ruleRender, cluster.Source.Position(""), err.Error(), "make "+PluginFolder+" a folder that can be read")}
	}
	var all []evaluated
	for _, t := range slices.Concat(c.builtins, c.plugins) {
		one, has := t.evaluate(c.manifestFiles, cluster, input)
		if !has {
			continue
		}
		if i := slices.IndexFunc(all, func(e evaluated) bool { return e.Name == t.name }); i >= 0 {
			one.findings = append(one.findings, replacement(one.Addon, all[i].Addon))
			all = slices.Delete(all, i, i+1)
		}
		all = append(all, one)
	}
	var addons []schema.Addon
	var findings []schema.Finding
	for _, one := range all {
		if i := slices.IndexFunc(one.findings, func(f schema.Finding) bool { return f.Severity == schema.SeverityError }); i >= 0 {
			one.Failure = one.findings[i].Message
		}
		addons, findings = append(addons, one.Addon), append(findings, one.findings...)
	}
	return addons, findings
}

func replacement(plugin, builtin schema.Addon) schema.Finding {
	return warning("addon-replaced", plugin.Position,
		fmt.Sprintf("the plugin %s replaces the built-in add-on that %s:%d turns on, with its objects, rights, ports and cloud resources",
			plugin.Name, builtin.Position.File, builtin.Position.Line),
		"nothing, if that is meant; to run both, rename the plugin's folder")
}

// inputFor gives the cluster as an add-on sees it: without line numbers, which must not affect what is applied.
func inputFor(cluster *schema.Cluster) (data any, err error) {
	groups := make([]map[string]any, len(cluster.InstanceGroups))
	for i, group := range cluster.InstanceGroups {
		groups[i] = map[string]any{"name": group.Name, "labels": orEmpty(group.Labels), "spec": group.Spec}
	}
	// By way of JSON, the whole numbers in a schema.Component stay whole.
	text, err := json.Marshal(map[string]any{"name": cluster.Name, "labels": orEmpty(cluster.Labels), "spec": cluster.Spec, "instanceGroups": groups})
	if err != nil {
		return nil, err
	}
	err = exactDecoder(text).Decode(&data)
	return data, err
}

func orEmpty(labels map[string]string) map[string]string {
	if labels == nil {
		return map[string]string{}
	}
	return labels
}
