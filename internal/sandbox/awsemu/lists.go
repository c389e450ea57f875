package awsemu

import "regexp"

// listElement names the element that holds the items of a list that AWS pages, or is empty.
func listElement(call Call) string {
	switch call.Service {
	case EC2:
		return map[string]string{
			"DescribeVpcs": "vpcSet", "DescribeSubnets": "subnetSet", "DescribeDhcpOptions": "dhcpOptionsSet",
			"DescribeInternetGateways": "internetGatewaySet", "DescribeNatGateways": "natGatewaySet",
			"DescribeEgressOnlyInternetGateways": "egressOnlyInternetGatewaySet", "DescribeVpcEndpoints": "vpcEndpointSet",
			"DescribeRouteTables": "routeTableSet", "DescribeNetworkInterfaces": "networkInterfaceSet",
			"DescribeSecurityGroups": "securityGroupInfo", "DescribeSecurityGroupRules": "securityGroupRuleSet",
			"DescribeVolumes": "volumeSet", "DescribeSnapshots": "snapshotSet", "DescribeInstances": "reservationSet",
			"DescribeLaunchTemplates": "launchTemplates", "DescribeLaunchTemplateVersions": "launchTemplateVersionSet",
			"DescribeImages": "imagesSet", "DescribeTags": "tagSet",
			"DescribeInstanceTypes": "instanceTypeSet", "DescribeInstanceTypeOfferings": "instanceTypeOfferingSet",
		}[call.Action]
	case AutoScaling:
		return map[string]string{
			"DescribeAutoScalingGroups": "AutoScalingGroups", "DescribeAutoScalingInstances": "AutoScalingInstances",
			"DescribeScalingActivities": "Activities", "DescribeTags": "Tags",
		}[call.Action]
	case ELB:
		if call.Params.Get("Version") == "2012-06-01" { // Classic load balancers
			return map[string]string{"DescribeLoadBalancers": "LoadBalancerDescriptions"}[call.Action]
		}
		return map[string]string{
			"DescribeLoadBalancers": "LoadBalancers", "DescribeTargetGroups": "TargetGroups", "DescribeListeners": "Listeners",
		}[call.Action]
	case IAM:
		return map[string]string{
			"ListRoles": "Roles", "ListRolePolicies": "PolicyNames", "ListAttachedRolePolicies": "AttachedPolicies",
			"ListInstanceProfiles": "InstanceProfiles", "ListInstanceProfilesForRole": "InstanceProfiles",
			"ListPolicies": "Policies", "ListRoleTags": "Tags", "ListInstanceProfileTags": "Tags",
			"GetAccountAuthorizationDetails": "RoleDetailList",
		}[call.Action]
	case S3:
		return map[string]string{"ListObjectsV2": "ListBucketResult"}[call.Action]
	}
	return ""
}

// paging is how a service spells its pages.
type paging struct {
	sizeParam, tokenParam, tokenElement string
	flagsTruncation                     bool
}

func pagingOf(service string) paging {
	return map[string]paging{
		EC2:         {"MaxResults", "NextToken", "nextToken", false},
		AutoScaling: {"MaxRecords", "NextToken", "NextToken", false},
		ELB:         {"PageSize", "Marker", "NextMarker", false},
		IAM:         {"MaxItems", "Marker", "Marker", true},
		S3:          {"max-keys", "continuation-token", "NextContinuationToken", true},
	}[service]
}

var firstNamed = regexp.MustCompile(`^\w*(Id|Name|Arn|InstanceType)s?(\.member)?\.1$`)

// namesItems tells a look-up of given items, which AWS answers in one page, from a search.
func namesItems(call Call) bool {
	for name := range call.Params {
		if firstNamed.MatchString(name) {
			return true
		}
	}
	return call.Params.Has("LaunchTemplateVersion.1") && (call.Params.Has("LaunchTemplateId") || call.Params.Has("LaunchTemplateName"))
}
