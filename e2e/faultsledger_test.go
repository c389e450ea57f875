package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/internal/sandbox"
	"keelson/internal/sandbox/awsemu"
)

// ledger is everything in the account, with all of its fields, read from moto and not through keelson.
type ledger struct {
	entries snapshot
	// names gives the Name tag of each EC2 resource that has one.
	names map[string]string
}

// motoHost is in a queue's URL, and differs between copies of an account.
var motoHost = regexp.MustCompile(`http://[^/]+`)

func (w *world) ledger() ledger {
	w.Helper()
	l := ledger{entries: snapshot{}, names: map[string]string{}}
	for _, read := range []func(ledger){w.enterNetwork, w.enterMachines, w.enterBalancers, w.enterIAM, w.enterZones, w.enterBuckets} {
		read(l)
	}
	events := snapshot{}
	w.readEvents(events)
	for title, text := range events {
		l.entries[motoHost.ReplaceAllString(title, "")] = text
	}
	return l
}

func (l ledger) enter(id *string, tags []types.Tag, parts ...any) {
	l.entries.put(*id, parts...)
	if at := slices.IndexFunc(tags, func(tag types.Tag) bool { return *tag.Key == "Name" }); at >= 0 {
		l.names[*id] = *tags[at].Value
	}
}

func (w *world) enterNetwork(l ledger) {
	ctx := w.Context()
	for _, r := range must(w.ec2.DescribeVpcs(ctx, nil))(w).Vpcs {
		in := &ec2.DescribeVpcAttributeInput{VpcId: r.VpcId, Attribute: types.VpcAttributeNameEnableDnsHostnames}
		l.enter(r.VpcId, r.Tags, r, must(w.ec2.DescribeVpcAttribute(ctx, in))(w).EnableDnsHostnames)
	}
	for _, r := range must(w.ec2.DescribeDhcpOptions(ctx, nil))(w).DhcpOptions {
		l.enter(r.DhcpOptionsId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeSubnets(ctx, nil))(w).Subnets {
		r.AvailableIpAddressCount = nil // Moto miscounts it.
		l.enter(r.SubnetId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeInternetGateways(ctx, nil))(w).InternetGateways {
		l.enter(r.InternetGatewayId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeAddresses(ctx, nil))(w).Addresses {
		l.enter(r.AllocationId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeNatGateways(ctx, nil))(w).NatGateways {
		if r.State != types.NatGatewayStateDeleted {
			l.enter(r.NatGatewayId, r.Tags, r)
		}
	}
	for _, r := range must(w.ec2.DescribeRouteTables(ctx, nil))(w).RouteTables {
		l.enter(r.RouteTableId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeSecurityGroups(ctx, nil))(w).SecurityGroups {
		l.enter(r.GroupId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeNetworkInterfaces(ctx, nil))(w).NetworkInterfaces {
		l.enter(r.NetworkInterfaceId, r.TagSet, r)
	}
}

func (w *world) enterMachines(l ledger) {
	ctx := w.Context()
	for _, reservation := range must(w.ec2.DescribeInstances(ctx, nil))(w).Reservations {
		for _, r := range reservation.Instances {
			if r.State.Name != types.InstanceStateNameTerminated {
				l.enter(r.InstanceId, r.Tags, r)
			}
		}
	}
	for _, r := range must(w.ec2.DescribeVolumes(ctx, nil))(w).Volumes {
		l.enter(r.VolumeId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeKeyPairs(ctx, nil))(w).KeyPairs {
		l.enter(r.KeyPairId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeLaunchTemplates(ctx, nil))(w).LaunchTemplates {
		l.enter(r.LaunchTemplateId, r.Tags, r)
	}
	for _, r := range must(w.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{"$Latest"}}))(w).LaunchTemplateVersions {
		script := must(base64.StdEncoding.DecodeString(aws.ToString(r.LaunchTemplateData.UserData)))(w)
		r.LaunchTemplateData.UserData = new(string(script))
		l.entries.put("latest version of "+*r.LaunchTemplateId, r)
	}
	for _, r := range w.scalingGroups() {
		in := &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: r.AutoScalingGroupName}
		l.entries.put("scaling group "+*r.AutoScalingGroupName, r, must(w.scaling.DescribeLifecycleHooks(ctx, in))(w).LifecycleHooks)
	}
}

func (w *world) enterBalancers(l ledger) {
	ctx := w.Context()
	tagsOf := func(arn *string) any {
		return must(w.elb.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: []string{*arn}}))(w).TagDescriptions
	}
	for _, r := range must(w.elb.DescribeLoadBalancers(ctx, nil))(w).LoadBalancers {
		r.State = nil // It changes by being read.
		l.entries.put("load balancer "+*r.LoadBalancerName, r, tagsOf(r.LoadBalancerArn),
			must(w.elb.DescribeListeners(ctx, &elb.DescribeListenersInput{LoadBalancerArn: r.LoadBalancerArn}))(w).Listeners,
			must(w.elb.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerArn: r.LoadBalancerArn}))(w).Attributes)
	}
	for _, r := range must(w.elb.DescribeTargetGroups(ctx, nil))(w).TargetGroups {
		l.entries.put("target group "+*r.TargetGroupName, r, tagsOf(r.TargetGroupArn),
			must(w.elb.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: r.TargetGroupArn}))(w).TargetHealthDescriptions,
			must(w.elb.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: r.TargetGroupArn}))(w).Attributes)
	}
}

