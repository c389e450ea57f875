package aws

import (
	"context"

	"keelson/clouds"
)

// batchable is the spec of a kind of which one call can create several.
type batchable[S any] interface {
	batch() string
	createAll(ctx context.Context, c call, all []S) ([]clouds.Created, error)
}

func (d *driver[S]) Batch() string {
	if spec, ok := any(d.spec).(batchable[S]); ok {
		return d.kind.name + "/" + spec.batch()
	}
	return ""
}

func (d *driver[S]) CreateAll(ctx context.Context, c clouds.Call, drivers []clouds.Driver) ([]clouds.Created, error) {
	specs := make([]S, len(drivers))
	for i, other := range drivers {
		specs[i] = other.(*driver[S]).spec
	}
	return any(d.spec).(batchable[S]).createAll(ctx, d.call(c), specs)
}
