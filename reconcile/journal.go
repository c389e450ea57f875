package reconcile

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"keelson/clouds"
	"keelson/internal/state"
)

// gatherTime lets steps that were set off by one event reach the journal before the first of them writes it.
const gatherTime = 2 * time.Millisecond

// journal is a cluster's record during an apply. Steps that save at the same
// time share one write.
type journal struct {
	object state.Object[state.Record]

	editing sync.Mutex
	record  state.Record
	edits   int

	saving  sync.Mutex
	version state.Version
	saved   json.RawMessage
	// savedEdits is how many of the edits are known to be stored.
	savedEdits int
}

func openJournal(object state.Object[state.Record], plan *Plan) *journal {
	saved, _ := json.Marshal(plan.record) // It was decoded from JSON.
	record := plan.openRecord()
	maps.Copy(record.Resources, plan.delta.proofs(plan.record.Resources))
	return &journal{object: object, record: record, edits: 1, version: plan.version, saved: saved}
}

func (j *journal) edit(change func(*state.Record)) {
	j.editing.Lock()
	defer j.editing.Unlock()
	change(&j.record)
	j.edits++
}

func (j *journal) get(key clouds.Key) state.Resource {
	j.editing.Lock()
	defer j.editing.Unlock()
	return j.record.Resources[key.String()]
}

// set forgets a resource of which nothing is known.
func (j *journal) set(key clouds.Key, resource state.Resource) {
	j.edit(func(record *state.Record) {
		record.Resources[key.String()] = resource
		if resource.ID == "" && resource.Token == "" && len(resource.Outputs) == 0 {
			delete(record.Resources, key.String())
		}
	})
}

func (j *journal) snapshot() state.Record {
	j.editing.Lock()
	defer j.editing.Unlock()
	snapshot := j.record
	snapshot.Resources = maps.Clone(snapshot.Resources)
	return snapshot
}

func (j *journal) editsSoFar() int {
	j.editing.Lock()
	defer j.editing.Unlock()
	return j.edits
}

// unsaved is only for use while no step runs.
func (j *journal) unsaved() bool { return !sameJSON(j.snapshot(), j.saved) }

// save returns once every edit made before the call is stored.
func (j *journal) save(ctx context.Context) error { return j.saveUpTo(ctx, j.editsSoFar()) }

// saveWithOthers is save, for a step that others may be about to follow.
func (j *journal) saveWithOthers(ctx context.Context) error {
	edits := j.editsSoFar()
	time.Sleep(gatherTime)
	return j.saveUpTo(ctx, edits)
}

func (j *journal) saveUpTo(ctx context.Context, edits int) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	if j.savedEdits >= edits {
		return nil
	}
	// Counted first, so that the snapshot has at least these.
	edits = j.editsSoFar()
	record := j.snapshot()
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if !bytes.Equal(text, j.saved) {
		// A write that is cut short leaves us without its version, so it runs to its end.
		ctx, cancel := lastWords(ctx)
		defer cancel()
		version, err := j.object.Write(ctx, record, j.version)
		if err != nil {
			return err
		}
		j.version, j.saved = version, text
	}
	j.savedEdits = edits
	return nil
}
