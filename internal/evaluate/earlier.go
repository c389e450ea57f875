package evaluate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"keelson/internal/addons"
	"keelson/internal/charts"
	"keelson/schema"
)

// earlierJob asks for a cluster's add-ons as they are on another version of Kubernetes.
type earlierJob struct{ Cluster, Kubernetes string }

type earlierAddons struct {
	Addons   []schema.Addon
	Archives map[string][]byte
}

// AddonsAt gives a cluster's add-ons as they would be with another kubernetesVersion, and a Failure on each that then has an error.
func (e *Evaluation) AddonsAt(ctx context.Context, cluster, kubernetesVersion string) ([]schema.Addon, error) {
	o := e.options
	o.Task, o.Earlier = taskEarlier, earlierJob{cluster, kubernetesVersion}
	if known, ok := e.earlier.Load(o.Earlier); ok {
		return slices.Clone(known.([]schema.Addon)), nil
	}
	var result earlierAddons
	err := e.memory.turns.take(ctx, func() error {
		last, err := e.memory.hints.Load().runWith(ctx, job{options: o}, e.fsys)
		if err != nil {
			return err
		}
		return json.Unmarshal(last.Text, &result)
	})
	if err != nil {
		return nil, fmt.Errorf("working out the add-ons for Kubernetes %s: %w", kubernetesVersion, err)
	}
	for _, archive := range result.Archives {
		e.archives.Store(charts.DigestOf(archive), archive)
	}
	for i, addon := range result.Addons {
		if addon.Failure != "" {
			result.Addons[i].Failure = fmt.Sprintf("on Kubernetes %s, which the control plane still runs: %s", kubernetesVersion, addon.Failure)
		}
	}
	e.markUnjudged(cluster, result.Addons)
	e.earlier.Store(o.Earlier, slices.Clone(result.Addons))
	return result.Addons, nil
}

// markUnjudged has the rules on objects see, at plan time, what a repository defines for another version alone.
func (e *Evaluation) markUnjudged(cluster string, earlier []schema.Addon) {
	judged := map[string]bool{}
	if defined := e.cluster(cluster); defined != nil {
		for _, addon := range defined.Addons {
			for _, object := range addon.Objects {
				judged[object.JSON] = true
			}
		}
	}
	for _, addon := range earlier {
		for i, object := range addon.Objects {
			addon.Objects[i].Supplied = !addon.BuiltIn && !judged[object.JSON]
		}
	}
}

// ownArchive is nil for a chart that is not in the repository.
func (e *Evaluation) ownArchive(chart schema.Chart) []byte {
	if archive, ok := e.archives.Load(chart.Digest); ok {
		return archive.([]byte)
	}
	return e.result.Archives[chart.Path]
}

// renderEarlier is the child's. It loads the definitions again, since the parent is never given their secret settings.
func (p pipeline) renderEarlier() (*earlierAddons, error) {
	catalog, lock := addons.BuiltIn(p.fsys), charts.Lock{}
	if !p.Alone {
		catalog = addons.Load(p.fsys)
		lock, _ = charts.ReadLock(p.fsys) // An error in it has stopped every cluster with a remote chart.
	}
	earlier := p.earlierNotes()
	repository, err := p.loadDefinitions(p.selected(), schema.Since(&earlier.Definitions, func(cluster string) bool { return cluster != p.Earlier.Cluster }))
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(repository.Clusters, func(c *schema.Cluster) bool { return c.Name == p.Earlier.Cluster })
	if i < 0 {
		return nil, fmt.Errorf("the files of %s have changed since they were read: plan again", p.Earlier.Cluster)
	}
	cluster, packer := repository.Clusters[i], &packer{files: p.files}
	cluster.Spec.KubernetesVersion = p.Earlier.Kubernetes
	var findings []schema.Finding
	err = p.supervise(step{File: cluster.Source.Position("").File, Cluster: cluster.Name}, func() {
		cluster.Addons, findings = catalog.Render(cluster)
		findings = append(findings, packer.pinCharts(p.files.Record(), cluster, lock, false)...)
	})
	if err != nil {
		return nil, err
	}
	// A fault that no one add-on owns, such as a channel's missing manifest, must not pass for objects that are no longer wanted.
	for _, finding := range findings {
		isOwned := slices.ContainsFunc(cluster.Addons, func(a schema.Addon) bool {
			return a.Failure != "" && finding.Rule == "addon-render" || a.Failure == finding.Message
		})
		if finding.Severity == schema.SeverityError && !isOwned {
			return nil, errors.New(describe(finding))
		}
	}
	p.rebase(nil, []*schema.Cluster{cluster})
	return &earlierAddons{Addons: cluster.Addons, Archives: packer.archivesOf(cluster)}, nil
}
