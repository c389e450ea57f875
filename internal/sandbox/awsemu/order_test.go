package awsemu_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

func TestAWayOutComesApartOnlyInOrder(t *testing.T) {
	a := newAccount(t)
	vpc, subnet := a.network()
	gateway := do(a, a.ec2.CreateInternetGateway, ec2.CreateInternetGatewayInput{}).InternetGateway.InternetGatewayId
	do(a, a.ec2.AttachInternetGateway, ec2.AttachInternetGatewayInput{InternetGatewayId: gateway, VpcId: vpc})
	detach := ec2.DetachInternetGatewayInput{InternetGatewayId: gateway, VpcId: vpc}
	address := do(a, a.ec2.AllocateAddress, ec2.AllocateAddressInput{}).AllocationId
	nat := do(a, a.ec2.CreateNatGateway, ec2.CreateNatGatewayInput{SubnetId: subnet, AllocationId: address}).NatGateway.NatGatewayId
	table := do(a, a.ec2.CreateRouteTable, ec2.CreateRouteTableInput{VpcId: vpc}).RouteTable.RouteTableId
	do(a, a.ec2.AssociateRouteTable, ec2.AssociateRouteTableInput{RouteTableId: table, SubnetId: subnet})

	held := do(a, a.ec2.DescribeAddresses, ec2.DescribeAddressesInput{}).Addresses[0].AssociationId
	refused(a, "AuthFailure", a.ec2.DisassociateAddress, ec2.DisassociateAddressInput{AssociationId: held})
	refused(a, "InvalidIPAddress.InUse", a.ec2.ReleaseAddress, ec2.ReleaseAddressInput{AllocationId: address})
	refused(a, "DependencyViolation", a.ec2.DetachInternetGateway, detach)
	refused(a, "DependencyViolation", a.ec2.DeleteInternetGateway, ec2.DeleteInternetGatewayInput{InternetGatewayId: gateway})
	refused(a, "DependencyViolation", a.ec2.DeleteRouteTable, ec2.DeleteRouteTableInput{RouteTableId: table})
	do(a, a.ec2.DeleteNatGateway, ec2.DeleteNatGatewayInput{NatGatewayId: nat})

	balancer := do(a, a.elb.CreateLoadBalancer, elb.CreateLoadBalancerInput{
		Name: new("api"), Type: "network", Scheme: "internet-facing", Subnets: []string{*subnet},
	}).LoadBalancers[0].LoadBalancerArn
	targets := do(a, a.elb.CreateTargetGroup, targetGroup("api", vpc)).TargetGroups[0].TargetGroupArn
	listener := elb.CreateListenerInput{
		LoadBalancerArn: balancer, Protocol: "TCP", Port: new(int32(443)), DefaultActions: []elbtypes.Action{{Type: "forward", TargetGroupArn: targets}},
	}
	arn := func() string { return *do(a, a.elb.CreateListener, listener).Listeners[0].ListenerArn }
	first := arn()
	equal(a, "a listener that is made again", arn(), first)
	refused(a, "ResourceInUse", a.elb.DeleteTargetGroup, elb.DeleteTargetGroupInput{TargetGroupArn: targets})
	refused(a, "DependencyViolation", a.ec2.DetachInternetGateway, detach)
	do(a, a.elb.DeleteLoadBalancer, elb.DeleteLoadBalancerInput{LoadBalancerArn: balancer})
	do(a, a.elb.DeleteTargetGroup, elb.DeleteTargetGroupInput{TargetGroupArn: targets})
	do(a, a.ec2.DetachInternetGateway, detach)
}

func TestAVPCStaysWhileItHasAnEndpoint(t *testing.T) {
	a := newAccount(t)
	vpc := do(a, a.ec2.CreateVpc, ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")}).Vpc.VpcId
	endpoint := do(a, a.ec2.CreateVpcEndpoint, ec2.CreateVpcEndpointInput{VpcId: vpc, VpcEndpointType: "Gateway", ServiceName: new("com.amazonaws.us-east-1.s3")}).VpcEndpoint.VpcEndpointId
	refused(a, "DependencyViolation", a.ec2.DeleteVpc, ec2.DeleteVpcInput{VpcId: vpc})
	do(a, a.ec2.DeleteVpcEndpoints, ec2.DeleteVpcEndpointsInput{VpcEndpointIds: []string{*endpoint}})
	do(a, a.ec2.DeleteVpc, ec2.DeleteVpcInput{VpcId: vpc})
}

func TestRolesPoliciesAndRulesComeApartOnlyInOrder(t *testing.T) {
	a := newAccount(t)
	name, document := new("nodes"), new(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}`)
	do(a, a.iam.CreateRole, iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: new(trust)})
	policy := do(a, a.iam.CreatePolicy, iam.CreatePolicyInput{PolicyName: name, PolicyDocument: document}).Policy.Arn
	do(a, a.iam.AttachRolePolicy, iam.AttachRolePolicyInput{RoleName: name, PolicyArn: policy})
	refused(a, "DeleteConflict", a.iam.DeleteRole, iam.DeleteRoleInput{RoleName: name})
	refused(a, "DeleteConflict", a.iam.DeletePolicy, iam.DeletePolicyInput{PolicyArn: policy})
	do(a, a.iam.DetachRolePolicy, iam.DetachRolePolicyInput{RoleName: name, PolicyArn: policy})
	version := do(a, a.iam.CreatePolicyVersion, iam.CreatePolicyVersionInput{PolicyArn: policy, PolicyDocument: document}).PolicyVersion.VersionId
	refused(a, "DeleteConflict", a.iam.DeletePolicy, iam.DeletePolicyInput{PolicyArn: policy})
	do(a, a.iam.DeletePolicyVersion, iam.DeletePolicyVersionInput{PolicyArn: policy, VersionId: version})
	do(a, a.iam.DeletePolicy, iam.DeletePolicyInput{PolicyArn: policy})

	do(a, a.iam.CreateInstanceProfile, iam.CreateInstanceProfileInput{InstanceProfileName: name})
	do(a, a.iam.AddRoleToInstanceProfile, iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name})
	refused(a, "DeleteConflict", a.iam.DeleteRole, iam.DeleteRoleInput{RoleName: name})
	refused(a, "DeleteConflict", a.iam.DeleteInstanceProfile, iam.DeleteInstanceProfileInput{InstanceProfileName: name})
	leave := iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: name}
	do(a, a.iam.RemoveRoleFromInstanceProfile, leave)
	refused(a, "NoSuchEntity", a.iam.RemoveRoleFromInstanceProfile, leave)
	do(a, a.iam.DeleteRole, iam.DeleteRoleInput{RoleName: name})

	events := eventbridge.NewFromConfig(emulator.Config())
	do(a, events.PutRule, eventbridge.PutRuleInput{Name: name, EventPattern: new(`{"source":["aws.ec2"]}`)})
	do(a, events.PutTargets, eventbridge.PutTargetsInput{Rule: name, Targets: []eventtypes.Target{{Id: name, Arn: new("arn:aws:sqs:us-east-1:123456789012:nodes")}}})
	refused(a, "ValidationException", events.DeleteRule, eventbridge.DeleteRuleInput{Name: name})
}
