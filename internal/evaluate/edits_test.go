package evaluate_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing/fstest"
)

// draft is a repository that is being edited. A text that starts with "-> " is a link.
type draft map[string]string

func (d draft) replace(name, old, replacement string) {
	if text, ok := d[name]; ok {
		d[name] = strings.Replace(text, old, replacement, 1)
	}
}

func (d draft) move(from, to string) {
	if text, ok := d[from]; ok {
		d[to] = text
		delete(d, from)
	}
}

func (d draft) files() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range d {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			fsys[name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
		}
	}
	return fsys
}

func clusterText(name string, network int, more string) string {
	return fmt.Sprintf(`{apiVersion: "keelson/v1", kind: "Cluster", metadata: {name: %q, labels: {env: "dev"}}, spec: {
  kubernetesVersion: "1.34.3", networkCIDR: "10.%[2]d.0.0/16", networking: {kubenet: {}}, %[3]s
  subnets: [{name: "a", zone: "us-east-1a", type: "Public", cidr: "10.%[2]d.0.0/20"}],
  etcdClusters: [{name: "main", etcdMembers: [{name: "a", instanceGroup: "control"}]}]}}`, name, network, more)
}

// groupText is both YAML and CUE, as is clusterText.
func groupText(name, role, cluster string) string {
	labels := ""
	if cluster != "" {
		labels = fmt.Sprintf(`, labels: {"kops.k8s.io/cluster": %q}`, cluster)
	}
	return fmt.Sprintf(`{apiVersion: "keelson/v1", kind: "InstanceGroup", metadata: {name: %q%s}, spec: {role: %q, machineType: "m5.large", subnets: ["a"], maxSize: 1}}`,
		name, labels, role)
}

func configMap(name, mode string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  mode: " + mode + "\n"
}

const editedRules = `package policy
rules: calm: {severity: "warning", message: "not calm", match: kind: "ConfigMap", object: data: mode: "calm"}
rules: prod: {severity: "warning", message: "no SSH", match: labels: env: "prod", cluster: spec: sshAccess: []}
` + sizeRule + overlapRule

// startingDraft has a cluster for each way of laying one out.
func startingDraft() draft {
	return draft{
		"keelson.yaml":            "owner: one\n",
		"clusters/a/cluster.yaml": clusterText("a", 1, `reconcile: {manifests: ["manifests/shared"]},`),
		"clusters/a/control.yaml": groupText("control", "Master", ""),
		"clusters/a/nodes.yaml":   groupText("nodes", "Node", ""),
		"clusters/b/cluster.yaml": clusterText("b", 2, `reconcile: {manifests: ["clusters/b/own", "manifests/shared"]},`),
		"clusters/b/control.yaml": groupText("control", "Master", ""),
		"clusters/b/own/x.yaml":   configMap("own", "calm"),
		"clusters/pair/all.yaml": strings.Join([]string{clusterText("c", 3, ""), groupText("control", "Master", "c"),
			clusterText("d", 4, `addons: [{manifest: "channels/channel.yaml"}],`), groupText("control", "Master", "d")}, "\n---\n"),
		"clusters/far/spare.yaml":            groupText("spare", "Node", "a"),
		"clusters/base.cue":                  "package fleet\ncontrol: " + groupText("control", "Master", ""),
		"clusters/e/e.cue":                   "package fleet\ncluster: " + clusterText("e", 5, ""),
		"clusters/f/f.cue":                   "package own\nimport \"example.com/m/lib\"\ncontrol: lib.control\ncluster: " + clusterText("f", 6, ""),
		"clusters/f/linked.yaml":             "-> ../../kept/linked.yaml",
		"kept/linked.yaml":                   groupText("linked", "Node", ""),
		"lib/lib.cue":                        "package lib\ncontrol: " + groupText("control", "Master", ""),
		"cue.mod/module.cue":                 "module: \"example.com/m\"\nlanguage: version: \"v0.14.0\"\n",
		"manifests/shared/x.yaml":            configMap("shared", "calm"),
		"channels/channel.yaml":              "kind: Addons\nspec:\n  addons:\n  - {name: listed, version: 1.0.0, manifest: v1.yaml}\n",
		"channels/v1.yaml":                   configMap("listed", "calm"),
		"addons/note/note.cue":               "package addon\nselector: env: \"dev\"\nmanifests: [\"plain.yaml\"]\ncharts: [{name: \"note\", path: \"chart\", values: of: cluster.name}]\n",
		"addons/note/plain.yaml":             configMap("plain", "calm"),
		"addons/note/chart/Chart.yaml":       "apiVersion: v2\nname: note\nversion: 0.1.0\n",
		"addons/note/chart/templates/x.yaml": configMap("note", "calm"),
		"policies/p.cue":                     editedRules,
	}
}

