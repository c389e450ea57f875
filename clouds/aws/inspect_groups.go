package aws

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"keelson/internal/awsconfig"
	"keelson/schema"
)

// targetGroupsPerCall is how many ARNs DescribeTargetGroups is given at once.
const targetGroupsPerCall = 20

// groups checks the external target groups, which Auto Scaling would refuse only after the rest is built.
func (in *inspector) groups(ctx context.Context) error {
	var arns []string
	for _, group := range in.cluster.InstanceGroups {
		for _, balancer := range group.Spec.ExternalLoadBalancers {
			if arn := balancer.TargetGroupARN; arn != "" && !slices.Contains(arns, arn) {
				arns = append(arns, arn)
			}
		}
	}
	if len(arns) == 0 {
		return nil
	}
	described := map[string]types.TargetGroup{}
	if err := inBatches(arns, targetGroupsPerCall, func(batch []string) error { return in.findTargetGroups(ctx, batch, described) }); err != nil {
		return err
	}
	home, err := in.homeVPC(ctx)
	if err != nil {
		return err
	}
	for _, group := range in.cluster.InstanceGroups {
		in.checkTargetGroups(group, described, home)
	}
	return nil
}

func (in *inspector) checkTargetGroups(group schema.InstanceGroup, described map[string]types.TargetGroup, home string) {
	for i, balancer := range group.Spec.ExternalLoadBalancers {
		refuse := func(fault, fix string) {
			in.refuse(group.Source, fmt.Sprintf("spec.externalLoadBalancers[%d].targetGroupArn", i), "target-group",
				fmt.Sprintf("%s: the target group %s %s", group.Name, balancer.TargetGroupARN, fault), fix)
		}
		switch target, exists := described[balancer.TargetGroupARN]; {
		case balancer.TargetGroupARN == "":
		case !exists:
			refuse("does not exist in the account "+in.account+" in "+in.region, "correct the ARN, or remove it")
		case target.TargetType != types.TargetTypeEnumInstance:
			refuse("has targets of the type "+string(target.TargetType), "name a target group whose targets are instances")
		case home == "":
			refuse("can't be in the cluster's VPC, which does not exist yet", "apply the cluster without it first, or give the cluster that VPC as its networkID")
		case aws.ToString(target.VpcId) != home:
			refuse("is in "+aws.ToString(target.VpcId)+", and the cluster is in "+home, "name a target group in the cluster's VPC")
		}
	}
}

// findTargetGroups asks for each by itself if need be, since one that is missing fails the whole call.
func (in *inspector) findTargetGroups(ctx context.Context, arns []string, described map[string]types.TargetGroup) error {
	groups, err := pages(ctx, elb.NewDescribeTargetGroupsPaginator(in.elb, &elb.DescribeTargetGroupsInput{TargetGroupArns: arns}),
		func(page *elb.DescribeTargetGroupsOutput) []types.TargetGroup { return page.TargetGroups })
	for _, group := range groups {
		described[aws.ToString(group.TargetGroupArn)] = group
	}
	// ELB calls the ARN of another account or region invalid.
	switch isAbsent := meaningOf(err) == missing || awsconfig.Code(err) == "ValidationError"; {
	case !isAbsent:
		return err
	case len(arns) == 1:
		return nil
	}
	return inBatches(arns, 1, func(one []string) error { return in.findTargetGroups(ctx, one, described) })
}

// homeVPC is the id of the cluster's VPC, or empty if that is yet to be made.
func (in *inspector) homeVPC(ctx context.Context) (string, error) {
	if borrowed := in.cluster.Spec.NetworkID; borrowed != "" {
		return borrowed, nil
	}
	vpcs, err := ourVPCs(ctx, in.own)
	if len(vpcs) == 0 {
		return "", err
	}
	return vpcs[0].id, err
}
