package kube

import (
	"slices"
	"testing"

	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAKindIsAppliedAfterThoseThatItNeeds(t *testing.T) {
	var want []key
	for _, name := range []string{
		crdKind, namespaceKind, "PriorityClass.scheduling.k8s.io", "ServiceAccount", secretKind, serviceKind, "Deployment.apps", podKind,
		apiServiceKind, "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
		"GatewayClass.gateway.networking.k8s.io", nodeClassKind, "Gateway.gateway.networking.k8s.io", nodePoolKind,
	} {
		kind := kubeschema.ParseGroupKind(name)
		want = append(want, key{Group: kind.Group, Kind: kind.Kind})
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, compareKeys); !slices.Equal(got, want) {
		t.Errorf("the order is %v", got)
	}
}
