package aws

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"keelson/clouds"
)

const kindDNSRecord = "DNSRecord"

// dnsRecord is an A record, which is ours when its companion TXT record says so.
type dnsRecord struct {
	bookmark clouds.Ref
	dnsPlace
	// It is an alias of a load balancer, or else holds the members' addresses.
	balancer clouds.Ref
	members  []clouds.Ref
	ttl      int32
}

func dnsRecordKind() kind[dnsRecord] {
	return kind[dnsRecord]{
		name: kindDNSRecord, phase: clouds.Compute, apart: true,
		fields: func(r dnsRecord) []clouds.Field {
			return []clouds.Field{
				{Path: "zone", Value: r.zone, Mode: clouds.ByReplacement},
				{Path: "name", Value: r.record, Mode: clouds.ByReplacement},
				{Path: "bookmark", Value: r.bookmark, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "loadBalancer", Value: r.balancer},
				{Path: "members", Value: r.members},
				{Path: "ttl", Value: r.ttl},
			}
		},
		list: listDNSRecords, create: createDNSRecord, update: updateDNSRecord, delete: deleteDNSRecord,
	}
}

func (r dnsRecord) outputs() map[string]string {
	return map[string]string{clouds.PublishedName: r.record}
}

func listDNSRecords(ctx context.Context, s *survey) (all []found[dnsRecord], err error) {
	bookmarks, err := listDNSBookmarks(ctx, s)
	var candidates []found[dnsRecord]
	for _, bookmark := range bookmarks {
		if spec := (dnsRecord{bookmark: existing(kindDNSBookmark, &bookmark.id), dnsPlace: parseDNSPlace(bookmark.name)}); spec.record != "" {
			candidates = append(candidates, found[dnsRecord]{cluster: bookmark.cluster, name: spec.record, spec: spec, outputs: spec.outputs()})
		}
	}
	for _, f := range detail(s, candidates, func(f *found[dnsRecord]) error {
		sets, err := s.readRecordSets(ctx, f.spec.dnsPlace)
		if err != nil || !s.ownsRecord(f.cluster, sets) {
			return unless(missing, err)
		}
		f.id = f.spec.String()
		return readTarget(ctx, s, f, sets.address)
	}) {
		if f.id != "" {
			all = append(all, f)
		}
	}
	return all, err
}

// readTarget fills in where a record leads. One that has only its companion left leads nowhere.
func readTarget(ctx context.Context, s *survey, f *found[dnsRecord], set *types.ResourceRecordSet) (err error) {
	if set == nil {
		return nil
	}
	if set.AliasTarget == nil {
		f.spec.ttl = int32(aws.ToInt64(set.TTL))
		f.spec.members, err = membersAt(ctx, s, f.cluster, valuesOf(set))
		return err
	}
	target := strings.TrimPrefix(plainName(set.AliasTarget.DNSName), "dualstack.")
	f.spec.balancer = existing(kindLoadBalancer, &target)
	balancers, err := ourLoadBalancers(ctx, s)
	for _, balancer := range balancers {
		if plainName(balancer.spec.DNSName) == target {
			f.spec.balancer = existing(kindLoadBalancer, &balancer.id)
		}
	}
	return err
}

// sets spells the record and its companion as Route 53 takes them.
func (r dnsRecord) sets(ctx context.Context, c call) (recordSets, error) {
	sets := recordSets{
		address: &types.ResourceRecordSet{Name: new(r.record + "."), Type: types.RRTypeA},
		companion: &types.ResourceRecordSet{
			Name: new(companionPrefix + r.record + "."), Type: types.RRTypeTxt, TTL: aws.Int64(recordTTL),
			ResourceRecords: []types.ResourceRecord{{Value: new(c.companionText(c.cluster))}},
		},
	}
	if r.balancer.IsZero() {
		addresses, err := addressesOf(ctx, c, r.members)
		sets.address.TTL = new(int64(r.ttl))
		for _, address := range addresses {
			sets.address.ResourceRecords = append(sets.address.ResourceRecords, types.ResourceRecord{Value: &address})
		}
		return sets, err
	}
	out, err := c.elb.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{*c.id(r.balancer)}})
	if err != nil {
		return sets, err
	}
	if len(out.LoadBalancers) == 0 {
		return sets, notVisible(*c.id(r.balancer))
	}
	sets.address.AliasTarget = &types.AliasTarget{DNSName: out.LoadBalancers[0].DNSName, HostedZoneId: out.LoadBalancers[0].CanonicalHostedZoneId}
	return sets, nil
}

func createDNSRecord(ctx context.Context, c call, want dnsRecord) (clouds.Created, error) {
	sets, err := want.sets(ctx, c)
	if err == nil {
		err = c.swapRecordSets(ctx, want.zone, recordSets{}, sets)
	}
	return clouds.Created{ID: want.String(), Outputs: want.outputs()}, err
}

func updateDNSRecord(ctx context.Context, c call, _, want dnsRecord) error {
	old, err := c.readRecordSets(ctx, want.dnsPlace)
	if err != nil {
		return err
	}
	if !c.ownsRecord(c.cluster, old) {
		return fmt.Errorf("the TXT record %s%s no longer names this cluster, so the record is left as it is: plan again", companionPrefix, want.record)
	}
	sets, err := want.sets(ctx, c)
	if err != nil {
		return err
	}
	return c.swapRecordSets(ctx, want.zone, old, sets)
}

func deleteDNSRecord(ctx context.Context, c call, have dnsRecord) error {
	old, err := c.readRecordSets(ctx, have.dnsPlace)
	if err != nil || !c.ownsRecord(c.cluster, old) {
		return err
	}
	return c.swapRecordSets(ctx, have.zone, old, recordSets{})
}
