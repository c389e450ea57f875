package replicas

import (
	"context"
	"fmt"
	"strings"

	authorization "k8s.io/api/authorization/v1"
	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson/internal/backoff"
)

// awaitAccess finds a missing permission at the start, and not when a failover first needs it.
func (r *Replica) awaitAccess(ctx context.Context) error {
	for attempt := 0; ctx.Err() == nil; attempt++ {
		denied, err := r.deniedVerbs(ctx)
		switch {
		case len(denied) > 0 && err == nil:
			return fmt.Errorf("missing permission to %s leases.coordination.k8s.io in the namespace %s: "+
				"bind a Role with those verbs to this replica's service account, or name another namespace with --lease-namespace",
				strings.Join(denied, ", "), r.options.Namespace)
		case apierrors.IsUnauthorized(err):
			return fmt.Errorf("%s does not accept this replica's credentials: check its service account's token, or --lease-kubeconfig", r.options.Kubernetes.Host)
		case err == nil || apierrors.IsForbidden(err):
			// Where it may not even ask, the calls themselves will tell.
			return nil
		case ctx.Err() == nil:
			r.options.Log.Warn().Err(err).Msg("the API server that has the Leases does not answer; this replica does nothing until it does")
			_ = backoff.Pause(ctx, attempt) // The loop looks at ctx.
		}
	}
	return nil
}

func (r *Replica) deniedVerbs(ctx context.Context) (denied []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*callTime)
	defer cancel()
	for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
		review, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorization.SelfSubjectAccessReview{
			Spec: authorization.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorization.ResourceAttributes{
				Namespace: r.options.Namespace, Group: coordination.GroupName, Resource: "leases", Verb: verb,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	return denied, nil
}
