package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

type fields = map[string]any

// generator makes valid definitions of the small cluster. What a live cluster can't change is drawn once.
type generator struct {
	*rand.Rand
	// policies, certificate and prefixList exist in the account.
	policies                []string
	certificate, prefixList string

	network     int
	private     bool
	written     bool
	memberZones string
	networking  fields
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.network, g.private, g.written = g.IntN(50), g.IntN(3) > 0, g.chance()
	g.memberZones = oneOf(g, "a", "b", "a", "aab", "abc")
	g.networking = oneOf(g, fields{"flannel": fields{"backend": "vxlan"}}, fields{"kubenet": fields{}}, fields{"calico": fields{}},
		fields{"cilium": fields{}}, fields{"amazonvpc": fields{}}, fields{"cni": fields{}})
	return g
}

func (g *generator) chance() bool { return g.IntN(2) == 0 }

func oneOf[T any](g *generator, items ...T) T { return items[g.IntN(len(items))] }

// someOf gives up to most of the items, in any order.
func someOf[T any](g *generator, most int, items ...T) []T {
	items = slices.Clone(items)
	g.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:g.IntN(min(most, len(items))+1)]
}

// maybe adds each of the fields, or not, and returns into.
func (g *generator) maybe(into, optional fields) fields {
	for _, name := range slices.Sorted(maps.Keys(optional)) {
		if g.IntN(5) < 2 {
			into[name] = optional[name]
		}
	}
	return into
}

// definition gives a file's text.
func (g *generator) definition() string {
	zones := []byte(g.memberZones + string(someOf(g, 2, []byte("abcd")...)))
	slices.Sort(zones)
	zones = slices.Compact(zones)
	spec, groups := fields{"kubernetesVersion": "1.34.3", "networkCIDR": fmt.Sprintf("10.%d.0.0/16", g.network), "networking": g.networking}, map[string]fields{}
	var subnets, members []fields
	for _, zone := range zones {
		subnets = append(subnets, g.subnets(zone)...)
	}
	g.Shuffle(len(subnets), func(i, j int) { subnets[i], subnets[j] = subnets[j], subnets[i] })
	private := g.private && g.IntN(4) > 0
	for i := range g.memberZones {
		name := fmt.Sprint("member-", i)
		groups[name] = g.maybe(fields{"role": "ControlPlane", "machineType": "m5.large", "subnets": subnetsIn(private, g.memberZones[i])}, g.machineSettings())
		members = append(members, g.maybe(fields{"name": fmt.Sprint("m", i), "instanceGroup": name}, fields{"volumeSize": 20, "volumeThroughput": 150 + g.IntN(100)}))
	}
	spec["subnets"], spec["etcdClusters"] = subnets, []fields{{"name": "main", "etcdMembers": members}}
	for _, name := range append(someOf(g, 2, "batch", "web.front", "a-group-whose-name-is-rather-long-for-the-names-in-aws"), "workers") {
		groups[name] = g.workers(subnetsIn(g.private && g.IntN(4) > 0, append(someOf(g, 2, zones[1:]...), zones[0])...))
	}
	g.access(spec, groups, private)
	g.rights(spec)
	g.addons(spec, groups)

	documents := []string{document("Cluster", small, spec)}
	if g.chance() {
		documents = append(documents, document("SSHCredential", "admin", fields{"publicKey": sshKey + oneOf(g, "", " someone@example.com")}))
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		groups[name]["image"] = noble
		documents = append(documents, document("InstanceGroup", name, groups[name]))
	}
	return strings.Join(documents, "\n---\n") + "\n"
}

