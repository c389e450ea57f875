package evaluate

import (
	"fmt"
	"path/filepath"
	"sync"

	"keelson/internal/addons"
	"keelson/internal/charts"
	"keelson/internal/memo"
	"keelson/internal/readlog"
	"keelson/policy"
	"keelson/schema"
)

// outcome is what the rest of an evaluation needs of one cluster's add-ons and rules.
type outcome struct {
	// Reads are those of its manifests, channels and charts.
	Reads readlog.Log
	// Cluster is the digest under which the parent has it, if it is no draft.
	Cluster    memo.Key
	Findings   []schema.Finding
	Violations []policy.Violation
	// Matched names the rules that had something to judge, and Used the entries of the plugins' folder.
	Matched, Used []string
	IsPartial     bool
}

// bench is the compiled CUE with which one lane works on clusters.
type bench struct {
	pipeline
	catalog *addons.Catalog
	lock    charts.Lock
	// lockFindings are what is wrong with the lock file.
	lockFindings []schema.Finding
	set          *policy.Set
	policyFiles  map[string][]byte
	lines        *addons.Lines
	packer       *packer
	// reads are those of the plugins, the lock and the policy, which every cluster depends on.
	reads readlog.Log
}

func (p pipeline) newBench(packer *packer) (b *bench, err error) {
	shared := p.files.Record()
	b = &bench{pipeline: p, packer: packer, lines: &addons.Lines{FS: p.fsys}}
	if p.Alone {
		b.catalog = addons.BuiltIn(p.fsys)
		b.set, err = p.loadPolicy(nil)
		return b, err
	}
	b.catalog = addons.Load(shared).Through(p.fsys)
	b.lock, b.lockFindings = charts.ReadLock(shared)
	policies := &recordingFS{FS: shared, files: map[string][]byte{}}
	b.set, err = p.loadPolicy(policies)
	b.policyFiles, b.reads = policies.files, shared.Log()
	return b, err
}

// work gives a cluster its add-ons, and judges it.
func (b *bench) work(cluster *schema.Cluster) (o outcome) {
	files, at := b.files.Record(), cluster.Source.Position("")
	err := b.supervise(step{File: at.File, Cluster: cluster.Name}, func() {
		if cluster.IsDraft() {
			o.Findings = manifestFindings(files, cluster)
			return
		}
		cluster.Addons, o.Findings = b.catalog.Through(files).Render(cluster)
		o.Findings = append(o.Findings, b.packer.pinCharts(files, cluster, b.lock, addons.HasError(b.lockFindings))...)
	})
	if err != nil {
		o.Findings = append(o.Findings, schema.Finding{
			Cluster: cluster.Name, Rule: "limit", Severity: schema.SeverityError, File: at.File, Line: at.Line,
			Message: fmt.Sprint("working out the cluster's add-ons: ", err),
			Fix:     "look for a very large or self-referring file among its manifests and the plugins",
		})
	}
	o.Used, o.IsPartial = addons.Used(cluster), isPartial(cluster)
	b.rebase(nil, []*schema.Cluster{cluster})
	o.Violations = b.pinpoint(files, cluster, b.set.Cluster(cluster))
	o.Matched, o.Reads = b.set.TakeMatched(), files.Log()
	return o
}

// pinpoint moves each violation in an object to its field's line. The cluster keeps
// the line, so that another policy that is asked about it finds the same place.
func (b *bench) pinpoint(files *readlog.Recorder, cluster *schema.Cluster, violations []policy.Violation) []policy.Violation {
	for i, v := range violations {
		if file, err := filepath.Rel(b.Root, v.File); err == nil && v.Anchor != "" {
			files.Note(readlog.Call{Op: readlog.ReadFile, Name: file})
			violations[i].Line = b.lines.Of(schema.Position{File: file, Line: v.Line}, v.Path)
			cluster.Source[v.Anchor] = schema.Position{File: v.File, Line: violations[i].Line}
		}
	}
	return violations
}

// packer packs each of the repository's own charts once. It is safe for concurrent use.
type packer struct {
	files *readlog.Files
	// packed maps a path to a function that gives a packedChart.
	packed sync.Map
}

type packedChart struct {
	archive []byte
	digest  string
	reads   readlog.Log
	err     error
}

func (p *packer) pack(path string) packedChart {
	once, _ := p.packed.LoadOrStore(path, sync.OnceValue(func() packedChart {
		files := p.files.Record()
		archive, err := charts.Pack(files, path)
		return packedChart{archive, charts.DigestOf(archive), files.Log(), err}
	}))
	return once.(func() packedChart)()
}

// archivesOf gives the archives of the charts that pinCharts has packed, by path.
func (p *packer) archivesOf(cluster *schema.Cluster) map[string][]byte {
	archives := map[string][]byte{}
	for _, addon := range cluster.Addons {
		for _, chart := range addon.Charts {
			if chart.Path != "" && chart.Digest != "" {
				archives[chart.Path] = p.pack(chart.Path).archive
			}
		}
	}
	return archives
}
