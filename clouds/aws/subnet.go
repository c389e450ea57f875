package aws

import (
	"context"
	"maps"
	"net/netip"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"keelson/clouds"
)

const (
	kindSubnet = "Subnet"
	// rangeOutput lets a lost subnet have its range again.
	rangeOutput = "cidr"
	// subnetTagsTag says that the tags which controllers look for are left to others.
	subnetTagsTag = "keelson/subnet-tags"
)

type subnet struct {
	vpc  clouds.Ref
	zone string
	cidr string
	// within is the added range of the cluster's own VPC in which the subnet lies, if it is in one.
	within clouds.Ref
	// publicAddresses stays off: each launch template says for itself whether it wants one.
	publicAddresses bool
	hostnames       hostnames
}

// hostnames says what a subnet's instances are called, and whether the VPC's DNS answers for that.
type hostnames struct {
	style   types.HostnameType
	records bool
}

// hostnamesByID makes a host's name begin with its instance id, as its Node's does.
func hostnamesByID() hostnames { return hostnames{types.HostnameTypeResourceName, true} }

func subnetKind() kind[subnet] {
	return kind[subnet]{
		name: kindSubnet, phase: clouds.Network, traits: clouds.Traits{Vital: true},
		fields: func(s subnet) []clouds.Field {
			return []clouds.Field{
				{Path: "vpc", Value: s.vpc, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "zone", Value: s.zone, Mode: clouds.ByReplacement},
				{Path: "cidr", Value: s.cidr, Mode: clouds.ByReplacement},
				{Path: "within", Value: s.within, Mode: clouds.AtCreation, Occupies: true},
				{Path: "mapPublicIpOnLaunch", Value: s.publicAddresses},
				{Path: "hostnameType", Value: string(s.hostnames.style), Deferred: true},
				{Path: "hostnameRecords", Value: s.hostnames.records, Deferred: true},
			}
		},
		addresses: func(s subnet) netip.Prefix { return parseRange(s.cidr) },
		list:      listSubnets, create: createSubnet, update: updateSubnet, delete: deleteSubnet, retag: retagEC2,
	}
}

func (l *location) describeSubnets(ctx context.Context, filters []types.Filter) ([]types.Subnet, error) {
	return pages(ctx, ec2.NewDescribeSubnetsPaginator(l.ec2, &ec2.DescribeSubnetsInput{Filters: filters, MaxResults: aws.Int32(1000)}),
		func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
}

func listSubnets(ctx context.Context, s *survey) ([]found[subnet], error) {
	return together(ctx, s, kindSubnet, func(ctx context.Context, s *survey) (all []found[subnet], err error) {
		subnets, err := s.describeSubnets(ctx, s.ours())
		if err != nil {
			return nil, err
		}
		ranges, err := listVPCRanges(ctx, s)
		for _, n := range subnets {
			f, ours := claim[subnet](s, kindSubnet, n.SubnetId, ec2Tags(n.Tags))
			if !ours {
				continue
			}
			f.spec = subnet{
				vpc: existing(kindVPC, n.VpcId), zone: aws.ToString(n.AvailabilityZone), cidr: aws.ToString(n.CidrBlock),
				publicAddresses: aws.ToBool(n.MapPublicIpOnLaunch), hostnames: hostnamesByID(),
			}
			// What is not reported can't be said to differ.
			if names := n.PrivateDnsNameOptionsOnLaunch; names != nil {
				f.spec.hostnames = hostnames{names.HostnameType, aws.ToBool(names.EnableResourceNameDnsARecord)}
			}
			for _, r := range ranges {
				if r.spec.vpc == f.spec.vpc && holds(parseRange(r.spec.cidr), parseRange(f.spec.cidr)) {
					f.spec.within = existing(kindVPCRange, &r.id)
				}
			}
			if f.tags[subnetTagsTag] != "" {
				f.tags = f.tags.lessControllerTags(f.cluster)
			}
			f.outputs = map[string]string{rangeOutput: f.spec.cidr}
			all = append(all, f)
		}
		return all, err
	})
}

// lessControllerTags drops those by which Kubernetes' controllers choose a subnet.
func (t tags) lessControllerTags(cluster string) tags {
	kept := t.with()
	maps.DeleteFunc(kept, func(key, _ string) bool { return key == kubernetesTag(cluster) || strings.HasPrefix(key, rolePrefix) })
	return kept
}

func createSubnet(ctx context.Context, c call, want subnet) (clouds.Created, error) {
	out, err := c.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{
		VpcId: c.id(want.vpc), AvailabilityZone: &want.zone, CidrBlock: &want.cidr, TagSpecifications: c.tags.on(types.ResourceTypeSubnet),
	})
	if err != nil {
		return clouds.Created{}, err
	}
	return clouds.Created{ID: aws.ToString(out.Subnet.SubnetId), Outputs: map[string]string{rangeOutput: want.cidr}}, nil
}

// updateSubnet sets one attribute a call, as EC2 demands.
func updateSubnet(ctx context.Context, c call, _, want subnet) error {
	attributes := map[string]*ec2.ModifySubnetAttributeInput{
		"mapPublicIpOnLaunch": {MapPublicIpOnLaunch: switchedTo(want.publicAddresses)},
		"hostnameType":        {PrivateDnsHostnameTypeOnLaunch: want.hostnames.style},
		"hostnameRecords":     {EnableResourceNameDnsARecordOnLaunch: switchedTo(want.hostnames.records)},
	}
	for _, path := range c.changed {
		attributes[path].SubnetId = &c.ID
		if _, err := c.ec2.ModifySubnetAttribute(ctx, attributes[path]); err != nil {
			return err
		}
	}
	return nil
}

func deleteSubnet(ctx context.Context, c call, _ subnet) error {
	_, err := c.ec2.DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: &c.ID})
	return err
}
