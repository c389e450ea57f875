package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	autoscalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const anyAction = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}`

// wantRepair demands that the plan is exactly this, that an apply carries it out as drift, and that nothing is left.
func (w *world) wantRepair(plan ...string) {
	w.Helper()
	w.wantPlan(plan...)
	w.wantText(w.apply(0).stdout, "drift repaired")
	w.wantAtRest()
	w.wantNoDuplicates()
}

func (w *world) keyPair() types.KeyPairInfo {
	w.Helper()
	return must(w.ec2.DescribeKeyPairs(w.Context(), nil))(w).KeyPairs[0]
}

func (w *world) keyPairKey() string {
	name, _, _ := strings.Cut(*w.keyPair().KeyName, ".")
	return "KeyPair " + name
}

func TestNetworkChangedByHandIsRepaired(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, off := t.Context(), &types.AttributeBooleanValue{Value: new(false)}
	w.did(w.ec2.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{VpcId: w.id("VPC/main"), EnableDnsHostnames: off}))
	w.did(w.ec2.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{VpcId: w.id("VPC/main"), EnableDnsSupport: off}))
	w.did(w.ec2.AssociateDhcpOptions(ctx, &ec2.AssociateDhcpOptionsInput{VpcId: w.id("VPC/main"), DhcpOptionsId: new("default")}))
	w.did(w.ec2.ModifySubnetAttribute(ctx, &ec2.ModifySubnetAttributeInput{
		SubnetId: w.id("Subnet/private-a"), MapPublicIpOnLaunch: &types.AttributeBooleanValue{Value: new(true)},
	}))
	w.did(w.ec2.ModifySubnetAttribute(ctx, &ec2.ModifySubnetAttributeInput{SubnetId: w.id("Subnet/private-a"), PrivateDnsHostnameTypeOnLaunch: types.HostnameTypeIpName}))
	w.did(w.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{*w.id("Subnet/utility-a")}, Tags: []types.Tag{{Key: new("kubernetes.io/role/elb")}}}))
	w.did(w.ec2.ReplaceRoute(ctx, &ec2.ReplaceRouteInput{
		RouteTableId: w.id("RouteTable/private-us-east-1a"), DestinationCidrBlock: new("0.0.0.0/0"), GatewayId: w.id("InternetGateway/main"),
	}))
	foreign := must(w.ec2.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: w.id("VPC/main")}))(t).RouteTable
	w.did(w.ec2.ReplaceRouteTableAssociation(ctx, &ec2.ReplaceRouteTableAssociationInput{
		AssociationId: w.routeTable("public").Associations[0].RouteTableAssociationId, RouteTableId: foreign.RouteTableId,
	}))
	w.wantRepair(
		"update VPC main (dnsSupport dnsHostnames dhcpOptions)",
		"update Subnet private-a (mapPublicIpOnLaunch hostnameType)",
		"update Subnet utility-a (tags.kubernetes.io/role/elb)",
		"update Route private-us-east-1a to 0.0.0.0/0 (target)",
		"update RouteTableAssociation utility-a (table)",
	)
	wantEqual(t, "the private route", w.defaultRoute("private-us-east-1a"), *w.id("NATGateway/us-east-1a"))
}

func TestSecurityChangedByHandIsRepaired(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, node, controlPlane, bucket := t.Context(), w.roleName("node"), w.roleName("control-plane"), w.bucket()
	admin := must(w.iam.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: new("admin"), PolicyDocument: new(anyAction)}))(t).Policy.Arn
	w.did(w.iam.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: node, PolicyArn: admin}))
	w.did(w.iam.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: node, PermissionsBoundary: admin}))
	w.did(w.iam.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{
		RoleName: node, PolicyDocument: new(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":"*"}}]}`),
	}))
	w.did(w.iam.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: node, PolicyName: new("keelson"), PolicyDocument: new(anyAction)}))
	w.did(w.iam.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: node, PolicyName: new("debugging"), PolicyDocument: new(anyAction)}))
	w.did(w.iam.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: controlPlane, RoleName: controlPlane}))
	w.admit("control-plane", 2379, fromRange("0.0.0.0/0", "just for a minute"))
	w.did(w.s3.DeletePublicAccessBlock(ctx, &s3.DeletePublicAccessBlockInput{Bucket: bucket}))
	w.did(w.s3.DeleteBucketPolicy(ctx, &s3.DeleteBucketPolicyInput{Bucket: bucket}))
	w.did(w.s3.DeleteBucketEncryption(ctx, &s3.DeleteBucketEncryptionInput{Bucket: bucket}))
	authority := "clusters/" + small + "/control-plane/pki/keys.json"
	original := w.object(bucket, authority)
	w.did(w.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: &authority, Body: strings.NewReader("oops")}))
	w.wantRepair(
		"update Role node (trust permissionsBoundary managedPolicies)",
		"update RolePolicy node: keelson (statements)",
		"delete RolePolicy node: debugging",
		"update InstanceProfile control-plane (role)",
		"delete SecurityGroupRule control-plane: tcp 2379 from 0.0.0.0/0",
		"update Bucket nodes (blockPublicAccess encryption policy)",
		"update NodeFile control-plane/pki/keys.json (content)",
	)
	wantEqual(t, "the certificate", w.object(bucket, authority), original)
	wantEqual(t, "etcd's clients", w.admitted("control-plane", "tcp", 2379), *w.id("SecurityGroup/control-plane"))
}