func document(kind, name string, spec fields) string {
	text, err := json.Marshal(fields{"apiVersion": "keelson/v1", "kind": kind, "metadata": fields{"name": name}, "spec": spec})
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (g *generator) subnets(zone byte) []fields {
	subnet := func(name, kind string, third int) fields {
		s := fields{"name": name + string(zone), "zone": "us-east-1" + string(zone), "type": kind}
		if g.written {
			s["cidr"] = fmt.Sprintf("10.%d.%d.0/20", g.network, third+16*int(zone-'a'))
		}
		return s
	}
	if !g.private {
		return []fields{subnet("public-", "Public", 0)}
	}
	return []fields{subnet("public-", "Utility", 0), subnet("private-", "Private", 128)}
}

func subnetsIn(private bool, zones ...byte) (names []string) {
	prefix := "public-"
	if private {
		prefix = "private-"
	}
	for _, zone := range zones {
		names = append(names, prefix+string(zone))
	}
	return names
}

// labels has text that YAML, XML, a query string or a filter might take for something else.
func (g *generator) labels(more ...string) fields {
	labels := fields{}
	for _, key := range someOf(g, 4, "team", "Team Name", "cost/centre:a", "équipe", "a=b+c", "k8s.io/x@y", "0", "部门") {
		labels[key] = oneOf(g, append(more, "", "010", "true", "null", "1e3", "two  spaces", "a+b=c/d:e@f", "Zürich 東京", strings.Repeat("é", 256))...)
	}
	return labels
}

func (g *generator) machineSettings() fields {
	return fields{
		"cloudLabels":                g.labels(`"quoted" & <angled>`, "100%25 a,b;c", `back\slash *?`, "5$ (each) {this}", "🙂"),
		"rootVolumeSize":             40 + g.IntN(100),
		"rootVolumeType":             oneOf(g, "gp2", "gp3", "io1", "io2"),
		"rootVolumeEncryptionKey":    oneOf(g, "alias/roots", volumeKey),
		"detailedInstanceMonitoring": g.chance(),
		"instanceProtection":         g.chance(),
		"compressUserData":           g.chance(),
		"instanceMetadata":           g.maybe(fields{}, fields{"httpPutResponseHopLimit": 1 + g.IntN(3), "httpTokens": oneOf(g, "optional", "required")}),
		"suspendProcesses":           someOf(g, 2, "AZRebalance", "ReplaceUnhealthy", "AlarmNotification"),
		"additionalUserData":         []fields{{"name": "hello.sh", "type": "text/x-shellscript", "content": oneOf(g, "#!/bin/sh\necho \"é\" $HOME\r\n", "#!/bin/sh")}},
		"volumes": someOf(g, 2,
			g.maybe(fields{"device": "/dev/xvdd", "size": 20 + g.IntN(9)}, fields{"iops": 4000, "throughput": 200, "deleteOnTermination": g.chance()}),
			g.maybe(fields{"device": "/dev/sde", "size": 125, "type": oneOf(g, "st1", "sc1", "gp2", "io2")}, fields{"key": volumeKey})),
	}
}

func (g *generator) workers(subnets []string) fields {
	group := g.maybe(fields{"role": "Node", "machineType": oneOf(g, "t3.large", "m5.large"), "subnets": subnets, "minSize": g.IntN(2), "maxSize": 2 + g.IntN(9)}, g.machineSettings())
	g.maybe(group, fields{
		"nodeLabels": fields{"example.com/pool": oneOf(g, "", "a", "1.0")}, "taints": someOf(g, 2, "dedicated=batch:NoSchedule", "spot:PreferNoSchedule"),
		"maxInstanceLifetime": oneOf(g, "24h", "2160h30m"), "autoscale": g.chance(),
	})
	price := fields{"maxPrice": oneOf[any](g, "0.10", 0.05, "1", "0.123456"), "capacityRebalance": g.chance()}
	switch g.IntN(6) {
	case 0:
		maps.Copy(group, price)
	case 1:
		group["machineType"] = "m5.large,c5.large"
		g.maybe(group, price)
	case 2:
		group["mixedInstancesPolicy"] = g.maybe(fields{"instances": append(someOf(g, 2, "c5.large", "t3.large"), "m5.large")}, fields{
			"onDemandBase": g.IntN(2), "onDemandAboveBase": oneOf(g, 0, 25, 100), "spotAllocationStrategy": oneOf(g, "lowest-price", "capacity-optimized", "price-capacity-optimized"),
		})
		g.maybe(group, price)
	case 3:
		group["mixedInstancesPolicy"] = fields{"onDemandAboveBase": 0, "instanceRequirements": g.maybe(
			fields{"cpu": fields{"min": 2, "max": oneOf(g, 4, 16)}, "memory": fields{"min": oneOf(g, "4Gi", "4G", "3500Mi")}},
			fields{"excludedInstanceTypes": someOf(g, 2, "t2.*", "*.metal")})}
	case 4:
		group["warmPool"] = g.maybe(fields{}, fields{"minSize": g.IntN(2), "maxSize": 2 + g.IntN(3), "enableLifecycleHook": g.chance()})
	}
	return group
}

func (g *generator) ranges() []string {
	return someOf(g, 3, "0.0.0.0/0", "198.51.100.0/24", "192.0.2.7/32", "203.0.113.0/25", "2001:db8::/32", "2001:DB8:0:0:1::/80", "::/0", g.prefixList)
}

func (g *generator) access(spec fields, groups map[string]fields, privateMembers bool) {
	spec["kubernetesApiAccess"], spec["sshAccess"] = append(g.ranges(), "10.0.0.0/8"), g.ranges()
	g.maybe(spec, fields{"nodePortAccess": g.ranges(), "reconcile": fields{"apiAccess": g.ranges()}, "cloudLabels": g.labels(),
		"additionalNetworkCIDRs": someOf(g, 2, "10.100.0.0/16", "10.101.0.0/20")})
	topology := fields{"dns": fields{"type": oneOf(g, "None", "Public", "Private")}}
	zone := map[any]string{"Public": "example.com", "Private": "small.example.com"}[topology["dns"].(fields)["type"]]
	if zone != "" {
		spec["dnsZone"] = zone
	}
	spec["topology"], spec["api"] = topology, fields{"dns": fields{}}
	if privateMembers || g.chance() {
		spec["api"] = fields{"loadBalancer": g.maybe(fields{"type": oneOf(g, "Public", "Internal")}, fields{
			"sslCertificate": g.certificate, "crossZoneLoadBalancing": g.chance(), "useForInternalApi": g.chance(),
			"accessLog": g.maybe(fields{"bucket": "example-logs"}, fields{"bucketPrefix": "a/b"}),
		})}
	}
	if g.private && g.chance() {
		groups["jump"] = g.maybe(fields{"role": "Bastion", "subnets": subnetsIn(false, g.memberZones[0])}, fields{"cloudLabels": g.labels(), "maxPrice": "0.01"})
		bastion := g.maybe(fields{}, fields{"loadBalancer": fields{"type": oneOf(g, "Public", "Internal")}})
		if topology["bastion"] = bastion; zone != "" && g.chance() {
			bastion["bastionPublicName"] = "jump.small.example.com"
		}
	}
}

// statements has the spellings that IAM may give back in another way.
func (g *generator) statements() string {
	return "[" + strings.Join(append(someOf(g, 2,
		`{"Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource": ["arn:aws:sqs:*:*:a+b"]}`,
		`{"Sid": "Odd", "Effect": "Deny", "NotAction": "s3:*", "Resource": "arn:aws:s3:::x/100%25 a&b<c>/${aws:userid}"}`,
		`{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "*", "Condition": {"Bool": {"aws:SecureTransport": true}, "NumericLessThan": {"s3:max-keys": [10]}}}`),
		`{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}`), ", ") + "]"
}

func (g *generator) rights(spec fields) {
	iam := g.maybe(fields{}, fields{"allowContainerRegistry": g.chance(), "permissionsBoundary": oneOf(g, g.policies...), "legacy": g.IntN(4) == 0})
	spec["iam"] = iam
	g.maybe(spec, fields{
		"additionalPolicies": g.maybe(fields{}, fields{"node": g.statements(), "master": g.statements()}),
		"externalPolicies":   g.maybe(fields{}, fields{"node": someOf(g, 3, g.policies...), "master": someOf(g, 1, g.policies...)}),
	})
	if g.chance() {
		spec["serviceAccountIssuerDiscovery"] = g.maybe(fields{"discoveryStore": "s3://discovery/small", "enableAWSOIDCProvider": true},
			fields{"additionalAudiences": someOf(g, 2, "amazonaws.com", "vault")})
		g.maybe(iam, fields{"useServiceAccountExternalPermissions": true, "serviceAccountExternalPermissions": someOf(g, 2,
			fields{"name": "uploader", "namespace": "shop", "aws": fields{"inlinePolicy": g.statements()}},
			fields{"name": "reader", "namespace": "team-*", "aws": fields{"policyARNs": append(someOf(g, 1, g.policies[1:]...), g.policies[0])}})})
	}
}

// addons turns on those that have rights, ports or cloud resources.
func (g *generator) addons(spec fields, groups map[string]fields) {
	on := fields{"enabled": true}
	g.maybe(spec, fields{
		"clusterAutoscaler": on, "metricsServer": on,
		"nodeTerminationHandler": g.maybe(fields{"enabled": true}, fields{"enableSQSTerminationDraining": g.chance(), "enableRebalanceDraining": g.chance()}),
	})
	if g.chance() {
		spec["certManager"] = on
		g.maybe(spec, fields{"awsLoadBalancerController": on})
	}
	if g.IntN(3) == 0 {
		spec["karpenter"] = on
		groups["elastic"] = fields{"role": "Node", "manager": "Karpenter", "machineType": "m5.large", "minSize": 0, "maxSize": 10, "cloudLabels": g.labels()}
	}
}
