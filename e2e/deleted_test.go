package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const later = " (known after apply)"

func (w *world) deleteBalancer() {
	targets := w.targetGroup().TargetGroupArn
	w.did(w.elb.DeleteListener(w.Context(), &elb.DeleteListenerInput{ListenerArn: w.listener()}))
	w.did(w.elb.DeleteLoadBalancer(w.Context(), &elb.DeleteLoadBalancerInput{LoadBalancerArn: w.balancer()}))
	w.did(w.elb.DeleteTargetGroup(w.Context(), &elb.DeleteTargetGroupInput{TargetGroupArn: targets}))
}

func (w *world) unmapMemberAddress() *string {
	address := must(w.ec2.DescribeAddresses(w.Context(), &ec2.DescribeAddressesInput{AllocationIds: []string{*w.id("MemberAddress/member-a")}}))(w).Addresses[0]
	w.did(w.ec2.DisassociateAddress(w.Context(), &ec2.DisassociateAddressInput{AssociationId: address.AssociationId}))
	return address.AllocationId
}

func (w *world) deleteMemberInterface() {
	w.did(w.ec2.ReleaseAddress(w.Context(), &ec2.ReleaseAddressInput{AllocationId: w.unmapMemberAddress()}))
	w.did(w.ec2.DeleteNetworkInterface(w.Context(), &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: w.id("NetworkInterface/member-a")}))
}

func (w *world) deleteNATGateway() {
	w.did(w.ec2.DeleteNatGateway(w.Context(), &ec2.DeleteNatGatewayInput{NatGatewayId: w.id("NATGateway/us-east-1a")}))
}

func (w *world) deleteInternetGateway() {
	id := w.id("InternetGateway/main")
	w.did(w.ec2.DetachInternetGateway(w.Context(), &ec2.DetachInternetGatewayInput{InternetGatewayId: id, VpcId: w.id("VPC/main")}))
	w.did(w.ec2.DeleteInternetGateway(w.Context(), &ec2.DeleteInternetGatewayInput{InternetGatewayId: id}))
}

func (w *world) deleteRouteTable(name string) {
	table := w.routeTable(name)
	w.did(w.ec2.DisassociateRouteTable(w.Context(), &ec2.DisassociateRouteTableInput{AssociationId: table.Associations[0].RouteTableAssociationId}))
	w.did(w.ec2.DeleteRouteTable(w.Context(), &ec2.DeleteRouteTableInput{RouteTableId: table.RouteTableId}))
}

func TestNetworkDeletedByHandComesBack(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, address := t.Context(), *w.id("NATAddress/us-east-1a")

	w.deleteNATGateway()
	w.did(w.ec2.DeleteRoute(ctx, &ec2.DeleteRouteInput{RouteTableId: w.id("RouteTable/public"), DestinationCidrBlock: new("0.0.0.0/0")}))
	w.did(w.ec2.AssociateDhcpOptions(ctx, &ec2.AssociateDhcpOptionsInput{VpcId: w.id("VPC/main"), DhcpOptionsId: new("default")}))
	w.did(w.ec2.DeleteDhcpOptions(ctx, &ec2.DeleteDhcpOptionsInput{DhcpOptionsId: w.id("DHCPOptions/main")}))
	w.wantText(w.tryPlan(0).stdout, "NATGateway/us-east-1a"+later)
	w.wantRepair(
		"create NATGateway us-east-1a", "update Route private-us-east-1a to 0.0.0.0/0 (target)",
		"create Route public to 0.0.0.0/0", "create DHCPOptions main", "update VPC main (dhcpOptions)",
	)
	wantEqual(t, "the address that partners allow", *w.id("NATAddress/us-east-1a"), address)

	w.deleteNATGateway()
	w.did(w.ec2.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: &address}))
	w.deleteRouteTable("private-us-east-1a")
	w.deleteScalingGroup("workers")
	w.did(w.ec2.DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: w.id("Subnet/private-a")}))
	w.wantRepair(
		"create NATGateway us-east-1a", "create NATAddress us-east-1a",
		"create RouteTable private-us-east-1a", "create Route private-us-east-1a to 0.0.0.0/0", "create RouteTableAssociation private-a",
		"create Subnet private-a", "create AutoScalingGroup workers",
	)
}

// AWS lets a gateway go only once its VPC has no public address.
func TestInternetGatewayTakenAwayByHandComesBack(t *testing.T) {
	w := cloudWorld(t)
	w.write(smallFile, strings.Replace(smallCluster, "# more", "api: {loadBalancer: {class: Network, type: Internal}}", 1))
	w.apply(0)
	unmap := func(more ...string) []string {
		w.deleteNATGateway()
		w.unmapMemberAddress()
		return append(more, "create NATGateway us-east-1a", "update Route private-us-east-1a to 0.0.0.0/0 (target)", "update MemberAddress member-a (networkInterface)")
	}
	repair := unmap("update InternetGateway main (vpc)")
	w.did(w.ec2.DetachInternetGateway(t.Context(), &ec2.DetachInternetGatewayInput{InternetGatewayId: w.id("InternetGateway/main"), VpcId: w.id("VPC/main")}))
	w.wantRepair(repair...)

	repair = unmap("create InternetGateway main", "update Route public to 0.0.0.0/0 (target)")
	w.deleteInternetGateway()
	w.wantRepair(repair...)
}

