package waves

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"keelson/internal/history"
	"keelson/schema"
)

func TestAClusterIsInTheFirstWaveThatSelectsItOrElseTheLast(t *testing.T) {
	settings := schema.Settings{Waves: []schema.Wave{
		{Name: "canary", Clusters: []string{"a.*", "b.*"}, Labels: map[string]string{"env": "dev"}},
		{Name: "dev", Labels: map[string]string{"env": "dev"}},
		{Name: "staging", Clusters: []string{"*.staging"}},
		{Name: "prod", Labels: map[string]string{"env": "prod"}},
	}}
	repository := &schema.Repository{Settings: settings, Complete: true}
	for _, test := range [][3]string{{"b.x", "dev", "canary"}, {"c.staging", "dev", "dev"}, {"a.x", "", "prod"}} {
		cluster := &schema.Cluster{Name: test[0], Labels: map[string]string{"env": test[1]}}
		if repository.Clusters = append(repository.Clusters, cluster); Of(settings, cluster) != test[2] {
			t.Errorf("%q is in wave %s", test, Of(settings, cluster))
		}
	}
	if empty := Empty(repository); !slices.Equal(empty, []string{"staging"}) {
		t.Errorf("the empty waves are %q", empty)
	}
}

// fleet takes overlapping commits, and lets clusters move in any order.
type fleet struct {
	Ledger
	rules   Rules
	entries map[string]Entry
	facts   map[string]Fact
	// owed has, for each cluster, the commits that have changed it and that it has not finished.
	owed map[string][]int
}

func TestOverlappingCommitsKeepTheOrderAndAllEnd(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := &fleet{entries: map[string]Entry{}, facts: map[string]Fact{}, owed: map[string][]int{}}
		for i := range 3 {
			f.rules.Waves = append(f.rules.Waves, Wave{Name: fmt.Sprint(i), AtOnce: 1 + random.IntN(2)})
		}
		for i := range 9 {
			f.entries[fmt.Sprint("c", i)] = Entry{Wave: fmt.Sprint(random.IntN(3))}
		}
		names := slices.Sorted(maps.Keys(f.entries))
		for step := 0; step < 60 || len(f.Rollouts) > 0; step++ {
			if step == 2000 {
				t.Fatalf("seed %d: stuck at %+v", seed, f.Summaries())
			}
			if step == 0 || step < 60 && random.IntN(8) == 0 {
				f.commit(step, slices.DeleteFunc(slices.Clone(names), func(string) bool { return step > 0 && random.IntN(2) == 0 }))
			}
			f.Advance(f.facts)
			if err := f.move(names[random.IntN(len(names))]); err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
		if len(f.owed) > 0 {
			t.Fatalf("seed %d: the rollouts have ended without %v", seed, f.owed)
		}
	}
}

func (f *fleet) commit(id int, names []string) {
	for _, name := range names {
		definition := fmt.Sprint("v", id)
		f.entries[name] = Entry{Definition: definition, Wave: f.entries[name].Wave}
		f.facts[name], f.owed[name] = Fact{Definition: definition, Trial: Trial{Counted: true}}, append(f.owed[name], id)
	}
	f.Absorb(history.Commit{Hash: fmt.Sprint(id)}, f.rules, f.entries, true)
}

// move takes a cluster a step further, if the ledger lets it, and fails if it should not have.
func (f *fleet) move(name string) error {
	fact, wave := f.facts[name], f.entries[name].Wave
	if len(f.owed[name]) == 0 || !f.Turns()(name, fact.Definition, false).Lets(fact.Trial) {
		return nil
	}
	for _, commit := range f.owed[name] {
		busy := 1
		for other, commits := range f.owed {
			switch {
			case other == name || !slices.Contains(commits, commit):
			case f.entries[other].Wave < wave:
				return fmt.Errorf("%s may take commit %d before %s has", name, commit, other)
			case f.entries[other].Wave == wave && f.facts[other].Trial.Begun:
				busy++
			}
		}
		if busy > f.rules.wave(f.rules.place(wave)).AtOnce {
			return fmt.Errorf("%d clusters of wave %s change at once", busy, wave)
		}
	}
	if fact.Trial.Applied, fact.Trial.Soaked, fact.Trial.Begun = fact.Trial.Begun, fact.Trial.Begun, true; fact.Trial.Soaked {
		delete(f.owed, name)
	}
	f.facts[name] = fact
	return nil
}

func TestALedgerThatIsReadBackHasNothingNewToWrite(t *testing.T) {
	rules := Rules{Waves: []Wave{{Name: "dev", AtOnce: 1}, {Name: "prod", AtOnce: 1}}}
	entries := map[string]Entry{"a": {Definition: "1", Wave: "dev"}, "b": {Definition: "1", Wave: "prod"}, "c": {Invalid: true}}
	facts := map[string]Fact{"a": {Definition: "1", Trial: Trial{Counted: true, Failure: "no such image"}}}
	var ledger, stored Ledger
	for range 2 {
		ledger.Absorb(history.Commit{Hash: "one"}, rules, entries, true)
		ledger.Advance(facts)
	}
	text, err := json.Marshal(ledger)
	if err != nil || json.Unmarshal(text, &stored) != nil {
		t.Fatal(err)
	}
	next := stored.Clone()
	next.Absorb(history.Commit{Hash: "two"}, rules, entries, true)
	if next.Advance(facts); !reflect.DeepEqual(next, stored) || stored.Summaries()[0].State != history.RolloutStopped {
		t.Errorf("%s became %+v", text, next.Summaries())
	}
}
