// Package waves decides when each of a commit's clusters may change: in the order of
// the waves, so many at a time, and not at all if the commit destroys too much.
//
// A [Ledger] holds all that has been decided. Its methods are pure, and whoever runs a
// cluster tells it how that goes with a [Trial].
package waves

import (
	"slices"
	"time"

	"keelson/internal/drift"
	"keelson/schema"
)

// Rules are the settings file's. With no waves, clusters change together and only the limit holds.
type Rules struct {
	Waves        []Wave `json:"waves,omitempty"`
	DestroyLimit int    `json:"destroyLimit"`
}

// Wave is a [schema.Wave] without its selectors.
type Wave struct {
	Name          string        `json:"name"`
	AtOnce        int           `json:"atOnce"`
	Tolerate      int           `json:"tolerate,omitempty"`
	Soak          time.Duration `json:"soak,omitempty"`
	HealthTimeout time.Duration `json:"healthTimeout"`
}

// RulesOf takes valid settings.
func RulesOf(settings schema.Settings) Rules {
	rules := Rules{DestroyLimit: settings.DestroyLimit}
	for _, wave := range settings.Waves {
		soak, _ := time.ParseDuration(wave.Soak) // Left out, it is zero.
		timeout, _ := time.ParseDuration(wave.HealthTimeout)
		rules.Waves = append(rules.Waves, Wave{Name: wave.Name, AtOnce: wave.AtOnce, Tolerate: wave.Tolerate, Soak: soak, HealthTimeout: timeout})
	}
	return rules
}

// Of names the first wave that selects a cluster, or else the last, where a forgotten label does the least harm.
func Of(settings schema.Settings, cluster *schema.Cluster) (name string) {
	for _, wave := range settings.Waves {
		if name = wave.Name; selects(wave, cluster) {
			break
		}
	}
	return name
}

func selects(wave schema.Wave, cluster *schema.Cluster) bool {
	for key, wanted := range wave.Labels {
		if value, has := cluster.Labels[key]; !has || value != wanted {
			return false
		}
	}
	return len(wave.Clusters) == 0 || slices.ContainsFunc(wave.Clusters, func(pattern string) bool { return drift.Matches(pattern, cluster.Name) })
}

// Empty names the waves that have none of a whole repository's clusters, and so protect no later one.
func Empty(repository *schema.Repository) (names []string) {
	if !repository.Complete || len(repository.Invalid) > 0 {
		return nil
	}
	used := map[string]bool{}
	for _, cluster := range repository.Clusters {
		used[Of(repository.Settings, cluster)] = true
	}
	for _, wave := range repository.Settings.Waves {
		if !used[wave.Name] {
			names = append(names, wave.Name)
		}
	}
	return names
}

func (r Rules) ordered() bool { return len(r.Waves) > 0 }

// place takes a wave that has gone for the last.
func (r Rules) place(wave string) int {
	if i := slices.IndexFunc(r.Waves, func(w Wave) bool { return w.Name == wave }); i >= 0 {
		return i
	}
	return max(len(r.Waves)-1, 0)
}

func (r Rules) wave(place int) Wave {
	if place >= len(r.Waves) {
		return Wave{}
	}
	return r.Waves[place]
}
