package replicas

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// callTime bounds a call that no elector makes.
const callTime = 3 * time.Second

// release deletes a Lease that is this replica's, which the others' watches show at once.
func (r *Replica) release(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	// A renewal that was cancelled may still arrive.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := r.leases().Get(ctx, name, metav1.GetOptions{})
		if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity != r.identity {
			return err
		}
		return r.remove(ctx, name, lease.ResourceVersion)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		r.options.Log.Warn().Err(err).Str("lease", name).Msg("freeing a Lease failed; it will run out by itself")
	}
}

// remove fails if the Lease has been renewed since that version.
func (r *Replica) remove(ctx context.Context, name, version string) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	return r.leases().Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}})
}

func (r *Replica) removeLapsed(ctx context.Context, chosen func(sighting) bool) {
	for i, lapsed := range r.view.where(func(s sighting) bool { return !s.live() && chosen(s) }) {
		if i > 0 && r.moves.Wait(ctx) != nil {
			return
		}
		err := r.remove(ctx, lapsed.name, lapsed.version)
		if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			r.options.Log.Warn().Err(err).Str("lease", lapsed.name).Msg("removing a Lease that has run out failed")
			return
		}
	}
}

// keepTidy removes what dead replicas have left: their own Leases, and those of accounts that are gone.
func (r *Replica) keepTidy(ctx context.Context) {
	ticker := time.NewTicker(r.options.LeaseDuration / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			r.removeLapsed(ctx, func(s sighting) bool { return s.role == memberRole || s.role == shareRole })
		}
	}
}
