package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"keelson/clouds"
)

const kindStrayAddress = "Address"

// membersAt refers to the interfaces and Elastic IPs that have these addresses.
// An address that is none of the cluster's stands for itself.
func membersAt(ctx context.Context, s *survey, cluster string, addresses []string) (refs []clouds.Ref, err error) {
	interfaces, err := ourNetworkInterfaces(ctx, s.whole.part(cluster))
	holders := map[string]clouds.Ref{}
	for _, f := range interfaces {
		n := f.spec
		holders[aws.ToString(n.PrivateIpAddress)] = existing(kindNetworkInterface, n.NetworkInterfaceId)
		if public := n.Association; public != nil {
			holders[aws.ToString(public.PublicIp)] = existing(kindMemberAddress, public.AllocationId)
		}
	}
	for _, address := range addresses {
		ref := holders[address]
		if ref.IsZero() {
			ref = existing(kindStrayAddress, &address)
		}
		refs = append(refs, ref)
	}
	return refs, err
}

// addressesOf reads the address of each member. The references are all to interfaces, or all to Elastic IPs.
func addressesOf(ctx context.Context, c call, members []clouds.Ref) (addresses []string, err error) {
	ids, byID := c.ids(members), map[string]string{}
	if members[0].Kind == kindMemberAddress {
		out, err := c.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{AllocationIds: ids})
		if err != nil {
			return nil, err
		}
		for _, a := range out.Addresses {
			byID[aws.ToString(a.AllocationId)] = aws.ToString(a.PublicIp)
		}
	} else {
		out, err := c.ec2.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: ids})
		if err != nil {
			return nil, err
		}
		for _, n := range out.NetworkInterfaces {
			byID[aws.ToString(n.NetworkInterfaceId)] = aws.ToString(n.PrivateIpAddress)
		}
	}
	for _, id := range ids {
		if byID[id] == "" {
			return nil, notVisible("the address of " + id)
		}
		addresses = append(addresses, byID[id])
	}
	return addresses, nil
}
