package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var (
	errNotServed = errors.New("the cluster has no kind")
	errStale     = errors.New("it has changed since the plan was made; plan again")
)

// notYet is a state that is expected to pass, such as a rollout in progress.
type notYet string

func (n notYet) Error() string { return string(n) }

func isNotServed(err error) bool { return errors.Is(err, errNotServed) }

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// isUnreachable is true when a request got no answer at all.
func isUnreachable(err error) bool {
	var transport *url.Error
	return errors.As(err, &transport)
}

// isServersFault is true for the answers that a server gives to everything while it is down.
func isServersFault(err error) bool {
	var answer apierrors.APIStatus
	return errors.As(err, &answer) && (answer.Status().Code >= http.StatusInternalServerError || answer.Status().Code == http.StatusTooManyRequests)
}

func isWebhookDown(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
}

// These can only be told by their wording, as their status codes also cover lasting faults.
var (
	passingFault = regexp.MustCompile(`etcdserver:|conversion webhook for|error looking up service account|is being terminated|status unknown for quota`)
	immutable    = regexp.MustCompile(`immutable|may not change|(may not|cannot) be (changed|updated)|cannot change|updates to .* are forbidden|can not be less than`)
)

// isTransient is true if the same request may succeed a little later.
func isTransient(err error) bool {
	var waiting notYet
	return errors.As(err, &waiting) || isUnreachable(err) || isNotServed(err) || isWebhookDown(err) ||
		apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		passingFault.MatchString(err.Error())
}

// isImmutable is narrow, since an object that is merely invalid must not be replaced.
func isImmutable(err error) bool {
	refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
	return refused && immutable.MatchString(err.Error())
}

// withoutSecrets makes an error about the object safe to show. The server and
// its webhooks quote the values that they refuse, so for a Secret only the
// kind of fault and the fields' paths are kept.
func withoutSecrets(k key, err error) error {
	var answer apierrors.APIStatus
	if !k.is(secretKind) || !errors.As(err, &answer) || apierrors.IsNotFound(err) {
		return err
	}
	if isWebhookDown(err) {
		return errors.New("an admission webhook for Secrets does not answer")
	}
	status := answer.Status()
	text := strings.TrimSpace(fmt.Sprintf("the API server answered %d %s", status.Code, status.Reason))
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field != "" {
				text += ", at " + cause.Field
			}
		}
	}
	return errors.New(text + "; its message is withheld since it may quote the Secret; to see it, run kubectl apply --dry-run=server on the file")
}

// joinErrors keeps the first few, since one cause can fail thousands of objects.
func joinErrors(errs []error) error {
	const most = 20
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) > most {
		errs = append(errs[:most], fmt.Errorf("and %d more", len(errs)-most))
	}
	return errors.Join(errs...)
}