func (w *world) enterIAM(l ledger) {
	in := &iam.GetAccountAuthorizationDetailsInput{Filter: []iamtypes.EntityType{iamtypes.EntityTypeRole}}
	for _, r := range must(w.iam.GetAccountAuthorizationDetails(w.Context(), in))(w).RoleDetailList {
		l.entries.put("role "+*r.RoleName, r)
	}
	w.readIdentities(l.entries)
}

func (w *world) enterZones(l ledger) {
	for _, zone := range must(w.route53().ListHostedZones(w.Context(), nil))(w).HostedZones {
		for _, r := range must(w.route53().ListResourceRecordSets(w.Context(), &route53.ListResourceRecordSetsInput{HostedZoneId: zone.Id}))(w).ResourceRecordSets {
			l.entries.put(fmt.Sprint("record ", r.Type, " ", *r.Name), r)
		}
	}
}

// enterBuckets leaves out what the state store has on the small cluster, and counts its snapshots as one:
// a deletion that is cut off before it has noted its last snapshot rightly takes another.
func (w *world) enterBuckets(l ledger) {
	ctx := w.Context()
	for _, bucket := range must(w.s3.ListBuckets(ctx, nil))(w).Buckets {
		settings := []any{}
		// A setting that is not there is an error.
		if out, err := w.s3.GetBucketPolicy(ctx, &s3.GetBucketPolicyInput{Bucket: bucket.Name}); err == nil {
			settings = append(settings, out.Policy)
		}
		if out, err := w.s3.GetPublicAccessBlock(ctx, &s3.GetPublicAccessBlockInput{Bucket: bucket.Name}); err == nil {
			settings = append(settings, out.PublicAccessBlockConfiguration)
		}
		l.entries.put("bucket "+*bucket.Name, settings...)
		for _, object := range must(w.s3.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket.Name}))(w).Contents {
			switch key := *object.Key; {
			case *bucket.Name == sandbox.StateBucket && !strings.Contains(key, nextDoor):
			case strings.HasPrefix(key, "backups/"+small+"/"):
				l.entries.put("the snapshots of " + small)
			default:
				l.entries.put("s3://"+*bucket.Name+"/"+key, object.ETag)
			}
		}
	}
}

// since says what has come, gone and changed, in a form that is the same for two runs that did the
// same. A resource that was replaced by its like shows as one that went and one that came.
func (l ledger) since(before ledger) snapshot {
	names := maps.Clone(before.names)
	maps.Copy(names, l.names)
	plain := func(text string) string {
		text = awsemu.ID.ReplaceAllStringFunc(text, func(id string) string { return id[:strings.LastIndex(id, "-")+1] + "(" + names[id] + ")" })
		return awsemu.Mask(byChance.ReplaceAllString(text, "*"))
	}
	verbatim := func(text string) string { return text }
	alike := map[string][]string{}
	for title, now := range l.entries {
		if was, existed := before.entries[title]; !existed {
			alike["new "+plain(title)] = append(alike["new "+plain(title)], canonical(now, plain))
		} else if was != now && canonical(was, verbatim) != canonical(now, verbatim) {
			alike["changed "+plain(title)] = append(alike["changed "+plain(title)], canonical(now, plain))
		}
	}
	for title := range before.entries {
		if _, exists := l.entries[title]; !exists {
			alike["deleted "+plain(title)] = append(alike["deleted "+plain(title)], "")
		}
	}
	changes := snapshot{}
	for title, texts := range alike {
		for i, text := range slices.Sorted(slices.Values(texts)) {
			changes[fmt.Sprintf("%s #%d", title, i+1)] = text
		}
	}
	return changes
}

// byChance matches times, UUIDs, instance profiles' ids, MAC addresses, and host names that hold an address.
var byChance = regexp.MustCompile(`^\d{4}-\d\d-\d\dT.*|^\d{10}(\.\d+)?$|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|^[0-9a-z]{20}$|^([0-9a-f]{2}:){5}[0-9a-f]{2}$|\b(ip|ec2)(-\d+){4}`)

// canonical gives a JSON text with its strings rewritten, its lists sorted and its nulls left out.
func canonical(text string, rewrite func(string) string) string {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	var spell func(any) string
	spell = func(value any) string {
		var parts []string
		switch value := value.(type) {
		case string:
			return rewrite(value)
		case []any:
			for _, item := range value {
				parts = append(parts, spell(item))
			}
		case map[string]any:
			for key, item := range value {
				if item != nil {
					parts = append(parts, key+": "+spell(item))
				}
			}
		default:
			return fmt.Sprint(value)
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return spell(value)
}
