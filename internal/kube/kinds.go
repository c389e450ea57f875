package kube

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// Kinds are written as Kind.group.
const (
	namespaceKind   = "Namespace"
	secretKind      = "Secret"
	serviceKind     = "Service"
	claimKind       = "PersistentVolumeClaim"
	volumeKind      = "PersistentVolume"
	podKind         = "Pod"
	jobKind         = "Job.batch"
	statefulSetKind = "StatefulSet.apps"
	crdKind         = "CustomResourceDefinition.apiextensions.k8s.io"
	apiServiceKind  = "APIService.apiregistration.k8s.io"
	clusterRoleKind = "ClusterRole.rbac.authorization.k8s.io"
	autoscalerKind  = "HorizontalPodAutoscaler.autoscaling"
	nodePoolKind    = "NodePool.karpenter.sh"
	nodeClassKind   = "EC2NodeClass.karpenter.k8s.aws"
)

// stage orders the kinds. A webhook or an aggregated API is registered after
// what serves it, and before the custom resources that it checks.
type stage int

const (
	builtinStage stage = iota
	admissionStage
	customStage
)

func (k key) stage() stage {
	switch {
	case k.Group == "admissionregistration.k8s.io" || k.is(apiServiceKind):
		return admissionStage
	case scheme.Scheme.IsGroupRegistered(k.Group) || k.is(crdKind):
		return builtinStage
	}
	return customStage
}

// rank puts a kind of one stage after those that it may name. Any that is not listed has rank 0.
func (k key) rank() int {
	early := []string{
		"CustomResourceDefinition", "Namespace", "ClusterRole", "Class", "ClusterRoleBinding", // the cluster's
		"ResourceQuota", "ServiceAccount", "Role", "RoleBinding", "ConfigMap", "Secret", "Service", "LimitRange", // what pods start with
		"Deployment", "StatefulSet", "CronJob", "PodDisruptionBudget",
	}
	kind := k.Kind
	switch {
	case strings.HasSuffix(kind, "WebhookConfiguration"):
		return 1
	case strings.HasSuffix(kind, "Class"):
		kind = "Class"
	}
	if i := slices.Index(early, kind); i >= 0 {
		return i - len(early)
	}
	return 0
}

// compareKeys gives the order of applying.
func compareKeys(a, b key) int {
	if a.groupKind() == b.groupKind() {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
}

// hasReadiness leaves out claims, which may stay unbound until a pod uses them.
func (k key) hasReadiness() bool {
	return k.stage() == customStage || k.runsPods() || k.is(crdKind)
}

func (k key) runsPods() bool {
	return k.is("Deployment.apps", "DaemonSet.apps", "ReplicaSet.apps", statefulSetKind, jobKind, podKind)
}

func (k key) isSystemNamespace() bool {
	return k.is(namespaceKind) && slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, k.Name)
}

// isKnownClusterScoped stands in for the server, when there is none to ask.
func (k key) isKnownClusterScoped() bool {
	return k.stage() == admissionStage || k.Group == "flowcontrol.apiserver.k8s.io" || k.is(
		namespaceKind, volumeKind, crdKind, apiServiceKind, "Node", nodePoolKind, nodeClassKind,
		"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
		"StorageClass.storage.k8s.io", "CSIDriver.storage.k8s.io", "VolumeAttributesClass.storage.k8s.io",
		"IngressClass.networking.k8s.io", "ServiceCIDR.networking.k8s.io", "DeviceClass.resource.k8s.io",
		"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "ClusterTrustBundle.certificates.k8s.io")
}

// holdsDataOrTraffic is true if deleting the object is destructive.
func holdsDataOrTraffic(live *unstructured.Unstructured) bool {
	k := keyOf(live)
	return k.is(namespaceKind, claimKind, volumeKind, crdKind, nodePoolKind, nodeClassKind) || isLoadBalancer(live) ||
		k.is(statefulSetKind) && text(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

// updateDestroys is true if the update makes a controller delete a load balancer or claims.
func updateDestroys(live, next *unstructured.Unstructured) bool {
	if keyOf(live).is(statefulSetKind) && text(next, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete" {
		before, _ := replicas(live)
		after, _ := replicas(next)
		return after < before
	}
	return isLoadBalancer(live) && !isLoadBalancer(next)
}

func isLoadBalancer(object *unstructured.Unstructured) bool {
	return keyOf(object).is(serviceKind) && text(object, "spec", "type") == "LoadBalancer"
}

// cleansUpAfterItself is true for a Job that Kubernetes deletes once it has finished.
func cleansUpAfterItself(object *unstructured.Unstructured) bool {
	_, hasTTL, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished")
	return hasTTL && keyOf(object).is(jobKind)
}