func TestSecurityDeletedByHandComesBack(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, node, bucket, keyPair := t.Context(), w.roleName("node"), w.bucket(), w.keyPairKey()
	authority := w.object(bucket, "clusters/"+small+"/control-plane/pki/keys.json")

	w.did(w.iam.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: node, RoleName: node}))
	w.did(w.iam.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: node}))
	w.did(w.iam.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: node, PolicyName: new("keelson")}))
	w.did(w.iam.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: node}))
	w.did(w.ec2.DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyName: w.keyPair().KeyName}))
	plan := []string{
		"create Role node", "create RolePolicy node: keelson", "create InstanceProfile node", "create " + keyPair, "create Bucket nodes",
		"update LaunchTemplate workers (instanceProfile keyPair)", "update LaunchTemplate member-a (keyPair)",
	}
	for _, object := range must(w.s3.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket}))(t).Contents {
		w.did(w.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: object.Key}))
		kind, name := "NodeFile", strings.TrimPrefix(*object.Key, "clusters/"+small+"/")
		if digest, isAgent := strings.CutPrefix(name, "agents/sha256-"); isAgent {
			kind, name = "Agent", digest[:16]
		} else if strings.Contains(name, "/configs/") {
			kind = "NodeConfig"
		} else if strings.HasSuffix(name, "roster.json") {
			kind = "Roster"
		}
		plan = append(plan, "create "+kind+" "+name)
	}
	w.did(w.s3.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: bucket}))
	w.wantRepair(plan...)
	wantEqual(t, "the authority's key being the same", w.object(bucket, "clusters/"+small+"/control-plane/pki/keys.json") == authority, true)
	wantEqual(t, "the version of a template whose names came back", *w.template("workers").VersionNumber, 1)
}

func TestComputeDeletedByHandComesBack(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	address := *w.networkInterface("member-a").PrivateIpAddress
	w.deleteScalingGroup("member-a")
	w.deleteMemberInterface()
	w.deleteBalancer()
	w.did(w.ec2.DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: w.id("LaunchTemplate/workers")}))
	w.wantRepair(
		"create AutoScalingGroup member-a", "create NetworkInterface member-a", "create MemberAddress member-a",
		"update LaunchTemplate member-a (networkInterface)", "create LaunchTemplate workers", "update AutoScalingGroup workers (launchTemplate)",
		"create LoadBalancer api", "create TargetGroup api", "create Listener api: 443",
	)
	wantEqual(t, "the member's fixed address", *w.networkInterface("member-a").PrivateIpAddress, address)
}

func TestWholeVPCDeletedByHandComesBackAroundItsEtcdVolume(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	ctx, volume := t.Context(), *w.id("EtcdVolume/member-a")
	w.deleteScalingGroup("member-a")
	w.deleteScalingGroup("workers")
	w.deleteMemberInterface()
	w.deleteBalancer()
	w.deleteNATGateway()
	w.deleteRouteTable("public")
	w.deleteRouteTable("private-us-east-1a")
	w.deleteInternetGateway()
	groups := []string{"api", "control-plane", "node"}
	for _, group := range groups {
		w.did(w.ec2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: w.id("SecurityGroup/" + group), IpPermissions: w.ingress(group)}))
	}
	for _, group := range groups {
		w.did(w.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: w.id("SecurityGroup/" + group)}))
	}
	for _, subnet := range []string{"private-a", "utility-a"} {
		w.did(w.ec2.DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: w.id("Subnet/" + subnet)}))
	}
	w.did(w.ec2.DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: w.id("VPC/main")}))

	plan := w.plan().lines()
	for _, want := range []string{"create VPC main", "create SecurityGroup node", "create SecurityGroupRule node: all from node"} {
		if !slices.Contains(plan, want) {
			t.Errorf("the plan lacks %q", want)
		}
	}
	w.wantRepair(plan...)
	wantEqual(t, "the etcd volume", *w.id("EtcdVolume/member-a"), volume)
}

func TestLostEtcdVolumeIsRecreatedOnlyWithApproval(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	w.deleteScalingGroup("member-a")
	w.did(w.ec2.DeleteVolume(t.Context(), &ec2.DeleteVolumeInput{VolumeId: w.id("EtcdVolume/member-a")}))
	w.admit("node", 23, fromRange("0.0.0.0/0", "telnet"))
	w.wantPlan("create EtcdVolume member-a!", "create AutoScalingGroup member-a", "delete SecurityGroupRule node: tcp 23 from 0.0.0.0/0")

	plan := w.heldPlan()
	w.wantPlan("create EtcdVolume member-a!", "create AutoScalingGroup member-a")
	w.approve(0, plan)
	w.apply(0)
	w.wantAtRest()
}