func TestComputeChangedByHandIsRepaired(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, targets, workers := t.Context(), w.targetGroup().TargetGroupArn, w.scalingGroup("workers").AutoScalingGroupName
	nodeGroup := []string{*w.id("SecurityGroup/node")}
	w.did(w.elb.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: w.balancer(), SecurityGroups: nodeGroup}))
	w.did(w.elb.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerArn: w.balancer(), Attributes: []elbtypes.LoadBalancerAttribute{{Key: new("load_balancing.cross_zone.enabled"), Value: new("false")}},
	}))
	w.did(w.elb.ModifyTargetGroup(ctx, &elb.ModifyTargetGroupInput{TargetGroupArn: targets, HealthCheckPath: new("/")}))
	w.did(w.elb.ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: targets, Attributes: []elbtypes.TargetGroupAttribute{{Key: new("preserve_client_ip.enabled"), Value: new("true")}},
	}))
	other := must(w.elb.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{Name: new("other"), Protocol: "TCP", Port: aws.Int32(80), VpcId: w.id("VPC/main")}))(t)
	toOther := []elbtypes.Action{{Type: "forward", TargetGroupArn: other.TargetGroups[0].TargetGroupArn}}
	w.did(w.elb.ModifyListener(ctx, &elb.ModifyListenerInput{ListenerArn: w.listener(), DefaultActions: toOther}))
	w.did(w.elb.CreateListener(ctx, &elb.CreateListenerInput{LoadBalancerArn: w.balancer(), Protocol: "TCP", Port: aws.Int32(80), DefaultActions: toOther}))
	w.did(w.ec2.ModifyVolume(ctx, &ec2.ModifyVolumeInput{VolumeId: w.id("EtcdVolume/member-a"), Iops: aws.Int32(4000)}))
	w.did(w.ec2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: w.id("NetworkInterface/member-a"), Groups: nodeGroup}))
	public := must(w.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{AllocationIds: []string{*w.id("MemberAddress/member-a")}}))(t).Addresses[0]
	w.did(w.ec2.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: public.AssociationId}))
	w.did(w.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: workers, MaxSize: aws.Int32(40), VPCZoneIdentifier: w.id("Subnet/utility-a"),
		LaunchTemplate: &autoscalingtypes.LaunchTemplateSpecification{LaunchTemplateId: w.id("LaunchTemplate/workers"), Version: new("1")},
	}))
	w.did(w.scaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: workers, ScalingProcesses: []string{"Launch"}}))
	w.did(w.scaling.DetachLoadBalancerTargetGroups(ctx, &autoscaling.DetachLoadBalancerTargetGroupsInput{
		AutoScalingGroupName: w.scalingGroup("member-a").AutoScalingGroupName, TargetGroupARNs: []string{*targets},
	}))
	w.wantRepair(
		"update LoadBalancer api (securityGroups attributes.load_balancing.cross_zone.enabled)",
		"update TargetGroup api (healthCheck.path attributes.preserve_client_ip.enabled)",
		"update Listener api: 443 (targetGroup)",
		"delete Listener api: 80",
		"update EtcdVolume member-a (iops)",
		"update NetworkInterface member-a (securityGroups)",
		"update MemberAddress member-a (networkInterface)",
		"update AutoScalingGroup workers (maxSize launchTemplateVersion suspendedProcesses subnets)",
		"update AutoScalingGroup member-a (targetGroups)",
	)

	w.did(w.ec2.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId:   w.id("LaunchTemplate/workers"),
		LaunchTemplateData: &types.RequestLaunchTemplateData{InstanceType: "m5.24xlarge", UserData: new("aHVudGVyMg==")},
	}))
	shown := w.tryPlan(0).stdout
	w.wantText(shown, "machineType: m5.24xlarge → t3.large", "metadata.tokens: (none) → required", "userData: (secret) → (secret)")
	w.apply(0)
	w.wantAtRest()
	w.wantText(w.userData("workers"), "keelson node")
}

