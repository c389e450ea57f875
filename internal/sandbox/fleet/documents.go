package fleet

import (
	"fmt"
	"strings"
)

const zones = "abc"

const clusterDocument = `apiVersion: keelson/v1
kind: Cluster
metadata:
  name: %s
  labels: {env: %s}
spec:
  cloudProvider: aws
  kubernetesVersion: %s
  topology:
    dns: {type: None}
  api:
    loadBalancer: {type: Public, class: Network}
  kubernetesApiAccess: [198.51.100.0/24]
  sshAccess: [203.0.113.%d/32]
  cloudLabels: {Team: team-%d, Environment: %[2]s}
  networking:
    %[6]s
  iam: {allowContainerRegistry: %t}
  etcdClusters:
    - name: main
      etcdMembers:
        - {name: a, instanceGroup: control-plane-a}
        - {name: b, instanceGroup: control-plane-b}
        - {name: c, instanceGroup: control-plane-c}
`

// Nobody holds the private half of this key.
const credentialDocument = `---
apiVersion: keelson/v1
kind: SSHCredential
metadata:
  name: admin
spec:
  publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINFrLJbuH85tS4uwlJMKgGRFoSEiegzWfflrBvn4VLbS admin
`

const groupDocument = `---
apiVersion: keelson/v1
kind: InstanceGroup
metadata:
  name: %s-%c
spec:
  role: %s
  image: 099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250101
  machineType: %s
  subnets: [%s%[2]c]
`

// definition varies each setting with a period of its own, so that few clusters share many.
func (c Cluster) definition() string {
	var text strings.Builder
	version := pick([]string{"1.34.3", "1.33.5", "1.34.3", "1.34.1"}, c.number)
	backend := pick([]string{"flannel: {backend: vxlan}", "cilium: {}", "calico: {}"}, c.number)
	fmt.Fprintf(&text, clusterDocument, c.Name, c.Environment, version, 1+c.number%250, c.number%37, backend, c.number%7 < 4)

	// Each has a /18 of its own, as it would if the networks were peered.
	second, third := c.number/4%256, c.number%4*64
	fmt.Fprintf(&text, "  networkCIDR: 10.%d.%d.0/18\n  subnets:\n", second, third)
	for i, letter := range zones {
		zone := c.Region + string(letter)
		fmt.Fprintf(&text, "    - {name: %s, zone: %[1]s, type: Private, cidr: 10.%d.%d.0/20}\n", zone, second, third+16*(i+1))
		fmt.Fprintf(&text, "    - {name: utility-%s, zone: %[1]s, type: Utility, cidr: 10.%d.%d.0/24}\n", zone, second, third+i)
	}
	if c.Account != "" {
		fmt.Fprintf(&text, "  reconcile:\n    accountID: %q\n    assumeRole: {arn: %q}\n", c.Account, c.Role())
	}
	return text.String() + credentialDocument
}

func (c Cluster) groups() string {
	var text strings.Builder
	for _, letter := range zones {
		fmt.Fprintf(&text, groupDocument, "control-plane", letter, "Master", pick([]string{"m5.large", "m6i.large"}, c.number/3), c.Region)
	}
	machineTypes := []string{"m5.xlarge", "c5.2xlarge", "r5.xlarge", "m6i.2xlarge", "m5.2xlarge", "r5.2xlarge", "c5.xlarge"}
	for i, letter := range zones {
		fmt.Fprintf(&text, groupDocument, "nodes", letter, "Node", pick(machineTypes, c.number+i*(c.number%2)), c.Region)
		maxSize := 3 + c.number%11
		if i == 0 {
			maxSize += c.Headroom
		}
		fmt.Fprintf(&text, "  minSize: 1\n  maxSize: %d\n  rootVolumeSize: %d\n", maxSize, 64+32*(c.number%6))
		fmt.Fprintf(&text, "  nodeLabels: {example.com/pool: pool-%d}\n", (c.number+i)%13)
	}
	return text.String()
}
