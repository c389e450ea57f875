package policy

import (
	"list"
	"math"
	"net"
	"strings"
)

rules: "networking-backend": {
	severity: "error"
	message:  "a cluster must have exactly one networking backend"
	cluster:  _
	let backends = [for name, _ in cluster.spec.networking {name}]
	violations: [
		if len(backends) == 0 {
			paths: ["spec.networking"]
			message: "spec.networking names no backend"
			fix:     "set exactly one, such as flannel: {backend: vxlan}; a key with no value needs {}"
		},
		if len(backends) > 1 {
			paths: ["spec.networking"]
			message: "spec.networking names \(len(backends)) backends: \(strings.Join(backends, ", "))"
			fix:     "keep exactly one"
		},
	]
}

// How a cluster's pods get their addresses and reach each other, by the field that decides it. The defaults are the add-ons'.
#Datapath: {
	networking: _
	choices: [for name, settings in networking for choice in [
		{field: "spec.networking", value: name},
		if name == "flannel" {{field: "spec.networking.flannel.backend", value: "\(settings.backend)"}},
		if name == "calico"
		let tunnel = *settings.encapsulationMode | "ipip"
		let mode = *settings["\(tunnel)Mode"] | [if *settings.crossSubnet | true {"CrossSubnet"}, "Always"][0] {
			{field: "spec.networking.calico", value: "\(tunnel) (\(mode))"}
		},
		if name == "cilium" {{field: "spec.networking.cilium.ipam", value: "\(*settings.ipam | "kubernetes")"}},
		if name == "cilium" if (*settings.ipam | "") != "eni" {{field: "spec.networking.cilium.tunnel", value: "\(*settings.tunnel | "vxlan")"}},
	] {choice}]
}

