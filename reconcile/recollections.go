package reconcile

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"keelson/clouds"
	"keelson/internal/state"
)

const (
	// recollectionLife bounds the age of what a quick plan rests on, and frees that of a cluster which is no longer planned.
	recollectionLife = 2 * time.Hour
	// recollectionBytes is for all clusters together. Those beyond it are read in full each time.
	recollectionBytes = 128 << 20
)

// recollection is what a quick plan takes from the last full one of a cluster, which found nothing to do.
type recollection struct {
	stored *state.View
	cloud  clouds.Memory
	said   [sha256.Size]byte
	at     time.Time
	size   int
}

// recollections holds one for each cluster at most.
type recollections struct {
	guard     sync.Mutex
	byCluster map[string]recollection
	size      int
}

func (r *recollections) of(cluster string) (recollection, bool) {
	r.guard.Lock()
	defer r.guard.Unlock()
	known, ok := r.byCluster[cluster]
	return known, ok
}

func (r *recollections) keep(cluster string, next recollection) {
	if next.size = next.stored.Size(); next.cloud != nil {
		next.size += next.cloud.Size()
	}
	r.guard.Lock()
	defer r.guard.Unlock()
	r.remove(cluster)
	if r.size+next.size > recollectionBytes {
		return
	}
	if r.byCluster == nil {
		r.byCluster = map[string]recollection{}
	}
	r.byCluster[cluster], r.size = next, r.size+next.size
}

func (r *recollections) remove(cluster string) {
	r.size -= r.byCluster[cluster].size
	delete(r.byCluster, cluster)
}

func (r *recollections) drop(cluster string) {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.remove(cluster)
}

func (r *recollections) dropIf(outdated func(cluster string, known recollection) bool) {
	r.guard.Lock()
	defer r.guard.Unlock()
	maps.DeleteFunc(r.byCluster, func(cluster string, known recollection) bool {
		if !outdated(cluster, known) {
			return false
		}
		r.size -= known.size
		return true
	})
}

// atRest reports whether the plan is whole, and has nothing to do.
func (p *Plan) atRest() bool { return p.Err == nil && len(p.Changes) == 0 }

// said is a digest of all that a plan at rest could report.
func (p *Plan) said() [sha256.Size]byte {
	text, _ := json.Marshal([]any{p.Drifted, p.Findings, p.Notes, p.Backups.Problems, p.Kept}) // A plan is printed as JSON.
	return sha256.Sum256(text)
}
