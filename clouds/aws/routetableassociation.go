package aws

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"keelson/clouds"
)

const kindRouteTableAssociation = "RouteTableAssociation"

// routeTableAssociation is ours when its subnet is, whoever's table it names. Its
// id is its subnet's, since EC2 gives it a new handle with each new table.
type routeTableAssociation struct {
	subnet clouds.Ref
	table  clouds.Ref
	handle *string
}

func routeTableAssociationKind() kind[routeTableAssociation] {
	return kind[routeTableAssociation]{
		name: kindRouteTableAssociation, phase: clouds.Network,
		fields: func(a routeTableAssociation) []clouds.Field {
			return []clouds.Field{
				{Path: "subnet", Value: a.subnet, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "table", Value: a.table, Occupies: true},
			}
		},
		list: listAssociations, create: associateRouteTable, update: replaceAssociation, delete: disassociateRouteTable,
	}
}

// associations never deletes one with someone else's table: that is how a subnet with egress: External is routed.
type associations struct{ kind[routeTableAssociation] }

func (a associations) observe(ctx context.Context, s *survey) (map[string][]clouds.Resource, error) {
	byCluster, err := a.kind.observe(ctx, s)
	if err != nil {
		return nil, err
	}
	tables, err := ourRouteTables(ctx, s)
	owners := map[string]string{}
	for _, table := range tables {
		owners[table.id] = table.cluster
	}
	for cluster, resources := range byCluster {
		for i, resource := range resources {
			resources[i].Shared = owners[resource.Driver.(*driver[routeTableAssociation]).spec.table.ID] != cluster
		}
	}
	return byCluster, err
}

// listAssociations reads other people's tables only where a subnet has none of ours.
func listAssociations(ctx context.Context, s *survey) (all []found[routeTableAssociation], err error) {
	tables, err := ourRouteTables(ctx, s)
	if err != nil {
		return nil, err
	}
	subnets, err := listSubnets(ctx, s)
	if err != nil {
		return nil, err
	}
	unrouted := map[string]found[subnet]{}
	for _, subnet := range subnets {
		unrouted[subnet.id] = subnet
	}
	note := func(table types.RouteTable) {
		for _, a := range table.Associations {
			id := aws.ToString(a.SubnetId)
			if subnet, ours := unrouted[id]; ours && isAssociated(a) {
				delete(unrouted, id)
				all = append(all, found[routeTableAssociation]{cluster: subnet.cluster, name: subnet.name, id: id, spec: routeTableAssociation{
					subnet: existing(kindSubnet, &id), table: existing(kindRouteTable, table.RouteTableId), handle: a.RouteTableAssociationId,
				}})
			}
		}
	}
	for _, table := range tables {
		note(table.spec)
	}
	vpcs := map[string]bool{}
	for _, subnet := range unrouted {
		vpcs[subnet.spec.vpc.ID] = true
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(vpcs)), filterLimit) {
		others, err := s.describeRouteTables(ctx, []types.Filter{filter("vpc-id", ids...)})
		if err != nil {
			return nil, err
		}
		for _, table := range others {
			note(table)
		}
	}
	return all, nil
}

func isAssociated(a types.RouteTableAssociation) bool {
	return a.AssociationState == nil ||
		a.AssociationState.State == types.RouteTableAssociationStateCodeAssociated ||
		a.AssociationState.State == types.RouteTableAssociationStateCodeAssociating
}

func associateRouteTable(ctx context.Context, c call, want routeTableAssociation) (clouds.Created, error) {
	_, err := c.ec2.AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: c.id(want.table), SubnetId: c.id(want.subnet)})
	return clouds.Created{ID: *c.id(want.subnet)}, err
}

func replaceAssociation(ctx context.Context, c call, have, want routeTableAssociation) error {
	_, err := c.ec2.ReplaceRouteTableAssociation(ctx, &ec2.ReplaceRouteTableAssociationInput{AssociationId: have.handle, RouteTableId: c.id(want.table)})
	return err
}

func disassociateRouteTable(ctx context.Context, c call, have routeTableAssociation) error {
	_, err := c.ec2.DisassociateRouteTable(ctx, &ec2.DisassociateRouteTableInput{AssociationId: have.handle})
	return err
}
