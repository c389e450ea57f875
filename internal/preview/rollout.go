package preview

import (
	"fmt"
	"reflect"
	"strings"

	"keelson/internal/phrase"
	"keelson/internal/waves"
	"keelson/schema"
)

// rollout is how the change would go through the fleet.
type rollout struct {
	settings schema.Settings
	// changing counts the clusters with changes, by wave.
	changing map[string]int
	// reordered and relimited are true if the change itself edits the waves, or the limit.
	reordered, relimited bool
}

func (s *study) rollout() rollout {
	now, before := s.head.repository.Settings, s.base.repository.Settings
	r := rollout{settings: now, changing: map[string]int{}}
	// Settings that can't be read have no owner.
	if now.Owner != "" && before.Owner != "" {
		r.reordered, r.relimited = !reflect.DeepEqual(now.Waves, before.Waves), now.DestroyLimit != before.DestroyLimit
	}
	for _, c := range s.clusters {
		if defined := s.head.defined[c.name]; defined != nil && len(c.own) > 0 && !c.observeOnly {
			r.changing[waves.Of(now, defined)]++
		}
	}
	return r
}

func (r *Result) rolloutSection() *section {
	s, settings := heading("Rollout", "line"), r.rollout.settings
	if destroys := r.tally().destructive; r.pull && destroys > settings.DestroyLimit {
		s.add(fmt.Sprintf("- **It will be held after the merge**: its %s are more than the fleet's `destroyLimit` of %d. `keelson promote` lets it go on.\n",
			phrase.Count(destroys, "destructive change"), settings.DestroyLimit))
	}
	if r.rollout.reordered {
		s.add("- **It changes the waves**, for itself and for the commits that are on their way.\n")
	}
	if r.rollout.relimited {
		s.add(fmt.Sprintf("- **It sets `destroyLimit` to %d**, for itself and for the commits that are on their way.\n", settings.DestroyLimit))
	}
	var order []string
	total := 0
	for _, wave := range settings.Waves {
		if count := r.rollout.changing[wave.Name]; count > 0 {
			order, total = append(order, fmt.Sprintf("`%s` (%s)", wave.Name, phrase.Count(count, "cluster"))), total+count
		}
	}
	if total > 1 {
		s.add("- It goes through the waves " + strings.Join(order, ", then ") + ".\n")
	}
	return s
}
