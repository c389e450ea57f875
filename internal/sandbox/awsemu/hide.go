package awsemu

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// kind says how one kind of resource is created, listed and missed.
type kind struct {
	service, create, list string
	holder, id            string // the elements that hold the list and an item's id
	notFound              string
}

func kinds() []kind {
	return []kind{
		{EC2, "CreateVpc", "DescribeVpcs", "vpcSet", "vpcId", "InvalidVpcID.NotFound"},
		{EC2, "CreateSubnet", "DescribeSubnets", "subnetSet", "subnetId", "InvalidSubnetID.NotFound"},
		{EC2, "CreateDhcpOptions", "DescribeDhcpOptions", "dhcpOptionsSet", "dhcpOptionsId", "InvalidDhcpOptionID.NotFound"},
		{EC2, "CreateInternetGateway", "DescribeInternetGateways", "internetGatewaySet", "internetGatewayId", "InvalidInternetGatewayID.NotFound"},
		{EC2, "CreateNatGateway", "DescribeNatGateways", "natGatewaySet", "natGatewayId", "InvalidNatGatewayID.NotFound"},
		{EC2, "AllocateAddress", "DescribeAddresses", "addressesSet", "allocationId", "InvalidAllocationID.NotFound"},
		{EC2, "CreateRouteTable", "DescribeRouteTables", "routeTableSet", "routeTableId", "InvalidRouteTableID.NotFound"},
		{EC2, "CreateSecurityGroup", "DescribeSecurityGroups", "securityGroupInfo", "groupId", "InvalidGroup.NotFound"},
		{EC2, "CreateNetworkInterface", "DescribeNetworkInterfaces", "networkInterfaceSet", "networkInterfaceId", "InvalidNetworkInterfaceID.NotFound"},
		{EC2, "CreateVolume", "DescribeVolumes", "volumeSet", "volumeId", "InvalidVolume.NotFound"},
		{EC2, "ImportKeyPair", "DescribeKeyPairs", "keySet", "keyName", "InvalidKeyPair.NotFound"},
		{EC2, "CreateLaunchTemplate", "DescribeLaunchTemplates", "launchTemplates", "launchTemplateId", "InvalidLaunchTemplateId.NotFound"},
		{AutoScaling, "CreateAutoScalingGroup", "DescribeAutoScalingGroups", "AutoScalingGroups", "AutoScalingGroupName", "ValidationError"},
		{ELB, "CreateLoadBalancer", "DescribeLoadBalancers", "LoadBalancers", "LoadBalancerArn", "LoadBalancerNotFound"},
		{ELB, "CreateTargetGroup", "DescribeTargetGroups", "TargetGroups", "TargetGroupArn", "TargetGroupNotFound"},
		{IAM, "CreateRole", "ListRoles", "Roles", "RoleName", "NoSuchEntity"},
		{IAM, "CreateInstanceProfile", "ListInstanceProfiles", "InstanceProfiles", "InstanceProfileName", "NoSuchEntity"},
	}
}

// HideNew makes reads stale. What a matching call creates is missing from the next n calls that
// list its kind or name it: lists omit it, and calls that name it get the kind's NotFound error.
func HideNew(match Match, n int) Fault {
	h := &hider{hid: func() {}}
	return func(ctx context.Context, call Call, next Handler) Reply {
		return h.handle(ctx, call, next, func() int {
			if match(call) {
				return n
			}
			return 0
		})
	}
}

func createdBy(call Call) (kind, bool) {
	for _, k := range kinds() {
		if k.service == call.Service && k.create == call.Action {
			return k, true
		}
	}
	return kind{}, false
}

type hider struct {
	// limit, if set, is the longest that anything stays hidden.
	limit time.Duration
	// hid is told of each call from which something was hidden.
	hid func()

	mu      sync.Mutex
	created []*newResource
}

type newResource struct {
	kind       kind
	region, id string
	made       time.Time
	readsLeft  int
	omitted    bool // from the list whose pages are being read
}

// handle asks reads, after a create, how many calls are to miss what it made.
func (h *hider) handle(ctx context.Context, call Call, next Handler, reads func() int) Reply {
	omitted, named := h.hiddenFrom(call)
	if named != nil {
		h.hid()
		return named.notFound(call)
	}
	sent := time.Now()
	reply := next(ctx, call)
	if k, creates := createdBy(call); creates && reply.ok() {
		h.hide(&newResource{kind: k, region: call.Region, id: Created(call, reply), made: sent, readsLeft: reads()})
	}
	if !reply.ok() || len(omitted) == 0 {
		return reply
	}
	root, err := parseXML(reply.Body)
	if err != nil {
		return unreadable(call, err)
	}
	for _, resource := range omitted {
		if !resource.omitFrom(root) {
			continue
		}
		h.hid()
		// Auto Scaling answers a look-up of a missing group with an empty list.
		if namesItems(call) && call.Service != AutoScaling {
			return resource.notFound(call)
		}
	}
	reply.Body = root.bytes()
	return reply
}

func (h *hider) hide(made *newResource) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A create that is repeated with its client token makes nothing new.
	if !slices.ContainsFunc(h.created, func(r *newResource) bool { return r.kind == made.kind && r.region == made.region && r.id == made.id }) {
		h.created = append(h.created, made)
	}
}

func (h *hider) catchUp() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.created {
		r.readsLeft = 0
	}
}

// hiddenFrom spends one read of each resource that the call lists or names.
func (h *hider) hiddenFrom(call Call) (omitted []*newResource, named *newResource) {
	h.mu.Lock()
	defer h.mu.Unlock()
	firstPage := !call.Params.Has(pagingOf(call.Service).tokenParam)
	for _, r := range h.created {
		if h.limit > 0 && time.Since(r.made) > h.limit {
			r.readsLeft = 0
		}
		switch {
		case r.kind.service != call.Service || r.kind.create == call.Action || r.region != call.Region && call.Service != IAM:
		case r.kind.list == call.Action:
			if firstPage {
				r.omitted = r.readsLeft > 0
				r.readsLeft--
			}
			if r.omitted {
				omitted = append(omitted, r)
			}
		case r.readsLeft > 0 && r.namedBy(call):
			r.readsLeft--
			named = r
		}
	}
	return omitted, named
}

func (r *newResource) namedBy(call Call) bool {
	// Unlike an id, a name may be shared with a resource of another kind.
	if strings.HasSuffix(r.kind.id, "Name") {
		return call.Params.Get(strings.ToUpper(r.kind.id[:1])+r.kind.id[1:]) == r.id
	}
	for name, values := range call.Params {
		if values[0] == r.id && !strings.HasPrefix(name, "Filter") && !strings.HasPrefix(name, "Tag") {
			return true
		}
	}
	return false
}

func (r *newResource) omitFrom(root *element) (found bool) {
	list := root.find(r.kind.holder)
	if list == nil {
		return false
	}
	before := len(list.Children)
	list.Children = slices.DeleteFunc(list.Children, func(item *element) bool { return item.value(r.kind.id) == r.id })
	return len(list.Children) < before
}

func (r *newResource) notFound(call Call) Reply {
	err := Error{Code: r.kind.notFound, Message: "'" + r.id + "' does not exist"}
	if call.Service == IAM {
		err.Status = http.StatusNotFound
	}
	return err.Reply(call)
}
