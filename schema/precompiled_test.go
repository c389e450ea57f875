package schema

import (
	"io/fs"
	"sync"
)

var precompiled struct {
	sync.Mutex
	schemas *schemas
	loads   int
}

// LoadPrecompiled is Load without the cost of compiling the schemas each time,
// which is most of a small test's.
func LoadPrecompiled(fsys fs.FS, options ...Option) (*Repository, error) {
	precompiled.Lock()
	defer precompiled.Unlock()
	// The schemas remember the values that they have seen, so a fuzzer needs new ones now and then.
	if precompiled.loads%1000 == 0 {
		compiled, err := newSchemas()
		if err != nil {
			return nil, err
		}
		precompiled.schemas = compiled
	}
	precompiled.loads++
	return precompiled.schemas.load(fsys, options)
}
