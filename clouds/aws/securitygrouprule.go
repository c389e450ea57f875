package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"keelson/clouds"
)

const kindSecurityGroupRule = "SecurityGroupRule"

// securityGroupRule is ours when its group is, unless a Kubernetes controller or EC2 made it.
type securityGroupRule struct {
	group  clouds.Ref
	egress bool
	ports  ports
	// The other end is a group, or else a CIDR or a prefix list.
	peerGroup clouds.Ref
	peerRange string
	// These two are not compared. They are kept so that a rule is revoked just as it was read.
	peerAccount string
	description string
}

// ports is in the form in which EC2 reports it: -1 where the protocol has no range.
type ports struct {
	protocol string
	from, to int32
}

func allPorts() ports          { return newPorts("-1", 0, 0) }
func tcpPort(port int32) ports { return newPorts("tcp", port, port) }

func newPorts(protocol string, from, to int32) ports {
	protocol = cmp.Or(map[string]string{"6": "tcp", "17": "udp", "1": "icmp", "58": "icmpv6"}[protocol], protocol)
	if !slices.Contains([]string{"tcp", "udp", "icmp", "icmpv6"}, protocol) {
		from, to = -1, -1
	}
	return ports{protocol, from, to}
}

func (p ports) String() string {
	switch {
	case p.protocol == "-1":
		return "all"
	case p.from == -1 && !strings.HasPrefix(p.protocol, "icmp"):
		return "protocol " + p.protocol
	case p.from == -1:
		return p.protocol
	case p.from == p.to:
		return fmt.Sprintf("%s %d", p.protocol, p.from)
	}
	return fmt.Sprintf("%s %d-%d", p.protocol, p.from, p.to)
}

// name says all that identifies the rule, given what to call its groups.
func (r securityGroupRule) name(group, peerGroup string) string {
	direction := "from"
	if r.egress {
		direction = "to"
	}
	return fmt.Sprintf("%s: %s %s %s", group, r.ports, direction, cmp.Or(r.peerRange, peerGroup))
}

func (r securityGroupRule) id(c call) string {
	return r.name(*c.id(r.group), aws.ToString(c.id(r.peerGroup)))
}

func securityGroupRuleKind() kind[securityGroupRule] {
	return kind[securityGroupRule]{
		name: kindSecurityGroupRule, phase: clouds.Security, traits: clouds.Traits{Grant: true},
		fields: func(r securityGroupRule) []clouds.Field {
			return []clouds.Field{
				{Path: "group", Value: r.group, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "egress", Value: r.egress, Mode: clouds.ByReplacement},
				{Path: "ports", Value: r.ports.String(), Mode: clouds.ByReplacement},
				{Path: "peerGroup", Value: r.peerGroup, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "peerRange", Value: r.peerRange, Mode: clouds.ByReplacement},
				{Path: "description", Value: r.description, Mode: clouds.AtCreation},
			}
		},
		list: listRules, create: authorizeRule, delete: revokeRule,
	}
}

func listRules(ctx context.Context, s *survey) (all []found[securityGroupRule], err error) {
	groups, err := ourSecurityGroups(ctx, s)
	if err != nil {
		return nil, err
	}
	byID := map[string]found[types.SecurityGroup]{}
	for _, group := range groups {
		byID[group.id] = group
	}
	for _, group := range groups {
		for _, rule := range slices.Concat(splitRules(group.spec.IpPermissions, false), splitRules(group.spec.IpPermissionsEgress, true)) {
			rule.group = existing(kindSecurityGroup, &group.id)
			peer := rule.peerGroup.ID
			if known := byID[peer]; known.cluster == group.cluster {
				peer = known.name
			}
			all = append(all, found[securityGroupRule]{
				cluster: group.cluster, name: rule.name(group.name, peer), id: rule.name(group.id, rule.peerGroup.ID), spec: rule,
				foreign: rule.isControllers() || rule.isIPv6WayOut(),
			})
		}
	}
	return all, markControllerPeers(ctx, s, all)
}

func (r securityGroupRule) isControllers() bool {
	return strings.HasPrefix(r.description, "kubernetes.io/rule/") || strings.HasPrefix(r.description, "elbv2.k8s.aws/")
}

// isIPv6WayOut is true of the rule that EC2 gives each group in a VPC with an IPv6 range.
// A machine that gets an IPv6 address from a borrowed subnet needs it.
func (r securityGroupRule) isIPv6WayOut() bool {
	return r.egress && r.ports == allPorts() && r.peerRange == "::/0"
}

