package evaluate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson/internal/addons"
	"keelson/internal/charts"
	"keelson/internal/placeholder"
	"keelson/policy"
	"keelson/schema"
)

// clustersAtOnce bounds the clusters whose charts are held in memory together.
const clustersAtOnce = 8

// suppliedViolations asks this evaluation's rules about the objects that the first pass could not see.
func (e *Evaluation) suppliedViolations(ctx context.Context, cluster *schema.Cluster) ([]policy.Violation, error) {
	if cluster == nil || !e.Policy.Judges(policy.TargetObject) {
		return nil, nil
	}
	only := *cluster
	only.Addons = nil
	for _, addon := range cluster.Addons {
		objects := slices.DeleteFunc(slices.Clone(addon.Objects), func(o schema.Object) bool { return !o.Supplied })
		if len(objects) > 0 && addon.Failure == "" {
			only.Addons = append(only.Addons, schema.Addon{Name: addon.Name, BuiltIn: addon.BuiltIn, Objects: objects})
		}
	}
	if len(only.Addons) == 0 {
		return nil, nil
	}
	return e.ask(ctx, question{Target: policy.TargetObject, Cluster: &only})
}

// judgeSupplied holds supplied objects to the policy, and to the base's. What the
// cluster broke before is standing under the base's, and with lenient under both.
func (e *Evaluation) judgeSupplied(ctx context.Context, cluster *schema.Cluster, lenient bool, now time.Time, before func() (*schema.Cluster, error)) ([]schema.Finding, error) {
	standing := func(judge *Evaluation) ([]policy.Violation, error) {
		earlier, err := before()
		if err != nil {
			return nil, err
		}
		return judge.suppliedViolations(ctx, earlier)
	}
	own, err := e.suppliedViolations(ctx, cluster)
	if err != nil {
		return nil, err
	}
	findings := e.Policy.Settle(own, nil, now)
	if lenient && addons.HasError(findings) {
		old, err := standing(e)
		if err != nil {
			return nil, err
		}
		findings = e.Policy.Settle(own, old, now)
	}
	if e.base == nil {
		return findings, nil
	}
	underBase, err := e.base.suppliedViolations(ctx, cluster)
	if err != nil || len(underBase) == 0 {
		return findings, err
	}
	old, err := standing(e.base)
	return append(findings, e.beyondOwn(underBase, own, old, now)...), err
}

// checkOffline does as much of [Supplier.Supply] as needs no network and no key.
func (e *Evaluation) checkOffline(ctx context.Context, cache *charts.Store, now time.Time) ([]schema.Finding, error) {
	clusters := e.result.Repository.Clusters
	found := make([][]schema.Finding, len(clusters))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clustersAtOnce)
	for i, defined := range clusters {
		if !isPartial(defined) {
			continue
		}
		group.Go(func() error {
			cluster, findings := e.renderAtHand(ctx, cache, defined)
			for _, clash := range addons.Clashes(cluster.Addons) {
				clash.Cluster = cluster.Name
				findings = append(findings, clash.Finding)
			}
			judged, err := e.judgeSupplied(ctx, cluster, false, now, func() (*schema.Cluster, error) {
				earlier := e.base.cluster(cluster.Name)
				if earlier != nil {
					earlier, _ = e.base.renderAtHand(ctx, cache, earlier)
				}
				return earlier, nil
			})
			found[i] = append(findings, judged...)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// renderAtHand adds the objects of the charts that are in the repository or in the cache, which may be nil.
func (e *Evaluation) renderAtHand(ctx context.Context, cache *charts.Store, defined *schema.Cluster) (*schema.Cluster, []schema.Finding) {
	cluster := *defined
	cluster.Addons = slices.Clone(cluster.Addons)
	var findings []schema.Finding
	report := func(rule string, severity schema.Severity, at schema.Position, message, fix string) {
		findings = append(findings, schema.Finding{Cluster: cluster.Name, Rule: rule, Severity: severity, File: at.File, Line: at.Line, Message: message, Fix: fix})
	}
	deferred := func(at schema.Position, reason, fix string) {
		if e.judges(policy.TargetObject) {
			report("objects-deferred", schema.SeverityWarning, at, reason+", so the rules on its objects run at plan time", fix)
		}
	}
	for i, addon := range cluster.Addons {
		if addon.Channel != "" {
			deferred(addon.Position, "the channel "+addon.Channel+" is remote", "run `keelson plan` to have them checked")
		}
		for _, chart := range addon.Charts {
			name, at := strings.TrimSpace("the chart "+chart.Name+" "+chart.Version), placeOf(addon, chart)
			archive := e.result.Archives[chart.Path]
			if archive == nil && cache != nil {
				archive, _ = cache.Cached(chart, chart.Digest)
			}
			if archive == nil {
				deferred(at, name+" is not cached", "run `keelson addons lock` to cache it, and they run here too")
				continue
			}
			switch objects, err := e.memory.renderer.render(ctx, e.options, chartJob{archive, chart, cluster.Spec.KubernetesVersion}); {
			case err == nil:
				cluster.Addons[i].Objects = slices.Concat(cluster.Addons[i].Objects, objects)
			case placeholder.In(chart.Values + chart.Patches):
				report(ruleChart, schema.SeverityWarning, at, fmt.Sprintf("%s does not render with its placeholders unfilled: %v", name, err),
					"run `keelson plan`, which fills them, and then runs the rules on its objects")
			default:
				report(ruleChart, schema.SeverityError, at, err.Error(), "correct the chart, or the values that the add-on "+addon.Name+" gives it")
			}
		}
	}
	return &cluster, findings
}

func isPartial(cluster *schema.Cluster) bool {
	return slices.ContainsFunc(cluster.Addons, schema.Addon.IsPartial)
}

// unlessPremature drops the claims that a rule on objects, or its waiver, is idle, while there are objects that it has not seen.
func unlessPremature(findings []schema.Finding, summary policy.Summary, anyPartial bool) []schema.Finding {
	if !anyPartial {
		return findings
	}
	onObjects := func(id string) bool {
		return slices.ContainsFunc(summary.Rules, func(r policy.Rule) bool { return r.ID == id && r.Target == policy.TargetObject })
	}
	return slices.DeleteFunc(findings, func(f schema.Finding) bool {
		return slices.ContainsFunc(summary.Rules, func(r policy.Rule) bool { return r.File == f.File && r.Line == f.Line && onObjects(r.ID) }) ||
			slices.ContainsFunc(summary.Waivers, func(w policy.Waiver) bool { return w.File == f.File && w.Line == f.Line && onObjects(w.Rule) })
	})
}
