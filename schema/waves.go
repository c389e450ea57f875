package schema

import "keelson/schema/internal/tree"

// Wave is a set of clusters that take a commit before those of the next wave do.
type Wave struct {
	Name string `json:"name"`
	// Clusters are names in which * stands for any text. A cluster must match one, if there are any, and have all the Labels.
	Clusters []string          `json:"clusters,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	// AtOnce is how many of a commit's clusters change at a time, and Tolerate how many may fail.
	AtOnce   int `json:"atOnce"`
	Tolerate int `json:"tolerate"`
	// Soak and HealthTimeout are Go durations. Soak may be empty.
	Soak          string `json:"soak,omitempty"`
	HealthTimeout string `json:"healthTimeout"`
}

func (d *document) checkWaves(waves []Wave) {
	named := map[string]bool{}
	for i, wave := range waves {
		path := tree.Index("waves", i)
		if !d.sound(path) {
			continue
		}
		if named[wave.Name] {
			d.refuse(path+".name", "duplicate-name", "there is already a wave named "+wave.Name, "rename one of the two")
		}
		named[wave.Name] = true
		if len(wave.Clusters)+len(wave.Labels) == 0 && i < len(waves)-1 {
			d.refuse(path, "settings", "wave "+wave.Name+" selects no cluster",
				"give it clusters or labels; only the last wave, which takes every cluster that is left, needs neither")
		}
		d.refuseRepeats(path+".clusters", wave.Clusters)
	}
}