// splitRules undoes EC2's grouping of rules by port.
func splitRules(permissions []types.IpPermission, egress bool) (rules []securityGroupRule) {
	for _, permission := range permissions {
		add := func(group, peerRange, description *string) {
			rules = append(rules, securityGroupRule{
				egress:    egress,
				ports:     newPorts(aws.ToString(permission.IpProtocol), aws.ToInt32(permission.FromPort), aws.ToInt32(permission.ToPort)),
				peerGroup: existing(kindSecurityGroup, group), peerRange: aws.ToString(peerRange), description: aws.ToString(description),
			})
		}
		for _, peer := range permission.IpRanges {
			add(nil, peer.CidrIp, peer.Description)
		}
		for _, peer := range permission.Ipv6Ranges {
			add(nil, peer.CidrIpv6, peer.Description)
		}
		for _, peer := range permission.PrefixListIds {
			add(nil, peer.PrefixListId, peer.Description)
		}
		for _, peer := range permission.UserIdGroupPairs {
			add(peer.GroupId, nil, peer.Description)
			rules[len(rules)-1].peerAccount = aws.ToString(peer.UserId)
		}
	}
	return rules
}

// markControllerPeers spares the rules that admit a group which the cluster's controllers made for a Service.
func markControllerPeers(ctx context.Context, s *survey, rules []found[securityGroupRule]) error {
	var unknown []string
	for _, rule := range rules {
		if id := rule.spec.peerGroup.ID; id != "" && !rule.foreign && strings.HasSuffix(rule.name, id) {
			unknown = append(unknown, id)
		}
	}
	slices.Sort(unknown)
	peers := map[string]tags{}
	for ids := range slices.Chunk(slices.Compact(unknown), filterLimit) {
		groups, err := s.describeSecurityGroups(ctx, []types.Filter{filter("group-id", ids...)})
		if err != nil {
			return err
		}
		for _, group := range groups {
			peers[aws.ToString(group.GroupId)] = ec2Tags(group.Tags)
		}
	}
	for i, rule := range rules {
		peer := peers[rule.spec.peerGroup.ID]
		_, carriesName := peer[kubernetesTag(rule.cluster)]
		if peer[ownerTag] == "" && (carriesName || peer["KubernetesCluster"] == rule.cluster || peer["elbv2.k8s.aws/cluster"] == rule.cluster) {
			rules[i].foreign = true
		}
	}
	return nil
}

func (r securityGroupRule) permissions(c call) []types.IpPermission {
	permission, description := types.IpPermission{IpProtocol: &r.ports.protocol}, optional(r.description)
	if r.ports.protocol != "-1" {
		permission.FromPort, permission.ToPort = &r.ports.from, &r.ports.to
	}
	switch {
	case r.peerRange == "":
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: c.id(r.peerGroup), UserId: optional(r.peerAccount), Description: description}}
	case strings.HasPrefix(r.peerRange, "pl-"):
		permission.PrefixListIds = []types.PrefixListId{{PrefixListId: &r.peerRange, Description: description}}
	case strings.Contains(r.peerRange, ":"):
		permission.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: &r.peerRange, Description: description}}
	default:
		permission.IpRanges = []types.IpRange{{CidrIp: &r.peerRange, Description: description}}
	}
	return []types.IpPermission{permission}
}

func authorizeRule(ctx context.Context, c call, want securityGroupRule) (clouds.Created, error) {
	created, err := want.createAll(ctx, c, []securityGroupRule{want})
	// A new group comes with the rule that allows all egress.
	return created[0], unless(taken, err)
}

var _ batchable[securityGroupRule] = securityGroupRule{}

func (r securityGroupRule) batch() string {
	return fmt.Sprint(r.group.Name, "/", r.group.ID, "/", r.egress)
}

// createAll fails as a whole if the group has one of the rules already.
func (r securityGroupRule) createAll(ctx context.Context, c call, all []securityGroupRule) (created []clouds.Created, err error) {
	var permissions []types.IpPermission
	for _, rule := range all {
		created, permissions = append(created, clouds.Created{ID: rule.id(c)}), append(permissions, rule.permissions(c)...)
	}
	if r.egress {
		_, err = c.ec2.AuthorizeSecurityGroupEgress(ctx, &ec2.AuthorizeSecurityGroupEgressInput{GroupId: c.id(r.group), IpPermissions: permissions})
	} else {
		_, err = c.ec2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: c.id(r.group), IpPermissions: permissions})
	}
	return created, err
}

func revokeRule(ctx context.Context, c call, have securityGroupRule) error {
	group, permissions := c.id(have.group), have.permissions(c)
	// EC2 may answer that it matched no rule without calling that an error.
	unmatched := &smithy.GenericAPIError{Code: "InvalidPermission.NotFound", Message: "EC2 matched no rule"}
	if have.egress {
		out, err := c.ec2.RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: group, IpPermissions: permissions})
		if err == nil && len(out.UnknownIpPermissions) > 0 {
			return unmatched
		}
		return err
	}
	out, err := c.ec2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: group, IpPermissions: permissions})
	if err == nil && len(out.UnknownIpPermissions) > 0 {
		return unmatched
	}
	return err
}
