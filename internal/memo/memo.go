// Package memo remembers results, within a bound.
package memo

import (
	"crypto/sha256"
	"encoding/json"
	"sync"
)

// Key is a digest of all that a result depends on.
type Key [sha256.Size]byte

// KeyOf takes values that JSON can encode.
func KeyOf(parts ...any) Key {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(parts); err != nil {
		// Two results must never share a key.
		panic(err)
	}
	return Key(hash.Sum(nil))
}

// Table keeps the results that were used most lately. It is safe for concurrent use.
type Table[K comparable, V any] struct {
	mutex sync.Mutex
	// When young is full it takes the place of old, so what is in use moves along and the rest goes.
	young, old   map[K]entry[V]
	weight, most int
}

type entry[V any] struct {
	value  V
	weight int
}

// New gives a table that keeps at least so much weight, and at most about twice that.
func New[K comparable, V any](most int) *Table[K, V] {
	return &Table[K, V]{most: most, young: map[K]entry[V]{}}
}

// Get reports whether the key is known.
func (t *Table[K, V]) Get(key K) (V, bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	found, ok := t.young[key]
	if !ok {
		if found, ok = t.old[key]; ok {
			t.add(key, found)
		}
	}
	return found.value, ok
}

// Put remembers a value. Its weight is in the unit of the table's bound, and one above that is not kept.
func (t *Table[K, V]) Put(key K, value V, weight int) {
	if weight > t.most {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.add(key, entry[V]{value, weight})
}

func (t *Table[K, V]) add(key K, e entry[V]) {
	if t.weight += e.weight; t.weight > t.most {
		t.young, t.old, t.weight = map[K]entry[V]{}, t.young, e.weight
	}
	t.young[key] = e
}
