package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

var (
	firstDefinition = flag.Uint64("first-definition", 1, "the first seed of TestGeneratedDefinitionsComeToRest")
	definitions     = flag.Uint64("definitions", 2, "how many seeds it takes")
)

// Each seed creates a cluster, and turns it into another. Neither apply may leave a difference.
func TestGeneratedDefinitionsComeToRest(t *testing.T) {
	t.Parallel()
	for seed := *firstDefinition; seed < *firstDefinition+*definitions; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := cloudWorld(t)
			g := w.generatorFor(seed)
			var texts []string
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("-first-definition %d -definitions 1 applied, in turn:\n%s", seed, strings.Join(texts, "\n"))
				}
			})
			for range 2 {
				text := g.definition()
				texts = append(texts, text)
				w.write(smallFile, text)
				w.wantText(w.apply(0, "--allow-destroy", "--wait-timeout", "20s", "--settle-time", "20s").stdout, small+": applied")
				w.wantPlan()
			}
			w.wantAtRest()
			w.wantNoDuplicates()
		})
	}
}

// generatorFor makes all that its definitions may borrow.
func (w *world) generatorFor(seed uint64) *generator {
	g := newGenerator(seed)
	g.certificate, g.prefixList = w.serverCertificate(), w.prefixList(2)
	for i := range 3 {
		g.policies = append(g.policies, w.managedPolicy(fmt.Sprint("extra-", i)))
	}
	w.createZone("example.com", nil)
	w.createZone(small, must(w.ec2.CreateVpc(w.Context(), &ec2.CreateVpcInput{CidrBlock: new("192.168.0.0/24")}))(w).Vpc.VpcId)
	w.did(w.s3.CreateBucket(w.Context(), &s3.CreateBucketInput{Bucket: new("discovery")}))
	w.openBucket("discovery")
	return g
}
