// Package fleet writes config repositories of many clusters, for benchmarks and for tests that count calls.
//
// Every cluster has three zones, private subnets, three control-plane groups and three node groups.
// The same arguments give the same files, and a smaller fleet is the start of a larger one.
package fleet

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"
)

// Cluster is one cluster of a fleet.
type Cluster struct {
	Name, Region string
	// Environment is dev, staging or prod. It is the cluster's label "env".
	Environment string
	// Account is reached through Role. Empty means the account of Keelson's own credentials.
	Account string
	// Headroom is added to the maxSize of Group. Changing it takes one write to AWS, and replaces no machine.
	Headroom int

	number int
}

// Group is the node group that Headroom changes.
const Group = "nodes-a"

// Fleet is the clusters of one repository.
type Fleet []Cluster

// OneAccount returns n clusters in us-east-1 of Keelson's own account.
func OneAccount(n int) Fleet {
	clusters := make(Fleet, n)
	for i := range clusters {
		clusters[i] = newCluster(i, "", "us-east-1")
	}
	return clusters
}

// Spread returns n clusters in accounts of 2 to 60 clusters, each with up to four regions.
// A thousand take 50 accounts and 105 of their regions. No region has more than 20, which is within
// the default quotas on load balancers, scaling groups and roles, and a common raise of those on
// VPCs, NAT gateways and addresses.
func Spread(n int) Fleet {
	regions := []string{"us-east-1", "eu-west-1", "us-west-2", "eu-central-1", "us-east-2", "ap-southeast-2"}
	sizes := [][]int{{4}, {8, 4}, {2}, {18, 9, 3}, {8}, {20, 18, 14, 8}, {5, 1}, {14, 6}, {20, 15, 10}, {10, 3}}
	var clusters Fleet
	for account := 0; len(clusters) < n; account++ {
		id := fmt.Sprintf("2%011d", account+1)
		for i, size := range pick(sizes, account) {
			for range size {
				clusters = append(clusters, newCluster(len(clusters), id, pick(regions, account%4+i)))
			}
		}
	}
	return clusters[:n]
}

func newCluster(number int, account, region string) Cluster {
	environment := pick([]string{"prod", "dev", "staging", "dev", "prod"}, number)
	return Cluster{
		Name:        fmt.Sprintf("c%04d.%s.example.com", number, environment),
		Region:      region,
		Environment: environment,
		Account:     account,
		number:      number,
	}
}

func pick[T any](choices []T, i int) T { return choices[i%len(choices)] }

// Role is the ARN of the role that Keelson assumes for the cluster, or "".
func (c Cluster) Role() string {
	if c.Account == "" {
		return ""
	}
	return "arn:aws:iam::" + c.Account + ":role/keelson"
}

// Folder holds the cluster's files, and no other's.
func (c Cluster) Folder() string { return "clusters/" + c.Environment + "/" + c.Name }

// FS returns the repository.
func (f Fleet) FS() fs.FS {
	files := fstest.MapFS{}
	for path, text := range f.Files() {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

// Files returns the text of each file of the repository, by its path.
func (f Fleet) Files() map[string]string {
	files := map[string]string{"keelson.yaml": "owner: keelson\n"}
	for _, c := range f {
		files[c.Folder()+"/cluster.yaml"] = c.definition()
		files[c.Folder()+"/groups.yaml"] = c.groups()
	}
	return files
}

// Write puts the repository in dir, over any files of the same names.
func (f Fleet) Write(dir string) error {
	for path, text := range f.Files() {
		path = filepath.Join(dir, filepath.FromSlash(path))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
