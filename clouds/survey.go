package clouds

import (
	"context"

	"keelson/schema"
)

// Surveyor is a [Provider] that shares reads between clusters, and between one plan and the next.
type Surveyor interface {
	// Surveys puts each cluster in one survey, with the others of its [Location]. It makes no call.
	// What the surveys share is read under ctx. Quick ones prefer few calls to an early answer.
	Surveys(ctx context.Context, owner string, clusters []*schema.Cluster, quick bool) []Survey
}

// Survey is one look at some clusters of one location. It is safe for concurrent use.
type Survey interface {
	// Clusters names them.
	Clusters() []string
	// List returns once all that the cloud offers in bulk has been read. A failure shows in each visit.
	List(ctx context.Context, location Location)
	// Visit starts one cluster's reads. What the cloud offers only one by one is taken from recalled, if that has it.
	Visit(location Location, cluster string, recalled Memory) Visit
	// Leave frees what is kept for a cluster, which is not visited again.
	Leave(cluster string)
}

// Visit is a location whose Observe, Inspect, ListBackups and ReadLive serve
// one cluster from a survey. It is for one plan, and sees no later change.
type Visit interface {
	Location
	// Memory is what the visit has read one by one, or recalled.
	Memory() Memory
}

// Memory is for the provider that made it to read. It never changes.
type Memory interface {
	// Size is about the bytes that it takes.
	Size() int
}
