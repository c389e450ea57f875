package evaluate_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"keelson/internal/evaluate"
	"keelson/schema"
)

var seriesSeeds = flag.Uint64("series-seeds", 0, "compare a series with full evaluations for so many seeds, one edit at a time")

func wantSameJSON(t *testing.T, after string, got, want any) {
	t.Helper()
	lines := func(value any) []string {
		text, err := json.MarshalIndent(value, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(string(text), "\n")
	}
	have, need := lines(got), lines(want)
	for i := range min(len(have), len(need)) {
		if have[i] != need[i] {
			around := func(all []string) string { return strings.Join(all[max(i-8, 0):min(i+8, len(all))], "\n") }
			t.Fatalf("after %s\ngot\n%s\nwant\n%s", after, around(have), around(need))
		}
	}
}

func next(t testing.TB, series *evaluate.Series, d draft) *evaluate.Evaluation {
	t.Helper()
	e, err := series.Evaluate(t.Context(), d.files())
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestASeriesGivesWhatAFullEvaluationDoes(t *testing.T) {
	editsAtOnce := 3
	if *seriesSeeds > 0 {
		editsAtOnce = 1
	}
	for seed := range max(*seriesSeeds, 1) {
		var series evaluate.Series
		next(t, &series, startingDraft())
		h, recalled := newHistory(seed), 0
		for range len(h.all)/editsAtOnce + 1 {
			files, made := h.next(editsAtOnce)
			got, err := series.Evaluate(t.Context(), files)
			if err != nil {
				t.Fatal(err)
			}
			wantSameJSON(t, fmt.Sprint("seed ", seed, ": ", made), got.Everything(), evaluated(t, files).Everything())
			recalled += got.Recalled()
		}
		if recalled == 0 {
			t.Errorf("seed %d: everything was evaluated each time", seed)
		}
	}
}

// Which file is whose is the subtle part, and needs no child, so it gets many more versions.
func TestALoadWithAMemoGivesWhatOneWithoutDoes(t *testing.T) {
	var schemas schema.Compiled
	for seed := range max(*seriesSeeds, 3) {
		h, memo, kept, passedOver := newHistory(seed), new(schema.Memo), map[string]*schema.Cluster{}, 0
		for range len(h.all) {
			files, made := h.next(1)
			got, err := schemas.Load(files, schema.Since(memo, func(name string) bool { return kept[name] != nil }))
			want, wantErr := schemas.Load(files)
			if err != nil || wantErr != nil {
				t.Fatal(err, wantErr)
			}
			for i, cluster := range got.Clusters {
				if memo.PassedOver(cluster.Name) {
					got.Clusters[i], passedOver = kept[cluster.Name], passedOver+1
				}
				kept[cluster.Name] = got.Clusters[i]
			}
			wantSameJSON(t, fmt.Sprint("seed ", seed, ": ", made), []any{got, got.Drafts}, []any{want, want.Drafts})
			memo = throughGob(t, memo)
		}
		if passedOver < len(h.all) {
			t.Errorf("seed %d: only %d clusters were passed over", seed, passedOver)
		}
	}
}

func throughGob(t *testing.T, memo *schema.Memo) (decoded *schema.Memo) {
	t.Helper()
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(memo); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&encoded).Decode(&decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestOnlyWhatAChangeCanAffectIsEvaluatedAgain(t *testing.T) {
	var series evaluate.Series
	d := startingDraft()
	before := next(t, &series, d)
	if repository := before.ForApply(today); len(repository.Clusters) != 6 || !repository.Complete {
		t.Fatalf("got %v", repository.Findings)
	}
	for _, c := range []struct {
		edit string
		// evaluated counts clusters. Those in changed are new pointers, and those in rejudged have a new policy digest.
		evaluated         int
		changed, rejudged string
	}{
		{"add a group", 1, "b", ""},
		{"resize a group", 1, "a", "a"},
		{"give a group away", 2, "ae", ""},
		{"edit an import", 1, "f", ""},
		{"edit a channel's manifest", 1, "d", ""},
		{"add a manifest", 2, "ab", ""},
		{"overlap", 2, "c", "ac"},
		{"add a waiver", 6, "", "abcdef"},
	} {
		all := edits()
		all[slices.IndexFunc(all, func(e edit) bool { return e.name == c.edit })].apply(d)
		after := next(t, &series, d)
		var changed, rejudged string
		for i, cluster := range after.ForApply(today).Clusters {
			if cluster != before.ForApply(today).Clusters[i] {
				changed += cluster.Name
			}
			if after.PolicyDigest(cluster.Name) != before.PolicyDigest(cluster.Name) {
				rejudged += cluster.Name
			}
		}
		if evaluated := 6 - after.Recalled(); evaluated != c.evaluated || changed != c.changed || rejudged != c.rejudged {
			t.Errorf("%s: evaluated %d, changed %q, rejudged %q", c.edit, evaluated, changed, rejudged)
		}
		before = after
	}
}

func TestFilesThatAreNoLongerNeededCountAgainstNoLimit(t *testing.T) {
	var series evaluate.Series
	d, padding := startingDraft(), strings.Repeat("# padding\n", 70_000)
	d["channels/v1.yaml"] += padding
	for range 2 {
		if _, err := series.Evaluate(t.Context(), d.files(), evaluate.WithLimits(evaluate.Limits{Input: 1 << 20})); err != nil {
			t.Fatal(err)
		}
		delete(d, "clusters/pair/all.yaml")
		d["manifests/shared/x.yaml"] += padding
	}
}
