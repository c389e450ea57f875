package history

// Bounded cuts a standing to the size at which it is stored.
func (s Standing) Bounded() Standing { return Fleet{Clusters: []Standing{s}}.bounded().Clusters[0] }