rules: "networking-change": {
	severity: "error"
	message:  "a live cluster must keep its networking backend, that backend's way of carrying traffic, and its pods' and Services' addresses"
	previous: _
	cluster:  _
	let before = (#Datapath & {networking: previous.spec.networking}).choices
	let after = (#Datapath & {networking: cluster.spec.networking}).choices
	violations: [for from in before for to in after if from.field == to.field if from.value != to.value {
		paths: [to.field]
		message: "\(to.field) would change from \(from.value) to \(to.value), which cuts the running pods off from each other"
		fix:     "keep \(from.value); for another network, make a new cluster and move the workloads to it"
	}, for field, is in {podCIDR: cluster.spec.podCIDR, serviceClusterIPRange: cluster.spec.serviceClusterIPRange}
		let was = {podCIDR: previous.spec.podCIDR, serviceClusterIPRange: previous.spec.serviceClusterIPRange}[field]
		let backends = [for name, _ in cluster.spec.networking {name}]
		if was != is

		// Nodes keep their parts of a range that is widened, but Calico's pool can't change. The VPC CNI uses none of it.
		if !(field == "podCIDR" && (list.Contains(backends, "amazonvpc") || !list.Contains(backends, "calico") && (#Ranges & {a: was, b: is}).aIsInside)) {
			paths: ["spec.\(field)", "spec.nonMasqueradeCIDR"]
			message: "spec.\(field) would change from \(was) to \(is), but what runs has its addresses from the first"
			fix:     "set \(field): \(was); for another range, make a new cluster and move the workloads to it"
		}]
}

rules: "flannel-udp": {
	severity: "warning"
	message:  "flannel must not use its slow udp backend"
	cluster:  _
	violations: [for name, settings in cluster.spec.networking if name == "flannel" if settings.backend == "udp" {
		paths: ["spec.networking.flannel.backend"]
		message: "flannel uses the udp backend, kOps' default, which is slow and meant for debugging"
		fix:     "set backend: vxlan before the cluster is made; a live cluster keeps its backend"
	}]
}

rules: "flannel-udp-architecture": {
	severity:      "error"
	message:       "flannel's udp backend needs x86_64 machines"
	instanceGroup: _
	facts:         _
	violations: [
		for name, settings in facts.networking if name == "flannel" if settings.backend == "udp"
		for machine in facts.machines if machine.known if !list.Contains(machine.architectures, "x86_64") {
			paths: [machine.path]
			message: "\(machine.name) is not x86_64, the only architecture for which flannel builds its udp backend"
			fix:     "set the cluster's flannel backend to vxlan, or choose another type"
		},
	]
}

// The VPC's ranges, each with the field that gives it.
#NetworkRanges: {
	first: _
	more:  _
	all: [
		{field: "networkCIDR", cidr: first},
		for i, range in more {
			field: "additionalNetworkCIDRs[\(i)]"
			cidr:  range
		},
	]
}

rules: "network-size": {
	severity: "error"
	message:  "a VPC's ranges must be from /16 to /28"
	cluster:  _
	violations: [
		for range in (#NetworkRanges & {first: cluster.spec.networkCIDR, more: *cluster.spec.additionalNetworkCIDRs | []}).all
		let bits = net.ParseCIDR(range.cidr).prefix_len
		if bits < 16 || bits > 28 {
			paths: ["spec.\(range.field)"]
			message: "spec.\(range.field) is \(range.cidr), but a VPC's range is from /16 to /28"
			fix:     "use a range such as 172.20.0.0/16"
		},
	]
}

rules: "subnet-size": {
	severity: "error"
	message:  "a subnet must be from /16 to /28"
	cluster:  _
	violations: [
		for i, subnet in cluster.spec.subnets if subnet.cidr != _|_
		let bits = net.ParseCIDR(subnet.cidr).prefix_len
		if bits < 16 || bits > 28 {
			paths: ["spec.subnets[\(i)].cidr"]
			message: "the subnet \(subnet.name) is \(subnet.cidr), but a subnet is from /16 to /28"
			fix:     "use a prefix length from 16 to 28"
		},
	]
}

rules: "subnet-outside-network": {
	severity: "error"
	message:  "a subnet must be inside one of the VPC's ranges"
	cluster:  _
	let ranges = [for range in (#NetworkRanges & {first: cluster.spec.networkCIDR, more: *cluster.spec.additionalNetworkCIDRs | []}).all {range.cidr}]
	let network = strings.Join(ranges, " or ")
	violations: [
		for i, subnet in cluster.spec.subnets if subnet.cidr != _|_
		if len([for range in ranges if (#Ranges & {a: subnet.cidr, b: range}).aIsInside {range}]) == 0 {
			paths: ["spec.subnets[\(i)].cidr"]
			message: "the subnet \(subnet.name), \(subnet.cidr), is not inside networkCIDR \(network)"
			fix:     "choose a range inside \(network), or add one that holds it to additionalNetworkCIDRs"
		},
	]
}

rules: "subnet-overlap": {
	severity: "error"
	message:  "subnets must not overlap"
	cluster:  _
	let written = [for i, subnet in cluster.spec.subnets if subnet.cidr != _|_ {
		index: i
		name:  subnet.name
		cidr:  subnet.cidr
		start: net.ParseCIDR(subnet.cidr).prefix_addr
	}]
	violations: [
		for subnet in written for earlier in written if earlier.index < subnet.index
		if net.InCIDR(subnet.start, earlier.cidr) || net.InCIDR(earlier.start, subnet.cidr) {
			paths: ["spec.subnets[\(subnet.index)].cidr"]
			message: "the subnet \(subnet.name), \(subnet.cidr), overlaps \(earlier.name), \(earlier.cidr)"
			fix:     "give each subnet a range of its own"
		},
	]
}

// With the Amazon VPC CNI, pods take the VPC's own addresses, so the rules on pods' ranges don't apply.
#HasOwnPodRange: {
	networking: _
	result: !list.Contains([for name, _ in networking {name}], "amazonvpc")
}

rules: "range-overlap": {
	severity: "error"
	message:  "the VPC, pods and services must not share addresses"
	cluster:  _
	let own = {
		nonMasqueradeCIDR: {field: "nonMasqueradeCIDR", cidr: cluster.spec.nonMasqueradeCIDR}
		podCIDR: {field: "podCIDR", cidr: cluster.spec.podCIDR}
		serviceClusterIPRange: {field: "serviceClusterIPRange", cidr: cluster.spec.serviceClusterIPRange}
	}
	let ranges = (#NetworkRanges & {first: cluster.spec.networkCIDR, more: *cluster.spec.additionalNetworkCIDRs | []}).all
	let pairs = [
		for range in ranges
		let wholeOverlaps = (#Ranges & {a: own.nonMasqueradeCIDR.cidr, b: range.cidr}).overlap
		for mine in [if wholeOverlaps {own.nonMasqueradeCIDR}, if !wholeOverlaps {own.podCIDR}, if !wholeOverlaps {own.serviceClusterIPRange}] {
			[mine, range]
		},
		[own.serviceClusterIPRange, own.podCIDR],
	]
	violations: [
		if (#HasOwnPodRange & {networking: cluster.spec.networking}).result
		for pair in pairs if (#Ranges & {a: pair[0].cidr, b: pair[1].cidr}).overlap {
			paths: ["spec.\(pair[0].field)", "spec.\(pair[1].field)"]
			message: "\(pair[0].field) \(pair[0].cidr) overlaps \(pair[1].field) \(pair[1].cidr)"
			fix:     "move one of them; machines, pods and services each need addresses of their own"
		},
		for i, range in ranges for j, earlier in ranges if j < i
		if (#Ranges & {a: range.cidr, b: earlier.cidr}).overlap {
			paths: ["spec.\(range.field)"]
			message: "\(range.field) \(range.cidr) overlaps \(earlier.field) \(earlier.cidr)"
			fix:     "remove it, or choose a range that the VPC does not have yet"
		},
	]
}

rules: "pod-range": {
	severity: "error"
	message:  "podCIDR must be from /8 to /24, and inside nonMasqueradeCIDR"
	cluster:  _
	let spec = cluster.spec
	let bits = net.ParseCIDR(spec.podCIDR).prefix_len
	let applies = (#HasOwnPodRange & {networking: spec.networking}).result
	violations: [
		if applies if !(#Ranges & {a: spec.podCIDR, b: spec.nonMasqueradeCIDR}).aIsInside {
			paths: ["spec.podCIDR"]
			message: "podCIDR \(spec.podCIDR) is not inside nonMasqueradeCIDR \(spec.nonMasqueradeCIDR)"
			fix:     "set nonMasqueradeCIDR: \(spec.podCIDR), or traffic between pods loses its source address"
		},
		// The controller manager divides the range into at most 2^16 parts.
		if applies if bits > 24 || bits < 8 {
			paths: ["spec.podCIDR", "spec.nonMasqueradeCIDR"]
			message: "podCIDR is \(spec.podCIDR), but it must be from /8 to /24, as each machine takes a /24 of it"
			fix:     "use a range such as 100.96.0.0/11"
		},
	]
}

rules: "pod-range-capacity": {
	severity: "warning"
	message:  "podCIDR must have a /24 for each machine that the groups can grow to"
	cluster:  _
	facts:    _
	let spec = cluster.spec
	let bits = net.ParseCIDR(spec.podCIDR).prefix_len
	violations: [
		if (#HasOwnPodRange & {networking: spec.networking}).result if bits <= 24
		let room = math.Round(math.Exp2(24 - bits))
		if room < facts.mostMachines {
			paths: ["spec.podCIDR", "spec.nonMasqueradeCIDR"]
			message: "podCIDR \(spec.podCIDR) has a /24 for \(room) machines, but the groups can grow to \(facts.mostMachines)"
			fix:     "widen podCIDR, which a live Calico cluster can't do, or lower the groups' maxSize"
		},
	]
}

rules: "service-range": {
	severity: "error"
	message:  "serviceClusterIPRange must be from /12 to /28"
	cluster:  _
	let range = cluster.spec.serviceClusterIPRange
	let bits = net.ParseCIDR(range).prefix_len
	violations: [if bits < 12 || bits > 28 {
		paths: ["spec.serviceClusterIPRange", "spec.nonMasqueradeCIDR"]
		message: "serviceClusterIPRange is \(range), but it must be from /12 to /28"
		fix:     "use a range such as 100.64.0.0/13"
	}]
}