func TestOurTagsAreRepairedAndOtherPeoplesKept(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, name, renamed, team, ours := t.Context(), new("Name"), new("renamed"), new("team"), new("ours")
	var plan []string
	for key, ids := range w.inventory() {
		w.did(w.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: []types.Tag{{Key: name, Value: renamed}, {Key: team, Value: ours}}}))
		plan = append(plan, "update "+strings.Replace(key, "/", " ", 1)+" (tags.Name)")
	}
	w.did(w.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{*w.keyPair().KeyPairId}, Tags: []types.Tag{{Key: name, Value: renamed}}}))
	stray := []iamtypes.Tag{{Key: new("keelson/stray"), Value: ours}}
	w.did(w.iam.TagRole(ctx, &iam.TagRoleInput{RoleName: w.roleName("node"), Tags: stray}))
	w.did(w.iam.TagInstanceProfile(ctx, &iam.TagInstanceProfileInput{InstanceProfileName: w.roleName("node"), Tags: stray}))
	for _, arn := range []*string{w.balancer(), w.targetGroup().TargetGroupArn} {
		w.did(w.elb.RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{*arn}, TagKeys: []string{*name}}))
	}
	w.did(w.scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: []autoscalingtypes.Tag{{
		ResourceId: w.scalingGroup("member-a").AutoScalingGroupName, ResourceType: new("auto-scaling-group"),
		Key: new("keelson/stray"), Value: ours, PropagateAtLaunch: new(false),
	}}}))
	w.did(w.s3.PutBucketTagging(ctx, &s3.PutBucketTaggingInput{Bucket: w.bucket(), Tagging: &s3types.Tagging{TagSet: []s3types.Tag{{Key: team, Value: ours}}}}))
	w.wantRepair(append(plan,
		"update "+w.keyPairKey()+" (tags.Name)", "update Role node (tags.keelson/stray)", "update InstanceProfile node (tags.keelson/stray)",
		"update LoadBalancer api (tags.Name)", "update TargetGroup api (tags.Name)", "update AutoScalingGroup member-a (tags.keelson/stray)",
		"update Bucket nodes (tags.keelson/key tags.keelson/owner)",
	)...)
	wantEqual(t, "the VPCs with the team's tag", len(must(w.ec2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: tagged(*team, *ours)}))(t).Vpcs), 1)
	if tags := must(w.s3.GetBucketTagging(ctx, &s3.GetBucketTaggingInput{Bucket: w.bucket()}))(t).TagSet; !slices.ContainsFunc(tags, func(tag s3types.Tag) bool { return *tag.Key == *team }) {
		t.Error("the bucket lost the team's tag")
	}
}

func TestWhatIsNotOursIsNotDrift(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, workers := t.Context(), w.scalingGroup("workers").AutoScalingGroupName
	w.did(w.scaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: workers, DesiredCapacity: aws.Int32(3)}))
	w.did(w.ec2.CreateRoute(ctx, &ec2.CreateRouteInput{
		RouteTableId: w.id("RouteTable/public"), DestinationCidrBlock: new("100.96.1.0/24"), NetworkInterfaceId: w.id("NetworkInterface/member-a"),
	}))
	w.did(w.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: w.id("VPC/main"), CidrBlock: new("10.0.200.0/24")}))
	w.did(w.ec2.ModifyVolume(ctx, &ec2.ModifyVolumeInput{VolumeId: w.id("EtcdVolume/member-a"), Size: aws.Int32(50)}))
	w.wantAtRest()
	w.wantText(w.tryPlan(0).stdout, "size is 50 and stays so")

	w.edit(smallFile, "maxSize: 4", "maxSize: 6")
	w.apply(0)
	wantEqual(t, "the autoscaler's capacity", *w.scalingGroup("workers").DesiredCapacity, 3)
}

func TestControllersRulesAreKeptAndOurOldOnesRevoked(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	newGroup := func(name string, tags ...types.Tag) types.IpPermission {
		in := &ec2.CreateSecurityGroupInput{VpcId: w.id("VPC/main"), GroupName: &name, Description: &name}
		id := must(w.ec2.CreateSecurityGroup(t.Context(), in))(t).GroupId
		w.did(w.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: []string{*id}, Tags: append(tags, types.Tag{Key: new("Name"), Value: &name})}))
		return types.IpPermission{UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: id}}}
	}
	service, stranger := newGroup("k8s-elb-1", types.Tag{Key: new("kubernetes.io/cluster/" + small), Value: new("owned")}), newGroup("stranger")
	w.admit("node", 30080, fromRange("0.0.0.0/0", "kubernetes.io/rule/nlb/client=a1"))
	w.admit("node", 30080, fromRange("10.0.0.0/16", "elbv2.k8s.aws/targetGroupBinding=shared"))
	w.admit("node", 30080, service)
	w.admit("node", 30080, stranger)
	w.edit(smallFile, ", 203.0.113.128/25]", ", '2001:db8::/32']")

	w.wantPlan(
		"delete SecurityGroupRule node: tcp 30080 from "+*stranger.UserIdGroupPairs[0].GroupId,
		"delete SecurityGroupRule node: tcp 22 from 203.0.113.128/25", "delete SecurityGroupRule control-plane: tcp 22 from 203.0.113.128/25",
		"create SecurityGroupRule node: tcp 22 from 2001:db8::/32", "create SecurityGroupRule control-plane: tcp 22 from 2001:db8::/32",
	)
	w.apply(0)
	w.wantAtRest()
	own := []string{*w.id("SecurityGroup/control-plane"), *w.id("SecurityGroup/node")}
	wantEqual(t, "the Service's clients", w.admitted("node", "tcp", 30080), set(append(own, "0.0.0.0/0", "10.0.0.0/16", *service.UserIdGroupPairs[0].GroupId)...))
	wantEqual(t, "SSH", w.admitted("node", "tcp", 22), set(append(own, "203.0.113.0/25", "2001:db8::/32")...))
}
