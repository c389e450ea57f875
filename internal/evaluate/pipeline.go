package evaluate

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"keelson/internal/addons"
	"keelson/internal/readlog"
	"keelson/policy"
	"keelson/schema"
)

// pipeline is the child's work on one request.
type pipeline struct {
	request
	parent *parent
	fsys   fs.FS
	// files is the same, for work whose reads are logged.
	files *readlog.Files
}

func (p pipeline) supervise(s step, work func()) error { return p.parent.supervise(s, work) }

// run gives the result, and any notes for the next child.
func (p pipeline) run() (result any, notes []byte, err error) {
	switch p.Task {
	case taskQuestions:
		result, err = p.answerQuestions()
	case taskChart:
		result, err = p.renderChart()
	case taskEarlier:
		result, err = p.renderEarlier()
	case taskTests:
		var set *policy.Set
		if set, err = p.loadPolicy(p.fsys); err == nil {
			result = set.Test()
		}
	default:
		return p.loadRepository()
	}
	return result, nil, err
}

func (p pipeline) loadPolicy(fsys fs.FS) (*policy.Set, error) {
	return policy.Load(fsys, policy.Options{
		Root: p.Root, Tests: p.Task == taskTests,
		Supervise: func(file, rule string, evaluate func()) error {
			return p.supervise(step{File: file, Rule: rule}, evaluate)
		},
	})
}

func (p pipeline) selected() schema.Option {
	if p.Alone {
		return schema.Alone(p.Within)
	}
	return schema.Within(p.Within)
}

func (p pipeline) loadDefinitions(options ...schema.Option) (*schema.Repository, error) {
	return schema.Load(p.fsys, append(options, schema.Parallel(p.Lanes), schema.Supervised(func(file string, evaluate func()) error {
		return p.supervise(step{File: file}, evaluate)
	}))...)
}

// rebase puts the root before every file's name.
func (p pipeline) rebase(findings []schema.Finding, clusters []*schema.Cluster) {
	move := func(source schema.Source) {
		for field, at := range source {
			source[field] = schema.Position{File: filepath.Join(p.Root, at.File), Line: at.Line}
		}
	}
	for i, finding := range findings {
		findings[i].File = filepath.Join(p.Root, finding.File)
	}
	for _, cluster := range clusters {
		move(cluster.Source)
		for _, group := range cluster.InstanceGroups {
			move(group.Source)
		}
		for i := range cluster.Addons {
			p.rebaseAddon(&cluster.Addons[i])
		}
	}
}

func (p pipeline) rebaseAddon(addon *schema.Addon) {
	move := func(file *string) { *file = filepath.Join(p.Root, *file) }
	move(&addon.Position.File)
	for i := range addon.Objects {
		move(&addon.Objects[i].Position.File)
	}
	for i := range addon.Charts {
		move(&addon.Charts[i].Position.File)
	}
	for i := range addon.RequiredActions {
		move(&addon.RequiredActions[i].Position.File)
	}
	for i := range addon.Sealed {
		move(&addon.Sealed[i].File)
	}
}

// manifestFindings checks a draft's manifests, without the built-in add-ons that its unsound fields might upset.
func manifestFindings(fsys fs.FS, draft *schema.Cluster) []schema.Finding {
	_, findings := addons.Manifests(fsys, draft)
	return slices.DeleteFunc(findings, func(f schema.Finding) bool {
		return !strings.HasPrefix(f.Path, "spec.reconcile.manifests") || draft.Unsound.Covers(f.Path)
	})
}
