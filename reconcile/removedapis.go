package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson/internal/kube"
	"keelson/internal/upgrade"
	"keelson/schema"
)

const ruleRemovedAPI = "removed-api"

// warnOfRemovedAPIs looks in the add-ons as they will be, and in the live cluster, for what the next minor version no longer serves.
func (e *Engine) warnOfRemovedAPIs(ctx context.Context, plan *Plan, addons []schema.Addon) error {
	minor := upgrade.Minor(plan.upgrade.wanted.Kubernetes)
	if minor == upgrade.Minor(plan.upgrade.floor.Kubernetes) {
		return nil
	}
	removed, err := upgrade.RemovedIn(minor)
	if err != nil {
		return err
	}
	for _, addon := range addons {
		for _, object := range addon.Objects {
			var head metav1.PartialObjectMetadata
			_ = json.Unmarshal([]byte(object.JSON), &head) // The plan of the addons phase reports one that can't be read.
			if i := slices.IndexFunc(removed, func(api upgrade.RemovedAPI) bool { return api.GroupVersionKind == head.GroupVersionKind() }); i >= 0 {
				plan.warnOfRemoval(object.Position, removed[i], fmt.Sprintf("the add-on %s defines %s in it", addon.Name, head.Name))
			}
		}
	}
	if plan.addons == nil {
		plan.Notes = append(plan.Notes, "the Kubernetes API was not read, so what uses removed APIs is not known")
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, diffTimeout)
	defer cancel()
	if err := plan.warnOfLiveUse(ctx, plan.api, removed); err != nil {
		plan.Notes = append(plan.Notes, "what uses removed APIs is not known in full: "+err.Error())
	}
	return nil
}

func (p *Plan) warnOfLiveUse(ctx context.Context, client *kube.Client, removed []upgrade.RemovedAPI) error {
	const requested = "it has been requested since the API server started"
	// These are read first, since the search for objects may itself be such a request.
	requests, err := client.DeprecatedRequests(ctx)
	if err != nil {
		return err
	}
	at := p.definition.Source.Position(versionPath)
	for _, api := range removed {
		usage, err := client.UsageOf(ctx, api.GroupVersionKind)
		if err != nil {
			return fmt.Errorf("looking for objects of %s %s: %w", api.GroupVersion(), api.Kind, err)
		}
		if len(usage.Objects) > 0 {
			p.warnOfRemoval(at, api, "these objects use it: "+firstNames(usage.Objects))
		}
		before := len(requests)
		requests = slices.DeleteFunc(requests, func(r kube.DeprecatedRequest) bool {
			return r.GroupVersionResource == api.GroupVersion().WithResource(api.Resource())
		})
		if len(requests) < before && usage.Sole {
			p.warnOfRemoval(at, api, requested+", perhaps only by an earlier plan")
		} else if len(requests) < before {
			p.warnOfRemoval(at, api, requested)
		}
	}
	// The server may know of a removal that the table lacks.
	for _, request := range requests {
		if upgrade.Minor(request.RemovedIn) == upgrade.Minor(p.upgrade.wanted.Kubernetes) {
			p.warnOfRemoval(at, upgrade.RemovedAPI{GroupVersionKind: request.GroupVersion().WithKind(request.Resource)}, requested)
		}
	}
	return nil
}

func (p *Plan) warnOfRemoval(at schema.Position, api upgrade.RemovedAPI, use string) {
	fix := "stop using it before the upgrade"
	if api.Instead != "" {
		fix = fmt.Sprintf("move its manifests and clients to %s/%s", api.Group, api.Instead)
	}
	message := fmt.Sprintf("Kubernetes 1.%d no longer serves %s %s, and %s", upgrade.Minor(p.upgrade.wanted.Kubernetes), api.GroupVersion(), api.Kind, use)
	p.Findings = append(p.Findings, p.findingAt(at, schema.SeverityWarning, ruleRemovedAPI, message, fix))
}
