package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// allowance is one of AWS's token buckets. docs/rates.md says which figures AWS publishes.
type allowance struct {
	// name tells it from the service's others. It is empty for one that all actions share.
	name string
	// global buckets serve all regions.
	global           bool
	burst, perSecond float64
}

// allowances gives the buckets from each of which a call takes a token, with the narrowest first.
func allowances(service, action string, input any) []allowance {
	switch service {
	case "S3":
		return nil // It allows thousands of calls a second for each prefix.
	case "EC2":
		return []allowance{ec2Allowance(action, input)}
	case "Elastic Load Balancing", "Elastic Load Balancing v2":
		return append(balancerAllowances(action), allowance{burst: 40, perSecond: 10})
	case "Route 53":
		whole := allowance{global: true, burst: 50, perSecond: 10}
		if burst := map[string]float64{"AssociateVPCWithHostedZone": 20, "DisassociateVPCFromHostedZone": 10}[action]; burst > 0 {
			return []allowance{{name: action, global: true, burst: burst, perSecond: 5}, whole}
		}
		return []allowance{whole}
	case "STS":
		return []allowance{{burst: 600, perSecond: 600}}
	case "SSM":
		return []allowance{{burst: 40, perSecond: 40}}
	case "EventBridge":
		return []allowance{{burst: 25, perSecond: 5}}
	}
	// AWS publishes no figures for IAM, Auto Scaling, or the management of queues.
	return []allowance{{global: service == "IAM", burst: 50, perSecond: 10}}
}

// ec2Allowance has a bucket for each action. Those that AWS calls resource-intensive have the figures of any other write.
func ec2Allowance(action string, input any) allowance {
	sized := func(burst, perSecond float64) allowance {
		return allowance{name: action, burst: burst, perSecond: perSecond}
	}
	switch action {
	case "CreateNatGateway", "DeleteNatGateway":
		return sized(10, 1)
	case "CreateTags", "DeleteTags":
		return sized(100, 10)
	case "CreateLaunchTemplateVersion", "CreateNetworkInterface", "DeleteNetworkInterface", "ModifyNetworkInterfaceAttribute",
		"CreateVolume", "DeleteVolume", "TerminateInstances":
		return sized(100, 5)
	}
	switch {
	case isUnfiltered(input):
		return allowance{name: "unfiltered " + action, burst: 50, perSecond: 10}
	case slices.ContainsFunc([]string{"Describe", "List", "Search", "Get"}, func(verb string) bool { return strings.HasPrefix(action, verb) }):
		return sized(100, 20)
	}
	return sized(50, 5)
}

// isUnfiltered is true of the reads that EC2 meters apart when they have neither a filter nor pages.
// AWS doesn't say that a list of ids is a filter, so it counts as none.
func isUnfiltered(input any) bool {
	switch in := input.(type) {
	case *ec2.DescribeInstancesInput:
		return len(in.Filters) == 0 && in.MaxResults == nil
	case *ec2.DescribeNetworkInterfacesInput:
		return len(in.Filters) == 0 && in.MaxResults == nil
	case *ec2.DescribeSecurityGroupsInput:
		return len(in.Filters) == 0 && in.MaxResults == nil
	case *ec2.DescribeSnapshotsInput:
		return len(in.Filters) == 0 && in.MaxResults == nil
	case *ec2.DescribeVolumesInput:
		return len(in.Filters) == 0 && in.MaxResults == nil
	}
	return false
}

// balancerAllowances has none for reads, whose bucket is as large as the one for all actions.
func balancerAllowances(action string) []allowance {
	switch {
	case strings.HasPrefix(action, "Describe"):
		return nil
	case action == "CreateLoadBalancer" || action == "SetSubnets":
		return []allowance{{name: "resource-intensive", burst: 10, perSecond: 0.2}}
	case strings.HasPrefix(action, "Register") || strings.HasPrefix(action, "Deregister"):
		return []allowance{{name: "registration", burst: 20, perSecond: 4}}
	}
	return []allowance{{name: "mutating", burst: 20, perSecond: 3}}
}

// scaled keeps room for two calls, so that routine work has one to leave.
func (a allowance) scaled(scale float64) allowance {
	scale = cmp.Or(scale, 1)
	a.burst, a.perSecond = max(a.burst*scale, 2), a.perSecond*scale
	return a
}
