// Package addons works out, offline, which add-ons a cluster has and what each
// holds: the built-in ones and the plugins, which are folders of CUE, and the
// channels and plain manifests of the config repository.
package addons

import (
	"fmt"
	"io/fs"
	"slices"

	"keelson/internal/nodeconfig"
	"keelson/schema"
)

// Render returns the cluster's add-ons, each after those that it depends on.
// fsys is the config repository, and may be nil if the cluster names no file.
// If any finding is an error, the add-ons are incomplete and must not be applied.
func Render(fsys fs.FS, cluster *schema.Cluster) ([]schema.Addon, []schema.Finding) {
	return Load(fsys).Render(cluster)
}

// Render is the package's [Render], for a repository whose plugins have been read.
func (c *Catalog) Render(cluster *schema.Cluster) ([]schema.Addon, []schema.Finding) {
	addons, findings := c.evaluate(cluster)
	for i, channel := range cluster.Spec.Channels {
		field := fmt.Sprintf("spec.addons[%d].manifest", i)
		listed, found := localChannel(c.fsys, cluster, channel.Manifest, cluster.Source.Position(field))
		addons, findings = append(addons, listed...), append(findings, under(field, found)...)
	}
	addons, findings = withManifests(c.manifestFiles, cluster, addons, findings)
	findings = append(findings, checkGrants(cluster, addons)...)
	addons, unmet := c.order(addons)
	_, unfit := nodeconfig.Needs(addons)
	findings = append(findings, unfit...)
	return addons, of(cluster, append(findings, unmet...))
}

// Manifests is Render with only the plain manifests, since the rest needs a sound definition.
func Manifests(fsys fs.FS, cluster *schema.Cluster) ([]schema.Addon, []schema.Finding) {
	addons, findings := withManifests(newManifestFiles(fsys), cluster, nil, nil)
	return addons, of(cluster, findings)
}

func withManifests(files manifestFiles, cluster *schema.Cluster, addons []schema.Addon, findings []schema.Finding) ([]schema.Addon, []schema.Finding) {
	for i, entry := range cluster.Spec.Reconcile.Manifests {
		field := fmt.Sprintf("spec.reconcile.manifests[%d]", i)
		addon, found := files.read(entry, cluster.Source.Position(field))
		addons, findings = append(addons, addon), append(findings, under(field, found)...)
	}
	for _, clash := range Clashes(addons) {
		findings = append(findings, clash.Finding)
	}
	return addons, findings
}

func under(field string, findings []schema.Finding) []schema.Finding {
	for i := range findings {
		findings[i].Path = field
	}
	return findings
}

func of(cluster *schema.Cluster, findings []schema.Finding) []schema.Finding {
	for i := range findings {
		findings[i].Cluster = cluster.Name
	}
	return findings
}

func problem(rule string, at schema.Position, message, fix string) schema.Finding {
	return schema.Finding{Rule: rule, Severity: schema.SeverityError, File: at.File, Line: at.Line, Message: message, Fix: fix}
}

func warning(rule string, at schema.Position, message, fix string) schema.Finding {
	return schema.Finding{Rule: rule, Severity: schema.SeverityWarning, File: at.File, Line: at.Line, Message: message, Fix: fix}
}

// HasError reports whether any of the findings stops a cluster.
func HasError(findings []schema.Finding) bool {
	return slices.ContainsFunc(findings, func(f schema.Finding) bool { return f.Severity == schema.SeverityError })
}
