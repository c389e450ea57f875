package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"keelson/clouds"
)

const kindVPC = "VPC"

type vpc struct {
	cidr         string
	dnsSupport   bool
	dnsHostnames bool
	dhcpOptions  clouds.Ref
}

func vpcKind() kind[vpc] {
	return kind[vpc]{
		name: kindVPC, phase: clouds.Network, apart: true, traits: clouds.Traits{Vital: true, Repeat: clouds.RepeatDuplicates},
		fields: func(v vpc) []clouds.Field {
			return []clouds.Field{
				{Path: "cidr", Value: v.cidr, Mode: clouds.ByReplacement},
				{Path: "dnsSupport", Value: v.dnsSupport},
				{Path: "dnsHostnames", Value: v.dnsHostnames, Deferred: true},
				{Path: "dhcpOptions", Value: v.dhcpOptions, Deferred: true},
			}
		},
		list: listVPCs, create: createVPC, update: updateVPC, delete: deleteVPC, retag: retagEC2,
	}
}

func (l *location) describeVPCs(ctx context.Context, filters []types.Filter) ([]types.Vpc, error) {
	return pages(ctx, ec2.NewDescribeVpcsPaginator(l.ec2, &ec2.DescribeVpcsInput{Filters: filters, MaxResults: aws.Int32(1000)}),
		func(page *ec2.DescribeVpcsOutput) []types.Vpc { return page.Vpcs })
}

func ourVPCs(ctx context.Context, s *survey) ([]found[types.Vpc], error) {
	return together(ctx, s, kindVPC, func(ctx context.Context, s *survey) (all []found[types.Vpc], err error) {
		vpcs, err := s.describeVPCs(ctx, s.ours())
		for _, v := range vpcs {
			if f, ours := claim[types.Vpc](s, kindVPC, v.VpcId, ec2Tags(v.Tags)); ours {
				f.spec = v
				all = append(all, f)
			}
		}
		return all, err
	})
}

func listVPCs(ctx context.Context, s *survey) (all []found[vpc], err error) {
	vpcs, err := ourVPCs(ctx, s)
	for _, v := range vpcs {
		all = append(all, withSpec(v, vpc{cidr: aws.ToString(v.spec.CidrBlock), dhcpOptions: existing(kindDHCPOptions, v.spec.DhcpOptionsId)}))
	}
	return detail(s, all, func(f *found[vpc]) (err error) {
		f.spec.dnsSupport, f.spec.dnsHostnames, err = s.readVPCNames(ctx, f.id)
		return err
	}), err
}

// readVPCNames reads a VPC's two DNS attributes.
func (l *location) readVPCNames(ctx context.Context, id string) (support, hostnames bool, err error) {
	var group errgroup.Group
	read := func(attribute types.VpcAttributeName, on *bool) {
		group.Go(func() error {
			out, err := l.ec2.DescribeVpcAttribute(ctx, &ec2.DescribeVpcAttributeInput{VpcId: &id, Attribute: attribute})
			if err == nil && attribute == types.VpcAttributeNameEnableDnsSupport {
				*on = isOn(out.EnableDnsSupport)
			} else if err == nil {
				*on = isOn(out.EnableDnsHostnames)
			}
			return err
		})
	}
	read(types.VpcAttributeNameEnableDnsSupport, &support)
	read(types.VpcAttributeNameEnableDnsHostnames, &hostnames)
	err = group.Wait()
	return support, hostnames, err
}

func isOn(attribute *types.AttributeBooleanValue) bool {
	return attribute != nil && aws.ToBool(attribute.Value)
}

func switchedTo(on bool) *types.AttributeBooleanValue {
	return &types.AttributeBooleanValue{Value: &on}
}

func createVPC(ctx context.Context, c call, want vpc) (clouds.Created, error) {
	out, err := c.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: &want.cidr, TagSpecifications: c.tags.on(types.ResourceTypeVpc)}, once)
	if err != nil {
		return clouds.Created{}, err
	}
	return clouds.Created{ID: aws.ToString(out.Vpc.VpcId)}, nil
}

// updateVPC sets one attribute a call, as EC2 demands, and hostnames only once DNS is on.
func updateVPC(ctx context.Context, c call, _, want vpc) (err error) {
	if c.changes("dnsSupport") {
		_, err = c.ec2.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{VpcId: &c.ID, EnableDnsSupport: switchedTo(want.dnsSupport)})
	}
	if err == nil && c.changes("dnsHostnames") {
		_, err = c.ec2.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{VpcId: &c.ID, EnableDnsHostnames: switchedTo(want.dnsHostnames)})
	}
	if err == nil && c.changes("dhcpOptions") {
		_, err = c.ec2.AssociateDhcpOptions(ctx, &ec2.AssociateDhcpOptionsInput{VpcId: &c.ID, DhcpOptionsId: c.id(want.dhcpOptions)})
	}
	return err
}

func deleteVPC(ctx context.Context, c call, _ vpc) error {
	_, err := c.ec2.DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: &c.ID})
	return err
}
