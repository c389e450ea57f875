package clouds

import "context"

// Batcher is a [Driver] whose resource one write can create along with others. Each stays a
// resource of its own. If the write fails, the engine creates them one by one, so
// Create must succeed for one that the failed write made after all.
type Batcher interface {
	// Batch is equal among the resources that can share a write, and empty for one that can't.
	Batch() string
	// CreateAll creates the resources of all the drivers, which include this one, and answers in their order.
	CreateAll(ctx context.Context, call Call, drivers []Driver) ([]Created, error)
}