type edit struct {
	name string
	// breaks is set for an edit that stops clusters, and so is soon undone.
	breaks bool
	apply  func(draft)
}

func edits() []edit {
	write := func(name, text string) func(draft) { return func(d draft) { d[name] = text } }
	swap := func(name, old, replacement string) func(draft) {
		return func(d draft) { d.replace(name, old, replacement) }
	}
	remove := func(name string) func(draft) { return func(d draft) { delete(d, name) } }
	move := func(from, to string) func(draft) { return func(d draft) { d.move(from, to) } }
	return []edit{
		{"resize a group", false, swap("clusters/a/nodes.yaml", "maxSize: 1", "maxSize: 60")},
		{"shift lines", false, swap("clusters/a/cluster.yaml", "{apiVersion", "\n\n{apiVersion")},
		{"add a field that warns", false, swap("clusters/b/cluster.yaml", "networking:", `channel: "stable", networking:`)},
		{"use kOps' version", false, swap("clusters/b/cluster.yaml", "keelson/v1", "kops.k8s.io/v1alpha2")},
		{"relabel", false, swap("clusters/a/cluster.yaml", `env: "dev"`, `env: "prod"`)},
		{"overlap", false, swap("clusters/pair/all.yaml", `"10.3.0.0/16"`, `"10.3.0.0/16", additionalNetworkCIDRs: ["10.1.0.0/16"]`)},
		{"add a cluster", false, write("clusters/g/g.yaml", clusterText("g", 7, "")+"\n---\n"+groupText("control", "Master", ""))},
		{"add a group", false, write("clusters/b/more.yaml", groupText("more", "Node", ""))},
		{"add a group far away", false, write("clusters/far/more.yaml", groupText("far", "Node", "c"))},
		{"add an empty file", false, write("clusters/a/empty.yaml", "")},
		{"remove a group", false, remove("clusters/a/nodes.yaml")},
		{"remove two clusters", false, remove("clusters/pair/all.yaml")},
		{"rename a file", false, move("clusters/a/control.yaml", "clusters/a/z.yaml")},
		{"move a group", false, move("clusters/a/nodes.yaml", "clusters/b/nodes.yaml")},
		{"give a group away", false, swap("clusters/far/spare.yaml", `cluster": "a"`, `cluster": "e"`)},
		{"edit the base above", false, swap("clusters/base.cue", "m5.large", "m6i.large")},
		{"edit an import", false, swap("lib/lib.cue", "m5.large", "m6i.large")},
		{"add to an import", false, write("lib/more.cue", "package lib\ncontrol: spec: rootVolumeSize: 99\n")},
		{"add to a package", false, write("clusters/e/more.cue", "package fleet\nmore: "+groupText("more", "Node", ""))},
		{"edit a link's target", false, swap("kept/linked.yaml", "maxSize: 1", "maxSize: 2")},
		{"turn a link", false, write("clusters/f/linked.yaml", "-> ../a/nodes.yaml")},
		{"edit a shared manifest", false, write("manifests/shared/x.yaml", configMap("shared", "wild"))},
		{"move a manifest's field", false, swap("manifests/shared/x.yaml", "data:\n", "data:\n\n")},
		{"add a manifest", false, write("manifests/shared/y.yaml", configMap("added", "calm"))},
		{"edit an own manifest", false, write("clusters/b/own/x.yaml", configMap("own", "wild"))},
		{"edit a channel's manifest", false, write("channels/v1.yaml", configMap("listed", "wild"))},
		{"edit a plugin's manifest", false, write("addons/note/plain.yaml", configMap("plain", "wild"))},
		{"edit a chart", false, write("addons/note/chart/values.yaml", "a: 1\n")},
		{"edit a plugin", false, swap("addons/note/note.cue", `"dev"`, `"prod"`)},
		{"add an idle folder", false, write("addons/idle/x.yaml", configMap("idle", "calm"))},
		{"add a waiver", false, write("policies/w.cue", "package policy\n"+sizeWaiver)},
		{"edit a rule", false, swap("policies/p.cue", `mode: "calm"`, `mode: "wild"`)},
		{"change the owner", false, write("keelson.yaml", "owner: two\n")},
		{"add a README", false, write("README.md", "hello")},

		{"break a cluster's syntax", true, swap("clusters/a/cluster.yaml", "}}", "")},
		{"break a group's syntax", true, swap("clusters/far/spare.yaml", "}}", "")},
		{"break a field", true, swap("clusters/pair/all.yaml", "maxSize", "maxSise")},
		{"break a structure", true, remove("clusters/b/control.yaml")},
		{"break the base", true, swap("clusters/base.cue", "control:", "control: 1 &")},
		{"remove a cluster's own file", true, remove("clusters/a/cluster.yaml")},
		{"remove the module", true, remove("cue.mod/module.cue")},
		{"define a name twice", true, write("clusters/twin/twin.yaml", clusterText("c", 9, ""))},
		{"add a second cluster to a folder", true, write("clusters/a/second.yaml", clusterText("h", 10, ""))},
		{"mislabel a group", true, swap("clusters/far/spare.yaml", `cluster": "a"`, `cluster": "aa"`)},
		{"add a stray group", true, write("clusters/nowhere/x.yaml", groupText("stray", "Node", ""))},
		{"add a foreign object", true, write("clusters/far/x.yaml", configMap("c", "calm"))},
		{"add one of kOps' other kinds", true, write("clusters/a/keys.yaml", "apiVersion: kops.k8s.io/v1alpha2\nkind: Keyset\n")},
		{"stop naming own manifests", true, swap("clusters/b/cluster.yaml", `"clusters/b/own", `, "")},
		{"put a definition among manifests", true, write("clusters/b/own/group.yaml", groupText("hidden", "Node", "a"))},
		{"leave a link dangling", true, remove("kept/linked.yaml")},
		{"link a folder", true, write("clusters/alias", "-> a")},
		{"break a manifest", true, write("manifests/shared/x.yaml", "a: [\n")},
		{"break the lock", true, write("addons.lock", "a: [\n")},
		{"break the policy", true, write("policies/q.cue", "package policy\nrules: {")},
		{"break the settings", true, write("keelson.yaml", "onwer: one\n")},
		{"misname the settings", true, write("keelson.yml", "owner: one\n")},
	}
}

// history gives versions of a repository, each of which makes or undoes some edits.
type history struct {
	random *rand.Rand
	all    []edit
	// due are those that have not had their turn in this round.
	due, made []int
}

func newHistory(seed uint64) *history {
	return &history{random: rand.New(rand.NewPCG(seed, 0)), all: edits()}
}

// next makes so many more edits, and names all that are in force.
func (h *history) next(count int) (fstest.MapFS, string) {
	h.made = slices.DeleteFunc(h.made, func(i int) bool {
		if h.all[i].breaks {
			return h.random.IntN(4) > 0
		}
		return h.random.IntN(6) == 0
	})
	for range count {
		if len(h.due) == 0 {
			h.due = h.random.Perm(len(h.all))
		}
		h.made, h.due = append(h.made, h.due[0]), h.due[1:]
	}
	d := startingDraft()
	var names []string
	for _, i := range h.made {
		h.all[i].apply(d)
		names = append(names, h.all[i].name)
	}
	return d.files(), strings.Join(names, "; ")
}
