// Package lanes shares work among goroutines that each need something costly of their own, such as compiled CUE.
package lanes

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each has every item worked on once. It opens one lane for every so many items, and at most
// most. open is given the lane's number, from zero, and returns what works on an item there.
func Each[T any](items []T, every, most int, open func(lane int) (func(T) error, error)) error {
	var group errgroup.Group
	var taken atomic.Int64
	for lane := range min((len(items)+every-1)/every, max(most, 1)) {
		group.Go(func() error {
			work, err := open(lane)
			for err == nil {
				next := int(taken.Add(1)) - 1
				if next >= len(items) {
					break
				}
				err = work(items[next])
			}
			return err
		})
	}
	return group.Wait()
}
