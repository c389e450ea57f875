package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"keelson/schema"
)

// mostRules is AWS's default quota of a security group's inbound rules, for each of IPv4 and IPv6.
const mostRules = 60

// mention is a place where a definition names something.
type mention struct {
	source schema.Source
	path   string
}

// securityGroupMentions lists, by id, where the cluster names groups that are not its own.
func securityGroupMentions(cluster *schema.Cluster) map[string][]mention {
	mentions := map[string][]mention{}
	note := func(source schema.Source, parent, override string, additional []string) {
		if override != "" {
			mentions[override] = append(mentions[override], mention{source, parent + ".securityGroupOverride"})
		}
		for i, id := range additional {
			mentions[id] = append(mentions[id], mention{source, fmt.Sprintf("%s.additionalSecurityGroups[%d]", parent, i)})
		}
	}
	if balancer := cluster.Spec.API.LoadBalancer; balancer != nil {
		note(cluster.Source, apiBalancerPath, balancer.SecurityGroupOverride, balancer.AdditionalSecurityGroups)
	}
	if bastion := cluster.Spec.Topology.Bastion; bastion != nil {
		note(cluster.Source, "spec.topology.bastion.loadBalancer", "", bastion.LoadBalancer.AdditionalSecurityGroups)
	}
	for _, group := range cluster.InstanceGroups {
		note(group.Source, "spec", group.Spec.SecurityGroupOverride, group.Spec.AdditionalSecurityGroups)
	}
	return mentions
}

// ownVPCs is empty until the cluster's VPC is made, and if the cluster borrows one.
func ownVPCs(ctx context.Context, s *survey, cluster string) (ids []string, err error) {
	vpcs, err := ourVPCs(ctx, s.whole.part(cluster))
	for _, vpc := range vpcs {
		ids = append(ids, vpc.id)
	}
	return ids, err
}

func (in *inspector) borrowedSecurityGroups(ctx context.Context) (err error) {
	mentions, groups := securityGroupMentions(in.cluster), map[string]types.SecurityGroup{}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(mentions)), filterLimit) {
		list, err := in.describeSecurityGroups(ctx, []types.Filter{filter("group-id", ids...)})
		if err != nil {
			return err
		}
		for _, group := range list {
			groups[aws.ToString(group.GroupId)] = group
		}
	}
	homes := []string{in.cluster.Spec.NetworkID}
	if homes[0] == "" && len(groups) > 0 {
		if homes, err = ownVPCs(ctx, in.own, in.cluster.Name); err != nil {
			return err
		}
	}
	for id, places := range mentions {
		if fault, fix := in.securityGroupFault(groups[id], homes); fault != "" {
			for _, at := range places {
				in.refuse(at.source, at.path, "security-group", "the security group "+id+" "+fault, fix)
			}
		}
	}
	return nil
}

func (in *inspector) securityGroupFault(group types.SecurityGroup, homes []string) (fault, fix string) {
	const oneTagged = "remove that tag from it, or name another group; Kubernetes needs exactly one tagged group on each node, which is Keelson's"
	t, name := ec2Tags(group.Tags), in.cluster.Name
	_, tagged := t[kubernetesTag(name)]
	switch {
	case group.GroupId == nil:
		return "is not in " + in.region, "correct the id, or create the group"
	case !slices.Contains(homes, aws.ToString(group.VpcId)):
		return "is in " + aws.ToString(group.VpcId) + ", which is not the cluster's VPC", "name a group in the cluster's VPC, or set spec.networkID to the group's"
	case t[ownerTag] == in.owner && t[clusterTag] == name:
		return "is one of the cluster's own", "remove it; Keelson attaches its own groups where they belong"
	case tagged:
		return "carries the cluster's tag " + kubernetesTag(name), oneTagged
	case t["KubernetesCluster"] == name:
		return "carries the cluster's tag KubernetesCluster", oneTagged
	}
	return "", ""
}

// peerPaths maps each range and prefix list of the cluster to where it is written.
func peerPaths(spec schema.ClusterSpec) map[string][]string {
	paths := map[string][]string{}
	for field, peers := range map[string][]string{
		"spec.kubernetesApiAccess": spec.KubernetesAPIAccess, "spec.reconcile.apiAccess": spec.Reconcile.APIAccess,
		"spec.sshAccess": spec.SSHAccess, "spec.nodePortAccess": spec.NodePortAccess,
	} {
		for i, peer := range peers {
			paths[peer] = append(paths[peer], fmt.Sprintf("%s[%d]", field, i))
		}
	}
	return paths
}

// prefixLists reads those that the cluster names, and refuses the missing ones.
func (in *inspector) prefixLists(ctx context.Context, paths map[string][]string) (map[string]types.ManagedPrefixList, error) {
	named := slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(peer string) bool { return !strings.HasPrefix(peer, "pl-") })
	lists := map[string]types.ManagedPrefixList{}
	for ids := range slices.Chunk(named, filterLimit) {
		input := &ec2.DescribeManagedPrefixListsInput{Filters: []types.Filter{filter("prefix-list-id", ids...)}}
		page, err := pages(ctx, ec2.NewDescribeManagedPrefixListsPaginator(in.ec2, input),
			func(page *ec2.DescribeManagedPrefixListsOutput) []types.ManagedPrefixList { return page.PrefixLists })
		if err != nil {
			return nil, err
		}
		for _, list := range page {
			lists[aws.ToString(list.PrefixListId)] = list
		}
	}
	for _, id := range without(named, slices.Collect(maps.Keys(lists))) {
		for _, path := range paths[id] {
			in.refuse(in.cluster.Source, path, "prefix-list", fmt.Sprintf("%s has no prefix list %s that this account can use", in.region, id),
				"correct the id, or have the list shared with the account")
		}
	}
	return lists, nil
}

// securityGroupSizes counts inbound rules as EC2 does, for which a prefix list is as many as it may have entries.
func (in *inspector) securityGroupSizes(ctx context.Context) error {
	paths := peerPaths(in.cluster.Spec)
	lists, err := in.prefixLists(ctx, paths)
	if err != nil {
		return err
	}
	f := newFirewall(in.cluster)
	for _, group := range f.groups {
		var ipv4, ipv6, heaviest int32
		var path string
		for _, rule := range f.rules {
			list := lists[rule.peerRange]
			weight := max(1, aws.ToInt32(list.MaxEntries))
			switch {
			case rule.egress || rule.group.Name != group:
				continue
			case rule.peerRange == "":
				ipv4, ipv6 = ipv4+1, ipv6+1
				continue
			case strings.Contains(rule.peerRange, ":") || aws.ToString(list.AddressFamily) == "IPv6":
				ipv6 += weight
			default:
				ipv4 += weight
			}
			if weight > heaviest {
				heaviest, path = weight, slices.Min(paths[rule.peerRange])
			}
		}
		if count, most := max(ipv4, ipv6), cmp.Or(in.cluster.Spec.Reconcile.Quotas.SecurityGroupRules, mostRules); int(count) > most {
			in.refuse(in.cluster.Source, path, "security-group-limit",
				fmt.Sprintf("the security group %s needs %d inbound rules, counting a prefix list as its maximum size, and AWS allows %d", group, count, most),
				"lower a list's maximum entries, merge ranges, or move some to a security group of your own in additionalSecurityGroups")
		}
	}
	return nil
}
