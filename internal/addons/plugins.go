package addons

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"keelson/schema"
)

const ruleIdle = "addon-unused"

// PluginFolder holds a config repository's own add-ons, one to a folder.
const PluginFolder = "addons"

func readPlugins(fsys fs.FS) ([]*template, error) {
	if _, err := fs.Lstat(fsys, PluginFolder); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return readTemplates(fsys, PluginFolder)
}

// Used names the entries of the plugins' folder from which a cluster has something.
func Used(cluster *schema.Cluster) []string {
	used := map[string]bool{}
	for _, addon := range cluster.Addons {
		used[topOf(addon.Position.File)] = true
		for _, object := range addon.Objects {
			used[topOf(object.Position.File)] = true
		}
		for _, chart := range addon.Charts {
			used[topOf(chart.Path)] = true
		}
	}
	for _, channel := range cluster.Spec.Channels {
		used[topOf(channel.Manifest)] = true
	}
	delete(used, "")
	return slices.Sorted(maps.Keys(used))
}

// Idle reports what is in the plugins' folder, and is [Used] by none of a whole repository's clusters.
func (c *Catalog) Idle(used []string) (findings []schema.Finding) {
	entries, _ := fs.ReadDir(c.fsys, PluginFolder) // Each cluster is told of a folder that can't be read.
	for _, entry := range entries {
		name := entry.Name()
		at := schema.Position{File: path.Join(PluginFolder, name), Line: 1}
		switch i := slices.IndexFunc(c.plugins, func(t *template) bool { return t.name == name }); {
		case slices.Contains(used, name) || strings.HasPrefix(name, ".") || slices.Contains([]string{".md", ".txt"}, path.Ext(name)):
		case i >= 0:
			findings = append(findings, c.plugins[i].idle()...)
		case path.Ext(name) == ".cue":
			findings = append(findings, problem(ruleForm, at, "a plugin is a folder, so this file would not be applied",
				"move it to "+path.Join(PluginFolder, strings.TrimSuffix(name, ".cue"), name)))
		default:
			findings = append(findings, warning(ruleIdle, at, "this is no plugin, and no cluster uses it",
				"add a CUE file to make a folder a plugin, or name it in a cluster's spec.addons or spec.reconcile.manifests"))
		}
	}
	return findings
}

// topOf names the entry of the plugins' folder that a file is in, if it is in one.
func topOf(file string) string {
	inner, ok := strings.CutPrefix(file, PluginFolder+"/")
	if !ok {
		return ""
	}
	top, _, _ := strings.Cut(inner, "/")
	return top
}

func (t *template) idle() []schema.Finding {
	if _, err := t.compiled(); err != nil {
		e := evaluated{Addon: schema.Addon{Name: t.name, Position: t.start}, template: t}
		return e.explain(err)
	}
	return []schema.Finding{warning(ruleIdle, t.start, "no cluster has the plugin "+t.name, "check its selector against the clusters' labels, or remove it")}
}
