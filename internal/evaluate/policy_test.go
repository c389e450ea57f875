package evaluate_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"keelson/internal/evaluate"
	"keelson/policy"
	"keelson/schema"
)

const (
	sizeRule    = `rules: size: {severity: "error", message: "too big", instanceGroup: spec: maxSize: <=50}` + "\n"
	sizeWaiver  = `waivers: [{rule: "size", cluster: "a", reason: "a sale", owner: "shop", expires: "2030-01-31"}]` + "\n"
	overlapRule = `rules: apart: {severity: "error", message: "overlap", fleet: _, facts: _, violations: [for o in facts.overlaps {cluster: o.cluster, path: o.path}]}` + "\n"
	growthRule  = `rules: growth: {severity: "error", message: "too fast", previous: _, instanceGroup: spec: maxSize: <=(previous.spec.maxSize * 2)}` + "\n"
)

var today = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// member is a cluster, by its workers' maxSize and the second byte of its range.
type member struct{ size, network int }

func fleetOf(rules string, members map[string]member) fstest.MapFS {
	fsys := fstest.MapFS{"policies/p.cue": {Data: []byte("package policy\n" + rules)}}
	for name, m := range members {
		fsys["clusters/"+name+"/c.yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, `
- apiVersion: keelson/v1
  kind: Cluster
  metadata: {name: %s}
  spec:
    kubernetesVersion: 1.34.3
    networkCIDR: 10.%[2]d.0.0/16
    subnets: [{name: a, zone: us-east-1a, type: Public, cidr: 10.%[2]d.0.0/20}]
    etcdClusters: [{name: main, etcdMembers: [{name: a, instanceGroup: control}]}]
    networking: {kubenet: {}}
- {apiVersion: keelson/v1, kind: InstanceGroup, metadata: {name: control}, spec: {role: Master, machineType: m5.large, subnets: [a]}}
- {apiVersion: keelson/v1, kind: InstanceGroup, metadata: {name: nodes}, spec: {role: Node, machineType: m5.large, subnets: [a], maxSize: %d}}
`, name, m.network, m.size)}
	}
	return fsys
}

func evaluated(t *testing.T, fsys fs.FS, options ...evaluate.Option) *evaluate.Evaluation {
	t.Helper()
	e, err := evaluate.Evaluate(t.Context(), fsys, options...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func validated(t *testing.T, e *evaluate.Evaluation) *schema.Repository {
	t.Helper()
	repository, err := e.Validated(t.Context(), nil, today)
	if err != nil {
		t.Fatal(err)
	}
	return repository
}

// wantSaid compares findings, as "cluster severity rule status", apart from the baseline's.
func wantSaid(t *testing.T, findings []schema.Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		if f.RuleFile != "" || strings.Contains(f.File, "policies/") {
			got = append(got, strings.TrimSpace(fmt.Sprint(f.Cluster, " ", f.Severity, " ", f.Rule, " ", f.Status)))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q:\n%s", got, want, findings)
	}
}

func TestAViolationStopsOnlyItsClusterAndABrokenPolicyStopsAll(t *testing.T) {
	members := map[string]member{"a": {60, 1}, "b": {5, 2}}
	repository := validated(t, evaluated(t, fleetOf(sizeRule, members)))
	if wantSaid(t, repository.Findings, "a error size"); !slices.Equal(repository.Invalid, []string{"a"}) {
		t.Errorf("%v are invalid", repository.Invalid)
	}
	broken := evaluated(t, fleetOf(sizeRule+"rules: {", members))
	for _, repository := range []*schema.Repository{validated(t, broken), broken.ForApply(today)} {
		if wantSaid(t, repository.Findings, "error policy-invalid"); len(repository.Clusters) > 0 || len(repository.Invalid) != 2 {
			t.Errorf("%v are invalid", repository.Invalid)
		}
	}
}

func TestARuleThatRunsAwayBlocksTheApply(t *testing.T) {
	const runaway = `import "list"
		rules: slow: {severity: "warning", message: "m", cluster: _, let r = list.Range(0, 500*len(cluster.instanceGroups), 1)
			violations: [for a in r for b in r for c in r {message: "\(a+b+c)"}]}`
	e := evaluated(t, fleetOf(runaway, map[string]member{"a": {5, 1}, "b": {5, 2}}), evaluate.WithLimits(evaluate.Limits{Memory: 96 << 20}))
	repository := e.ForApply(today)
	if wantSaid(t, repository.Findings, "a error rule-failed", "b error rule-failed"); len(repository.Clusters) > 0 {
		t.Error("a cluster can be applied")
	}
}

func TestOnePartOfARepositoryIsJudgedAgainstTheWholeFleet(t *testing.T) {
	fsys := fleetOf(overlapRule, map[string]member{"a": {5, 1}, "b": {5, 1}})
	repository := validated(t, evaluated(t, fsys, evaluate.Within("clusters/b"), evaluate.Under("ops")))
	wantSaid(t, repository.Findings, "b error apart")
	if !slices.ContainsFunc(repository.Findings, func(f schema.Finding) bool {
		return f.File == "ops/clusters/b/c.yaml" && f.RuleFile == "ops/policies/p.cue"
	}) {
		t.Errorf("got %v", repository.Findings)
	}
}

func TestAnApplyIsRefusedOnlyForWhatItAdds(t *testing.T) {
	before := evaluated(t, fleetOf("", map[string]member{"a": {60, 1}, "b": {5, 2}, "c": {5, 3}})).ForApply(today).Clusters
	e := evaluated(t, fleetOf(sizeRule+overlapRule+growthRule, map[string]member{"a": {60, 1}, "b": {11, 2}, "c": {5, 2}, "new": {60, 4}}))
	want := [][]string{{"a warning size standing"}, {"b error growth", "b warning apart standing"}, {"c error apart"}, {"new error size"}}
	for i, cluster := range e.ForApply(today).Clusters {
		findings, err := e.Admit(t.Context(), policy.Case{Cluster: cluster, Now: today, History: func() (policy.History, error) {
			if i >= len(before) {
				return policy.History{}, nil
			}
			return policy.History{Admitted: func() (*schema.Cluster, error) { return before[i], nil }, Steps: before[i : i+1]}, nil
		}})
		if err != nil {
			t.Fatal(err)
		}
		wantSaid(t, findings, want[i]...)
	}
}

func TestAChangeCannotWeakenItsOwnJudge(t *testing.T) {
	type state struct {
		rules string
		size  int
	}
	for name, test := range map[string]struct {
		base, head state
		want       []string
	}{
		"a rule removed with a violation": {state{sizeRule, 5}, state{"", 60}, []string{"a error size", "warning policy-loosened"}},
		"a rule removed alone":            {state{sizeRule, 60}, state{"", 60}, []string{"a warning size standing", "warning policy-loosened"}},
		"a waiver with a violation":       {state{sizeRule, 5}, state{sizeRule + sizeWaiver, 60}, []string{"a error size", "a warning size waived", "a warning waiver-added"}},
		"a waiver alone":                  {state{sizeRule, 60}, state{sizeRule + sizeWaiver, 60}, []string{"a warning size waived", "a warning waiver-added"}},
		"the base's waiver":               {state{sizeRule + sizeWaiver, 5}, state{sizeRule + sizeWaiver, 60}, []string{"a warning size waived"}},
		"one rule in both":                {state{sizeRule, 5}, state{sizeRule, 60}, []string{"a error size"}},
		"a step":                          {state{growthRule, 5}, state{growthRule, 11}, []string{"a error growth"}},
		"a step past a removed rule":      {state{growthRule, 5}, state{"", 11}, []string{"a error growth", "warning policy-loosened"}},
		"a broken base mended":            {state{"rules: {", 5}, state{sizeRule, 5}, []string{"warning policy-invalid"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base := evaluated(t, fleetOf(test.base.rules, map[string]member{"a": {test.base.size, 1}}))
			head := evaluated(t, fleetOf(test.head.rules, map[string]member{"a": {test.head.size, 1}}), evaluate.Base(base))
			wantSaid(t, validated(t, head).Findings, test.want...)
		})
	}
}

func TestImpactListsWhoNewlyFailsAndWhoIsLetThrough(t *testing.T) {
	members := map[string]member{"a": {40, 1}, "b": {5, 2}, "c": {5, 2}, "d": {60, 3}}
	base := evaluated(t, fleetOf(sizeRule+overlapRule, members))
	var got []string
	for _, shift := range evaluated(t, fleetOf(strings.Replace(sizeRule, "50", "30", 1), members), evaluate.Base(base)).Impact(today) {
		got = append(got, fmt.Sprint(shift.Cluster, " ", shift.Rule, " ", shift.From, " ", shift.To, " ", shift.Stricter))
	}
	if want := []string{"a size pass error true", "b apart error pass false", "c apart error pass false"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAWaiversStateFollowsTheDateAndTheNeedForIt(t *testing.T) {
	needed := evaluated(t, fleetOf(sizeRule+sizeWaiver, map[string]member{"a": {60, 1}}))
	for days, want := range map[int]string{16: "active", 17: "expiring", 30: "expiring", 31: "expired"} {
		if got := needed.Waivers(today.AddDate(0, 0, days))[0].State; got != want {
			t.Errorf("after %d days it is %s, want %s", days, got, want)
		}
	}
	if got := evaluated(t, fleetOf(sizeRule+sizeWaiver, map[string]member{"a": {5, 1}})).Waivers(today)[0].State; got != "unused" {
		t.Errorf("with no violation it is %s", got)
	}
}
