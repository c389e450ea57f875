package awsemu

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// isUnordered is true of the lists whose order AWS does not promise. S3's keys, Route 53's records,
// scaling activities and the parts of a launch template do have one.
func isUnordered(call Call, list string) bool {
	switch {
	case call.Service == S3 || call.Service == Route53 || list == "Activities":
		return false
	case list == listElement(call):
		return true
	}
	return slices.Contains([]string{
		"addressesSet", "keySet", "instancesSet", "tagSet", "groupSet", "routeSet", "associationSet", "cidrBlockAssociationSet",
		"ipPermissions", "ipPermissionsEgress", "ipRanges", "groups", "dhcpConfigurationSet",
		"Tags", "TagDescriptions", "Attributes", "AvailabilityZones", "SecurityGroups", "TargetHealthDescriptions",
		"Instances", "TargetGroupARNs", "LoadBalancerNames", "SuspendedProcesses", "LifecycleHooks",
		"Policies", "AttachedManagedPolicies", "RolePolicyList", "InstanceProfileList", "ClientIDList",
	}, list)
}

// reorder shuffles a reply's lists, and reports whether any had more than one item.
func reorder(call Call, reply Reply, random *rand.Rand) (Reply, bool) {
	root, err := parseXML(reply.Body)
	if err != nil || !reply.ok() || call.Service == S3 {
		return reply, false
	}
	shuffled := false
	for queue := []*element{root}; len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		if len(e.Children) > 1 && isUnordered(call, e.XMLName.Local) {
			shuffle(e.Children, random)
			shuffled = true
		}
		if subnets := strings.Split(e.Text, ","); e.is("VPCZoneIdentifier") && len(subnets) > 1 {
			shuffle(subnets, random)
			e.Text, shuffled = strings.Join(subnets, ","), true
		}
		queue = append(queue, e.Children...)
	}
	if shuffled {
		reply.Body = root.bytes()
	}
	return reply, shuffled
}

// shuffle never leaves the items as they were.
func shuffle[T any](items []T, random *rand.Rand) {
	for i := len(items) - 1; i > 0; i-- {
		j := random.IntN(i)
		items[i], items[j] = items[j], items[i]
	}
}
