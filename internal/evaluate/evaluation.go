package evaluate

import (
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"keelson/internal/charts"
	"keelson/internal/memo"
	"keelson/policy"
	"keelson/schema"
)

// Evaluation is a repository with the violations of its policy still open, since
// what they block depends on the date and on what was there before.
type Evaluation struct {
	// Policy describes the rules and waivers.
	Policy  policy.Summary
	result  loaded
	options options
	memory  *memory
	fsys    fs.FS
	// policyDigest covers all of the policy, and open has each cluster's deferred violations.
	policyDigest memo.Key
	open         map[string][]policy.Violation
	// earlier maps an earlierJob to its add-ons, and archives a digest to a chart that only those have.
	earlier, archives sync.Map

	// base is nil unless the policy that a change started from judges it too.
	base *Evaluation
	// underBase is what the base's policy finds in this repository's definitions.
	underBase []policy.Violation
}

// Evaluate loads the definitions and the policy, renders each valid cluster's
// add-ons and runs the offline rules. A file or a rule that runs past a limit or
// crashes the child is a finding like any other. After an error, nothing is known of any cluster.
// The files must stay readable for [Evaluation.AddonsAt].
func Evaluate(ctx context.Context, fsys fs.FS, opts ...Option) (*Evaluation, error) {
	return new(Series).Evaluate(ctx, fsys, opts...)
}

// index works out once what is asked for each cluster.
func (e *Evaluation) index() {
	e.policyDigest, e.open = memo.KeyOf(e.result.PolicyFiles, e.Policy, e.options.Root), map[string][]policy.Violation{}
	for _, v := range e.result.Violations {
		if e.isDeferred(v) {
			e.open[v.Cluster] = append(e.open[v.Cluster], v)
		}
	}
}

// Repository is [Evaluate], and then [Evaluation.Validated] as of now.
func Repository(ctx context.Context, fsys fs.FS, opts ...Option) (*schema.Repository, error) {
	e, err := Evaluate(ctx, fsys, opts...)
	if err != nil {
		return nil, err
	}
	return e.Validated(ctx, nil, time.Now())
}

// Tests runs the examples that are kept beside a repository's rules.
func Tests(ctx context.Context, fsys fs.FS, opts ...Option) (report policy.TestReport, err error) {
	o := newOptions(opts)
	o.Task = taskTests
	if err := compute(ctx, fsys, o, &report); err != nil {
		return report, fmt.Errorf("testing the policy: %w", err)
	}
	return report, nil
}

// Validated gives the repository as validate sees it: every error that is not waived stops its cluster.
// Charts are checked if they are in the repository or in the cache, which may be nil.
func (e *Evaluation) Validated(ctx context.Context, cache *charts.Store, now time.Time) (*schema.Repository, error) {
	findings, err := e.checkOffline(ctx, cache, now)
	if err != nil {
		return nil, err
	}
	findings = append(findings, e.Policy.Settle(e.violations(), nil, now)...)
	if e.base != nil {
		steps, err := e.judgeSteps(ctx, e.stepsFromBase(), now)
		if err != nil {
			return nil, err
		}
		findings = append(findings, steps...)
	}
	return e.repository(findings, now), nil
}

// ForApply leaves out the violations that [Evaluation.Admit] settles for each cluster, which must be given to the engine.
func (e *Evaluation) ForApply(now time.Time) *schema.Repository {
	return e.repository(e.Policy.Settle(slices.DeleteFunc(e.violations(), e.isDeferred), nil, now), now)
}

// PolicyDigest changes with the rules, the waivers and the cluster's open violations: whenever the policy may judge an unchanged cluster otherwise.
func (e *Evaluation) PolicyDigest(cluster string) string {
	digest := memo.KeyOf(e.policyDigest[:], e.open[cluster])
	return hex.EncodeToString(digest[:16])
}

// Definitions is the repository with no advisory rule applied.
func (e *Evaluation) Definitions() *schema.Repository {
	repository := e.copyRepository()
	for _, v := range e.violations() {
		if !v.Advisory && !v.Undecided() {
			repository.Report(v.Finding)
		}
	}
	return repository
}

// isDeferred reports whether a violation's effect depends on the date or on the cluster's history.
func (e *Evaluation) isDeferred(v policy.Violation) bool {
	isWaiver := func(w policy.Waiver) bool { return w.Rule == v.Rule && w.Cluster == v.Cluster }
	return v.Advisory && (v.Severity == schema.SeverityError || slices.ContainsFunc(e.Policy.Waivers, isWaiver)) && e.cluster(v.Cluster) != nil
}

func (e *Evaluation) cluster(name string) *schema.Cluster {
	clusters := e.result.Repository.Clusters
	if i, found := slices.BinarySearchFunc(clusters, name, func(c *schema.Cluster, name string) int { return strings.Compare(c.Name, name) }); found {
		return clusters[i]
	}
	return nil
}

func (e *Evaluation) names() []string {
	names := slices.Clone(e.result.Repository.Invalid)
	for _, cluster := range e.result.Repository.Clusters {
		names = append(names, cluster.Name)
	}
	return names
}

// selects is false for a cluster of the repository that was not asked for.
func (e *Evaluation) selects(cluster string) bool {
	return e.options.Within == "." || cluster == "" || e.cluster(cluster) != nil || slices.Contains(e.result.Repository.Invalid, cluster)
}

func (e *Evaluation) violations() []policy.Violation {
	return slices.DeleteFunc(slices.Clone(e.result.Violations), func(v policy.Violation) bool { return !e.selects(v.Cluster) })
}

func (e *Evaluation) copyRepository() *schema.Repository {
	repository := *e.result.Repository
	repository.Clusters, repository.Invalid, repository.Findings = slices.Clone(repository.Clusters), slices.Clone(repository.Invalid), slices.Clone(repository.Findings)
	return &repository
}

// repository adds all that is known of the policy itself to the given findings.
func (e *Evaluation) repository(findings []schema.Finding, now time.Time) *schema.Repository {
	repository := e.copyRepository()
	findings = append(findings, e.Policy.Problems...)
	if e.isJudgedInFull() {
		unused := e.Policy.UnusedWaivers(e.names(), e.result.Violations, now)
		findings = append(findings, unlessPremature(unused, e.Policy, slices.ContainsFunc(repository.Clusters, isPartial))...)
	}
	if e.base != nil {
		findings = append(findings, e.baseFindings(now)...)
	}
	repository.Report(slices.DeleteFunc(findings, func(f schema.Finding) bool { return !e.selects(f.Cluster) })...)
	if e.isBroken() {
		repository.Invalid, repository.Clusters = slices.Compact(slices.Sorted(slices.Values(e.names()))), []*schema.Cluster{}
	}
	return repository
}

// isJudgedInFull is true if every rule has seen every cluster.
func (e *Evaluation) isJudgedInFull() bool {
	return e.result.Repository.Complete && len(e.result.Repository.Invalid) == 0 && !e.isBroken() &&
		!slices.ContainsFunc(e.result.Violations, policy.Violation.Undecided)
}

// isBroken is true if a rule may be missing, so that no cluster can be said to pass.
func (e *Evaluation) isBroken() bool {
	return slices.ContainsFunc(e.Policy.Problems, func(f schema.Finding) bool { return f.Severity == schema.SeverityError && f.Cluster == "" })
}
