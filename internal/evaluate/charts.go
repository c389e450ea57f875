package evaluate

import (
	"context"
	"errors"
	"fmt"
	"testing/fstest"

	"keelson/internal/charts"
	"keelson/internal/memo"
	"keelson/internal/readlog"
	"keelson/schema"
)

// chartJob is all that a chart's objects depend on.
type chartJob struct {
	Archive    []byte
	Chart      schema.Chart
	Kubernetes string
}

type renderedChart struct {
	Objects []string
	Error   string
}

// pinCharts is the child's. It packs the repository's own charts, and gives each chart its digest.
func (p *packer) pinCharts(files *readlog.Recorder, cluster *schema.Cluster, lock charts.Lock, badLock bool) (findings []schema.Finding) {
	for _, addon := range cluster.Addons {
		for i, chart := range addon.Charts {
			finding := schema.Finding{Cluster: cluster.Name, File: placeOf(addon, chart).File, Line: placeOf(addon, chart).Line}
			if chart.Path == "" && badLock {
				finding.Rule, finding.Severity, finding.Fix = ruleChart, schema.SeverityError, "correct the file, or remove it and run `keelson addons lock`"
				finding.Message = fmt.Sprintf("the chart %s can't be verified while %s has an error", chart.Name, charts.LockFile)
				findings = append(findings, finding)
				continue
			}
			if chart.Path == "" {
				if addon.Charts[i].Digest = lock.Digest(chart); addon.Charts[i].Digest == "" && lock.Exists() {
					finding.Rule, finding.Severity, finding.Fix = "chart-unlocked", schema.SeverityWarning, "run `keelson addons lock`, and commit the file"
					finding.Message = fmt.Sprintf("%s has no digest for the chart %s %s", charts.LockFile, chart.Name, chart.Version)
					findings = append(findings, finding)
				}
				continue
			}
			packed := p.pack(chart.Path)
			if files.Note(packed.reads.Calls...); packed.err != nil {
				finding.Rule, finding.Severity, finding.Fix = ruleChart, schema.SeverityError, "name a folder with a Chart.yaml, or a .tgz file, from the add-on's folder"
				finding.Message = fmt.Sprintf("the chart %s can't be read: %v", chart.Name, packed.err)
				findings = append(findings, finding)
				continue
			}
			addon.Charts[i].Digest = packed.digest
		}
	}
	return findings
}

// renderChart is the child's, since a template may run for ever.
func (p pipeline) renderChart() (rendered renderedChart, err error) {
	job := p.Chart
	err = p.supervise(step{File: job.Chart.Name}, func() {
		objects, err := charts.Render(context.Background(), job.Archive, job.Chart, job.Kubernetes)
		if err != nil {
			rendered.Error = err.Error()
		}
		for _, object := range objects {
			rendered.Objects = append(rendered.Objects, object.JSON)
		}
	})
	return rendered, err
}

// renderer remembers what charts gave, since a daemon asks the same at every drift check.
type renderer struct {
	results *memo.Table[memo.Key, renderedChart]
	// texts lets a fleet share one copy of each object.
	texts *memo.Table[string, string]
	turns *turns
}

func newRenderer(t *turns) *renderer {
	return &renderer{memo.New[memo.Key, renderedChart](mostChartBytes), memo.New[string, string](mostChartBytes), t}
}

func (r *renderer) render(ctx context.Context, o options, job chartJob) ([]schema.Object, error) {
	at := job.Chart.Position
	job.Chart.Position = schema.Position{}
	key := memo.KeyOf(job.Chart, job.Kubernetes, charts.DigestOf(job.Archive))
	result, known := r.results.Get(key)
	if !known {
		o.Task, o.Chart = taskChart, job
		err := r.turns.take(ctx, func() error {
			// Another cluster may have asked the same meanwhile.
			if result, known = r.results.Get(key); known {
				return nil
			}
			// A limit may have been the machine's fault, so an error here is not remembered.
			err := compute(ctx, fstest.MapFS{}, o, &result)
			if err == nil {
				r.results.Put(key, result, r.share(result.Objects))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if result.Error != "" {
		return nil, errors.New(result.Error)
	}
	objects := make([]schema.Object, len(result.Objects))
	for i, text := range result.Objects {
		objects[i] = schema.Object{Position: at, JSON: text, Supplied: true}
	}
	return objects, nil
}

// share swaps each text for an equal one that is held already, and returns about how many bytes the rest take.
func (r *renderer) share(texts []string) (weight int) {
	const entry, pointer = 1000, 16
	for i, text := range texts {
		if held, ok := r.texts.Get(text); ok {
			texts[i] = held
		} else {
			r.texts.Put(text, text, len(text))
			weight += len(text)
		}
	}
	return weight + entry + pointer*len(texts)
}
