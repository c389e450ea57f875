package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"keelson/clouds"
)

const kindSecurityGroup = "SecurityGroup"

type securityGroup struct {
	vpc         clouds.Ref
	name        string
	description string
}

func securityGroupKind() kind[securityGroup] {
	return kind[securityGroup]{
		name: kindSecurityGroup, phase: clouds.Security,
		fields: func(g securityGroup) []clouds.Field {
			return []clouds.Field{
				{Path: "vpc", Value: g.vpc, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "name", Value: g.name, Mode: clouds.AtCreation},
				{Path: "description", Value: g.description, Mode: clouds.AtCreation},
			}
		},
		list: listSecurityGroups, create: createSecurityGroup, delete: deleteSecurityGroup, retag: retagEC2,
	}
}

func (l *location) describeSecurityGroups(ctx context.Context, filters []types.Filter) ([]types.SecurityGroup, error) {
	return pages(ctx, ec2.NewDescribeSecurityGroupsPaginator(l.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: aws.Int32(1000)}),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
}

func ourSecurityGroups(ctx context.Context, s *survey) ([]found[types.SecurityGroup], error) {
	return together(ctx, s, kindSecurityGroup, func(ctx context.Context, s *survey) (all []found[types.SecurityGroup], err error) {
		groups, err := s.describeSecurityGroups(ctx, s.ours())
		for _, group := range groups {
			if f, ours := claim[types.SecurityGroup](s, kindSecurityGroup, group.GroupId, ec2Tags(group.Tags)); ours {
				f.spec = group
				all = append(all, f)
			}
		}
		return all, err
	})
}

// controlPlaneGroups are where each cluster keeps the resources that are only a tag, since every cluster has one.
func controlPlaneGroups(ctx context.Context, s *survey) ([]found[types.SecurityGroup], error) {
	groups, err := ourSecurityGroups(ctx, s)
	return slices.DeleteFunc(groups, func(f found[types.SecurityGroup]) bool { return f.name != controlPlaneName }), err
}

func tagGroup(ctx context.Context, c call, group clouds.Ref, key, value string) error {
	_, err := c.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{*c.id(group)}, Tags: tags{key: value}.forEC2()})
	return err
}

func untagGroup(ctx context.Context, c call, group clouds.Ref, key string) error {
	_, err := c.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{*c.id(group)}, Tags: []types.Tag{{Key: &key}}})
	return err
}

func listSecurityGroups(ctx context.Context, s *survey) (all []found[securityGroup], err error) {
	groups, err := ourSecurityGroups(ctx, s)
	for _, group := range groups {
		all = append(all, withSpec(group, securityGroup{vpc: existing(kindVPC, group.spec.VpcId)}))
	}
	return all, err
}

func createSecurityGroup(ctx context.Context, c call, want securityGroup) (clouds.Created, error) {
	out, err := c.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId: c.id(want.vpc), GroupName: &want.name, Description: &want.description,
		TagSpecifications: c.tags.on(types.ResourceTypeSecurityGroup),
	})
	if err != nil {
		return clouds.Created{}, err
	}
	return clouds.Created{ID: aws.ToString(out.GroupId)}, nil
}

func deleteSecurityGroup(ctx context.Context, c call, _ securityGroup) error {
	_, err := c.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &c.ID})
	return err
}
