package cuereads_test

import (
	"encoding/json"
	"testing"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"

	"keelson/internal/cuereads"
)

const whole = `{"groups":[{"name":"a","size":1},{"name":"b","size":2}],"name":"n","spec":{"a":1,"b":{"c":2,"d":3}}}`

func parse(t *testing.T, text string) *cuereads.Package {
	t.Helper()
	file, err := parser.ParseFile("x.cue", text)
	if err != nil {
		t.Fatal(err)
	}
	return cuereads.New([]*ast.File{file})
}

func kept(t *testing.T, reads *cuereads.Reads) string {
	t.Helper()
	var data any
	if err := json.Unmarshal([]byte(whole), &data); err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(reads.Of(data))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWhatAPackageReads(t *testing.T) {
	for text, want := range map[string]string{
		`cluster: {...}, x: 1`: `{}`,
		`x: cluster.spec.b.c`:  `{"spec":{"b":{"c":2}}}`,
		`x: "\(cluster["name"])", y: *cluster.spec.absent | 1`:          `{"name":"n","spec":{}}`,
		`x: len(cluster.spec.b)`:                                        `{"spec":{"b":{"c":2,"d":3}}}`,
		`x: later.c, let later = s.b, let s = cluster.spec`:             `{"spec":{"b":{"c":2}}}`,
		`x: [for g in cluster.groups let h = g if h.size > 1 {true}]`:   `{"groups":[{"size":1},{"size":2}]}`,
		`x: [for g in cluster.groups {g}][0].name`:                      `{"groups":[{"name":"a","size":1},{"name":"b","size":2}]}`,
		`x: [for key, _ in cluster.spec {key}]`:                         `{"spec":{"a":1,"b":{}}}`,
		`x: cluster.spec[cluster.name].c`:                               `{"name":"n","spec":{"a":1,"b":{"c":2}}}`,
		`x: cluster.groups[0].name`:                                     `{"groups":[{"name":"a"},{"name":"b"}]}`,
		`x: {(cluster.name): 1, [=~cluster.spec.a]: 2}`:                 `{"name":"n","spec":{"a":1}}`,
		`if true {cluster: spec: a: >0}`:                                `{"spec":{"a":1}}`,
		`cluster: {spec: _, name: spec.b.c}`:                            `{"name":"n","spec":{"a":1,"b":{"c":2,"d":3}}}`,
		`cluster: spec: [string]: int`:                                  `{"spec":{"a":1,"b":{"c":2,"d":3}}}`,
		`_t: spec: a: 1, cluster: _t`:                                   `{"spec":{"a":1}}`,
		`_c: cluster, x: _c.name`:                                       whole,
		`#T: name: string, cluster: #T`:                                 whole,
		`cluster: close({name: _})`:                                     whole,
		`X=cluster: _, x: X.name`:                                       whole,
		`cluster: X={x: X.name}`:                                        whole,
		`("clu" + "ster"): name: "x"`:                                   whole,
		`[string]: name: "x"`:                                           whole,
		`_t: cluster: name: "x", _t`:                                    whole,
		`x: self.cluster`:                                               whole,
		`_a: {spec: _a, name: _a}, cluster: _b, _b: _b & {spec: _a.no}`: whole,
	} {
		if got := kept(t, parse(t, text).Input("cluster")); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestWhatAMemberReads(t *testing.T) {
	const rule = `rules: r: {cluster: _, x: cluster.name}` + "\n"
	for text, want := range map[string]string{
		rule + `rules: other: {cluster: _, x: cluster.spec}`:          `{"name":"n"}`,
		rule + `rules: [ID=string]: cluster: spec: a: 1`:              `{"name":"n","spec":{"a":1}}`,
		rule + `_t: {cluster: _, y: cluster.spec.a}, rules: r: _t`:    `{"name":"n","spec":{"a":1}}`,
		rule + `rules: r: lib.template`:                               whole,
		rule + `rules: r: {cluster: name: "a"} | {cluster: spec: {}}`: whole,
		rule + `rules: {for id in ["r"] {(id): cluster: spec: a: 1}}`: whole,
		rule + `if true {rules: r: cluster: spec: a: 1}`:              whole,
		rule + `_t: {}, rules: {_t: {cluster: spec: {}}, r: _t}`:      whole,
		`rules: r: X={cluster: _, x: X.cluster.name}`:                 whole,
		`rules: other: {}`: whole,
	} {
		if got := kept(t, parse(t, text).Member("rules", "r", "cluster")["cluster"]); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}
