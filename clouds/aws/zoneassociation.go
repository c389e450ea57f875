package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"keelson/clouds"
)

const kindZoneAssociation = "ZoneAssociation"

// zoneAssociation lets the cluster's own VPC resolve a private zone. It is ours because the VPC is.
type zoneAssociation struct {
	bookmark clouds.Ref
	zone     string
	vpc      clouds.Ref
}

func zoneAssociationKind() kind[zoneAssociation] {
	return kind[zoneAssociation]{
		name: kindZoneAssociation, phase: clouds.Compute, apart: true,
		fields: func(a zoneAssociation) []clouds.Field {
			return []clouds.Field{
				{Path: "zone", Value: a.zone, Mode: clouds.ByReplacement},
				{Path: "vpc", Value: a.vpc, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "bookmark", Value: a.bookmark, Mode: clouds.ByReplacement, Occupies: true},
			}
		},
		list: listZoneAssociations, create: associateZone, delete: disassociateZone,
	}
}

func hasVPC(vpcs []types.VPC, id string) bool {
	return slices.ContainsFunc(vpcs, func(vpc types.VPC) bool { return aws.ToString(vpc.VPCId) == id })
}

func listZoneAssociations(ctx context.Context, s *survey) (all []found[zoneAssociation], err error) {
	groups, err := controlPlaneGroups(ctx, s)
	if err != nil {
		return nil, err
	}
	vpcs := map[string]clouds.Ref{}
	for _, group := range groups {
		vpcs[group.id] = existing(kindVPC, group.spec.VpcId)
	}
	bookmarks, err := listDNSBookmarks(ctx, s)
	var candidates []found[zoneAssociation]
	for _, bookmark := range bookmarks {
		if place := parseDNSPlace(bookmark.name); place.record == "" {
			spec := zoneAssociation{bookmark: existing(kindDNSBookmark, &bookmark.id), zone: place.zone, vpc: vpcs[bookmark.spec.group.ID]}
			candidates = append(candidates, found[zoneAssociation]{cluster: bookmark.cluster, spec: spec})
		}
	}
	all = detail(s, candidates, func(f *found[zoneAssociation]) error { return readZoneAssociation(ctx, s, f) })
	return slices.DeleteFunc(all, func(f found[zoneAssociation]) bool { return f.id == "" }), err
}

// readZoneAssociation gives an id to one that exists. A bookmark is no proof, so the VPC's tags are read too.
func readZoneAssociation(ctx context.Context, s *survey, f *found[zoneAssociation]) error {
	out, err := s.route53.GetHostedZone(ctx, &route53.GetHostedZoneInput{Id: &f.spec.zone})
	if err != nil || !hasVPC(out.VPCs, f.spec.vpc.ID) {
		return unless(missing, err)
	}
	own, err := ownVPCs(ctx, s, f.cluster)
	if slices.Contains(own, f.spec.vpc.ID) {
		f.name, f.id = plainName(out.HostedZone.Name), f.spec.zone+"/"+f.spec.vpc.ID
		// Route 53 keeps a private zone's last VPC.
		f.foreign = len(out.VPCs) == 1
	}
	return err
}

func (a zoneAssociation) network(c call) *types.VPC {
	return &types.VPC{VPCId: c.id(a.vpc), VPCRegion: types.VPCRegion(c.region)}
}

func associateZone(ctx context.Context, c call, want zoneAssociation) (clouds.Created, error) {
	_, err := c.route53.AssociateVPCWithHostedZone(ctx, &route53.AssociateVPCWithHostedZoneInput{HostedZoneId: &want.zone, VPC: want.network(c)})
	return clouds.Created{ID: want.zone + "/" + *c.id(want.vpc)}, err
}

func disassociateZone(ctx context.Context, c call, have zoneAssociation) error {
	_, err := c.route53.DisassociateVPCFromHostedZone(ctx, &route53.DisassociateVPCFromHostedZoneInput{HostedZoneId: &have.zone, VPC: have.network(c)})
	return err
}
