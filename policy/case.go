package policy

import (
	"time"

	"keelson/schema"
)

// Case is a cluster that is about to be planned or applied.
type Case struct {
	Cluster *schema.Cluster
	Now     time.Time
	// History reads the state store, so it is called only if it is needed.
	History func() (History, error)
}

// History is what a cluster has been.
type History struct {
	// Admitted reads the definition that an apply last began with, whose violations
	// are the standing ones. If there is none, it is nil or it returns nil.
	Admitted func() (*schema.Cluster, error)
	// Steps are the definitions from which the new one is a transition.
	Steps []*schema.Cluster
}
