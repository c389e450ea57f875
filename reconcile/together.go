package reconcile

import (
	"cmp"
	"sync"
)

// together makes calls that don't depend on each other in the time of one. Of several errors it gives the first call's.
func together(calls ...func() error) error {
	errs := make([]error, len(calls))
	var group sync.WaitGroup
	for i, call := range calls {
		group.Go(func() { errs[i] = contain(call) })
	}
	group.Wait()
	return cmp.Or(errs...)
}
