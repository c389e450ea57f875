package addons

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"keelson/schema"
)

// repositoryOf takes names and texts in turn. A CUE file gets its package clause as line 1.
func repositoryOf(files ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for pair := range slices.Chunk(files, 2) {
		if strings.HasSuffix(pair[0], ".cue") {
			pair[1] = "package addon\n" + pair[1]
		}
		fsys[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return fsys
}

// ownNames lists the add-ons that are not built in.
func ownNames(addons []schema.Addon) (names []string) {
	for _, addon := range addons {
		if !addon.BuiltIn {
			names = append(names, addon.Name)
		}
	}
	return names
}

// wantOneFinding takes "FILE:LINE SEVERITY RULE", and a part of the message or the fix.
func wantOneFinding(t *testing.T, findings []schema.Finding, want, words string) {
	t.Helper()
	if len(findings) != 1 {
		t.Fatalf("got %v, want one finding: %s", findings, want)
	}
	f := findings[0]
	if got := fmt.Sprintf("%s:%d %s %s", f.File, f.Line, f.Severity, f.Rule); got != want || !strings.Contains(f.Message+"\n"+f.Fix, words) {
		t.Errorf("got %v, want %s with %q", f, want, words)
	}
}

func TestAPluginTargetsClustersByLabel(t *testing.T) {
	catalog := Load(repositoryOf(
		"addons/all/all.cue", `selector: {}`,
		"addons/prod/when.cue", `selector: tier: "prod"`,
		// This would fail for a cluster without the label.
		"addons/prod/what.cue", `objects: [{apiVersion: "v1", kind: "Namespace", metadata: name: cluster.labels.tier}]`,
		"addons/eu-prod/a.cue", "selector: {tier: \"prod\", area: \"eu\"}\nenabled: len(cluster.instanceGroups) > 0",
		"addons/computed/a.cue", "_tier: *cluster.labels.tier | \"\"\nenabled: _tier == \"dev\"",
		"addons/README.md", "Our plugins.",
	))
	for want, labels := range map[string]map[string]string{
		"all":              nil,
		"all computed":     {"tier": "dev", "area": "eu"},
		"all prod":         {"tier": "prod"},
		"all eu-prod prod": {"tier": "prod", "area": "eu"},
	} {
		cluster := clusterOf(t, `{}`)
		cluster.Labels = labels
		addons, findings := catalog.Render(cluster)
		wantEqual(t, fmt.Sprint(labels, findings), strings.Join(ownNames(addons), " "), want)
		wantEqual(t, "findings", len(findings), 0)
	}
}

func TestAPluginGivesAllThatABuiltInCan(t *testing.T) {
	addons, findings := Render(repositoryOf("addons/logs/more.yaml", configMap("more"), "addons/logs/logs.cue", `enabled: true
_releases: [{release: 1, tag: "one"}, {release: 3, tag: "three"}, {release: 9, tag: "nine"}]
images: app: upstream: "registry.example.com/logs:\(_pinned.tag)"
objects: [{apiVersion: "v1", kind: "ConfigMap", metadata: name: addon.name, data: region: aws.region}]
manifests: ["more.yaml"]
charts: [{name: "shipper", path: "../../charts/shipper", values: replicas: 2}]
ports: [{protocol: "tcp", from: 9100, to: 9100, purpose: "metrics"}]
grants: [{machines: ["Node"], statements: [{Action: "logs:PutLogEvents", Resource: "*"}]}]
machines: sysctls: "vm.max_map_count": "262144"
`), clusterOf(t, `{"reconcile": {"release": 4}, "assets": {"containerRegistry": "mirror.example"}}`))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	logs := addons[slices.IndexFunc(addons, func(a schema.Addon) bool { return a.Plugin })]
	wantEqual(t, "images", logs.Images, []string{"mirror.example/logs:three"})
	wantEqual(t, "objects", logs.Objects[0], schema.Object{Position: schema.Position{File: "addons/logs/logs.cue", Line: 5},
		JSON: `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"logs"},"data":{"region":"us-east-1"}}`})
	wantEqual(t, "the manifest's file", logs.Objects[1].Position.File, "addons/logs/more.yaml")
	wantEqual(t, "charts", logs.Charts, []schema.Chart{{Position: schema.Position{File: "addons/logs/logs.cue", Line: 7},
		Name: "shipper", Path: "charts/shipper", Release: "logs", Namespace: "kube-system", Values: `{"replicas":2}`, Hooks: "refuse"}})
	wantEqual(t, "ports", logs.Ports, []schema.Port{{Protocol: "tcp", From: 9100, To: 9100, Purpose: "metrics"}})
	wantEqual(t, "who has the grant", logs.Grants[0].Machines, []schema.Role{schema.RoleNode})
	wantEqual(t, "sysctls", logs.Machines.Sysctls, map[string]string{"vm.max_map_count": "262144"})
}

func TestABadPluginIsRefusedAtItsLine(t *testing.T) {
	const on = "enabled: true\n"
	for name, c := range map[string]struct{ text, want, words string }{
		"syntax":         {on + "objects: [", "3 error addon-render", "expected ']'"},
		"reference":      {on + "objects: [missing]", "3 error addon-render", `"missing" not found`},
		"absent label":   {`enabled: cluster.labels.tier == "prod"`, "2 error addon-render", "write a default"},
		"misspelt field": {on + "object: []", "3 error addon-form", "write objects"},
		"inner field":    {on + `ports: [{protocol: "tcp", form: 1, purpose: "x"}]`, "3 error addon-render", "form"},
		"no condition":   {"objects: []", "1 error addon-form", "which clusters"},
		"import":         {"import \"example.com/x\"\n" + on + "objects: x.y", "2 error addon-render", "example.com/x"},
		"two sources":    {on + `charts: [{name: "c", path: "c", repository: "https://c.example", version: "1.0.0"}]`, "3 error addon-form", "no one source"},
		"no version":     {on + `charts: [{name: "c", repository: "https://c.example"}]`, "3 error addon-form", "no one source"},
		"a range":        {on + `charts: [{name: "c", repository: "https://c.example", version: "^1.0.0"}]`, "3 error addon-render", "version"},
		"outside":        {on + `charts: [{name: "c", path: "../../../c"}]`, "3 error addon-form", "outside the repository"},
		"no manifest":    {on + `manifests: ["absent.yaml"]`, "3 error manifest-path", "does not exist"},
		"dependency":     {on + `dependsOn: ["absent"]`, "2 error addon-dependency", "add a plugin in addons/absent"},
		"one that's off": {on + `dependsOn: ["flannel"]`, "2 error addon-dependency", "turn it on in spec.networking.flannel"},
		"itself":         {on + `dependsOn: ["bad"]`, "2 error addon-dependency", "bad needs bad"},
		"a taken object": {on + `objects: [{apiVersion: "v1", kind: "Service", metadata: {name: "kube-dns", namespace: "kube-system"}}]`, "3 error manifest-duplicate", "in the add-on coredns"},
	} {
		t.Run(name, func(t *testing.T) {
			_, findings := Render(repositoryOf("addons/bad/bad.cue", c.text), clusterWith(t, `{"kubenet": {}}`))
			wantOneFinding(t, findings, "addons/bad/bad.cue:"+c.want, c.words)
		})
	}
}

func TestABrokenPluginStopsOnlyTheClustersThatItMaySelect(t *testing.T) {
	catalog := Load(repositoryOf("addons/bad/bad.cue", "selector: tier: \"prod\"\nobjects: [missing]"))
	cluster := clusterOf(t, `{}`)
	var findings []schema.Finding
	cluster.Addons, findings = catalog.Render(cluster)
	wantEqual(t, "findings", len(findings), 0)
	wantOneFinding(t, catalog.Idle(Used(cluster)), "addons/bad/bad.cue:3 error addon-render", "missing")
	cluster.Labels = map[string]string{"tier": "prod"}
	_, findings = catalog.Render(cluster)
	wantOneFinding(t, findings, "addons/bad/bad.cue:3 error addon-render", "missing")
	wantEqual(t, "the stopped cluster", findings[0].Cluster, "prod")
}

func TestAPluginReplacesTheBuiltInOfItsName(t *testing.T) {
	addons, findings := Render(repositoryOf(
		"addons/coredns/dns.cue", "enabled: true\n"+`objects: [{apiVersion: "v1", kind: "Service", metadata: {name: "kube-dns", namespace: "kube-system"}}]`,
		"addons/app/app.cue", "enabled: true\n"+`dependsOn: ["coredns"]`,
		"addons/flannel/off.cue", "enabled: false",
	), clusterOf(t, `{}`))
	wantOneFinding(t, findings, "addons/coredns/dns.cue:2 warning addon-replaced", "replaces the built-in")
	wantEqual(t, "plugins, each after what it needs", ownNames(addons), []string{"coredns", "app"})
	for _, addon := range addons {
		if addon.BuiltIn && addon.Name == "coredns" {
			t.Error("the built-in is there too")
		}
	}
	wantEqual(t, "has the built-in flannel", slices.ContainsFunc(addons, func(a schema.Addon) bool { return a.Name == "flannel" }), true)
}

func TestWhatReachesNoClusterIsReported(t *testing.T) {
	for file, want := range map[string]string{
		"addons/stray.cue":     "addons/stray.cue:1 error addon-form",
		"addons/off/off.cue":   "addons/off/off.cue:2 warning addon-unused",
		"addons/plain/cm.yaml": "addons/plain:1 warning addon-unused",
	} {
		catalog := Load(repositoryOf(file, "enabled: false", "addons/listed/cm.yaml", configMap("listed")))
		cluster := clusterOf(t, `{"reconcile": {"release": 1, "manifests": ["addons/listed"]}}`)
		cluster.Addons, _ = catalog.Render(cluster)
		wantOneFinding(t, catalog.Idle(Used(cluster)), want, "")
	}
}
