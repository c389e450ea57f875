package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"keelson/schema"
)

// borrowedRouting compares the routes that borrowed subnets have with what the
// definition says of them. It only warns: a firewall or a proxy may be the way out.
func (in *inspector) borrowedRouting(ctx context.Context) error {
	if len(in.around.network.borrowed) == 0 {
		return nil
	}
	tables, err := in.describeRouteTables(ctx, []types.Filter{filter("vpc-id", in.cluster.Spec.NetworkID)})
	if err != nil {
		return err
	}
	for i, s := range in.cluster.Spec.Subnets {
		if in.around.network.borrowed[s.Name] == nil || s.Egress == schema.EgressExternal {
			continue
		}
		table := tableOf(s.ID, tables)
		target := defaultTarget(table)
		has := fmt.Sprintf("its route table, %s, has no working default route", aws.ToString(table.RouteTableId))
		if target != "" {
			has = fmt.Sprintf("the default route of its table, %s, goes to %s", aws.ToString(table.RouteTableId), target)
		}
		warn := func(field, claim, fix string) {
			in.warn(in.cluster.Source, subnetField(i, field), "subnet-route", fmt.Sprintf("%s %s, but %s", s.ID, claim, has),
				fix+", or write egress: External; Keelson does not change a borrowed subnet's routes")
		}
		switch private, toInternet := s.Type == schema.SubnetPrivate, idPrefix(target) == "igw"; {
		case !private && !toInternet:
			warn("type", "is listed as "+string(s.Type), "route it to the internet gateway, make it Private")
		case private && !needsNAT(s) && target != s.Egress:
			warn("egress", "is said to leave through "+s.Egress, "correct egress or the route")
		case private && (toInternet || target == "" && in.cluster.Spec.EgressProxy == nil):
			warn("type", "is Private, so its machines have no public address", "route it to a NAT gateway")
		}
	}
	return nil
}

// tableOf gives a subnet's own route table, or else the VPC's main one.
func tableOf(subnetID string, tables []types.RouteTable) (main types.RouteTable) {
	for _, table := range tables {
		for _, a := range table.Associations {
			switch {
			case !isAssociated(a):
			case aws.ToString(a.SubnetId) == subnetID:
				return table
			case aws.ToBool(a.Main):
				main = table
			}
		}
	}
	return main
}

func defaultTarget(table types.RouteTable) string {
	for _, r := range table.Routes {
		if aws.ToString(r.DestinationCidrBlock) == anywhere && r.State != types.RouteStateBlackhole {
			return targetOf(r)
		}
	}
	return ""
}

// natAddresses finds the Elastic IPs that the cluster's NAT gateways are to have, and checks that they are free.
func (in *inspector) natAddresses(ctx context.Context) error {
	subnets := in.cluster.Spec.Subnets
	named := map[string][]string{}
	var users []int
	for i, s := range subnets {
		if !in.around.network.routes(s) || !in.checkNamedOwnSubnet(i, s) || !needsNAT(s) {
			continue
		}
		if s.Egress != "" {
			named["allocation-id"], users = append(named["allocation-id"], s.Egress), append(users, i)
		} else if s.PublicIP != "" {
			named["public-ip"], users = append(named["public-ip"], s.PublicIP), append(users, i)
		}
	}
	if len(users) == 0 {
		return nil
	}
	addresses := map[string]types.Address{}
	for name, values := range named {
		out, err := in.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: []types.Filter{filter(name, values...)}})
		if err != nil {
			return err
		}
		for _, a := range out.Addresses {
			addresses[aws.ToString(a.AllocationId)], addresses[aws.ToString(a.PublicIp)] = a, a
		}
	}
	zones, err := in.zonesOfOwnGateways(ctx)
	if err != nil {
		return err
	}
	in.around.network.allocations = map[string]string{}
	for _, i := range users {
		in.claimAddress(i, addresses[cmp.Or(subnets[i].Egress, subnets[i].PublicIP)], zones)
	}
	return nil
}

// zonesOfOwnGateways says, by allocation, which zone's NAT gateway holds it. One that is being deleted still does.
func (in *inspector) zonesOfOwnGateways(ctx context.Context) (map[string]string, error) {
	gateways, err := in.describeNATGateways(ctx, in.own.ours())
	zones := map[string]string{}
	for _, gateway := range gateways {
		if zone, ours := in.ownName(kindNATGateway, gateway.Tags); ours && (isLive(gateway) || gateway.State == types.NatGatewayStateDeleting) {
			for _, a := range gateway.NatGatewayAddresses {
				zones[aws.ToString(a.AllocationId)] = zone
			}
		}
	}
	return zones, err
}

// claimAddress enters the subnet's zone in zones, as the address's holder.
func (in *inspector) claimAddress(i int, a types.Address, zones map[string]string) {
	s, id := in.cluster.Spec.Subnets[i], aws.ToString(a.AllocationId)
	text, path := s.Egress, subnetField(i, "egress")
	if s.PublicIP != "" {
		text, path = s.PublicIP, subnetField(i, "publicIP")
		in.around.network.allocations[s.PublicIP] = id
	}
	switch holder := zones[id]; {
	case id == "":
		in.refuse(in.cluster.Source, path, "nat-address", fmt.Sprintf("there is no Elastic IP %s in %s", text, in.Name()), "check it, or leave it out to have one allocated")
	case holder != "" && holder != s.Zone:
		in.refuse(in.cluster.Source, path, "nat-address", fmt.Sprintf("%s belongs to the NAT gateway of %s", text, holder),
			"give each zone an address of its own; to move one, free it in an earlier commit")
	case holder == "" && aws.ToString(a.AssociationId) != "":
		in.refuse(in.cluster.Source, path, "nat-address", fmt.Sprintf("%s is in use by %s", text, cmp.Or(aws.ToString(a.InstanceId), aws.ToString(a.NetworkInterfaceId))),
			"name a free address; if a NAT gateway has this one, set egress to that gateway's id")
	default:
		zones[id] = s.Zone
	}
}

// checkNamedOwnSubnet makes the checks that validation left out when it took a
// subnet with an id to be borrowed, and reports whether the subnet can be routed.
func (in *inspector) checkNamedOwnSubnet(i int, s schema.Subnet) bool {
	if s.ID == "" || s.Type != schema.SubnetPrivate {
		return true
	}
	hasEdge := func(o schema.Subnet) bool {
		return o.Zone == s.Zone && o.Type != schema.SubnetPrivate && !isOutlying(o.Zone)
	}
	differs := func(o schema.Subnet) bool {
		return o.Zone == s.Zone && o.Type == s.Type && in.around.network.routes(o) && (o.Egress != s.Egress || o.PublicIP != s.PublicIP)
	}
	if subnets := in.cluster.Spec.Subnets; slices.ContainsFunc(subnets, differs) || needsNAT(s) && !slices.ContainsFunc(subnets, hasEdge) {
		in.refuse(in.cluster.Source, subnetField(i, "id"), "subnet-egress",
			fmt.Sprintf("%s is the cluster's own, so %s needs one way out for its private subnets, and a Utility subnet if that is a new NAT gateway", s.ID, s.Zone),
			"remove id, and follow what keelson validate then says")
		return false
	}
	return true
}
