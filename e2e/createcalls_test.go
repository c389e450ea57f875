package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/internal/sandbox/awsemu"
	"keelson/internal/sandbox/fleet"
)

func TestCreatingAClusterTakesFewCalls(t *testing.T) {
	w := cloudWorld(t)
	clusters := fleet.OneAccount(2)
	// The first leaves the agent in the bucket.
	check(t, clusters.Write(w.dir))
	w.apply(0, "--cluster", clusters[0].Name)

	w.AWS.ForgetCalls()
	w.apply(0, "--cluster", clusters[1].Name)
	if calls := len(w.AWS.Calls()); calls > 300 {
		t.Errorf("the create took %d calls", calls)
	}
	wantEqual(t, "the calls that admit traffic to three groups", len(w.AWS.Calls(awsemu.On(awsemu.EC2, "AuthorizeSecurityGroupIngress"))), 3)
	// One at each end, and at most one for each of the six resources that a repeated call would duplicate.
	isRecord := func(call awsemu.Call) bool { return strings.HasSuffix(call.Path, "/record.json") }
	if writes := len(w.AWS.Calls(awsemu.Writes(), isRecord)); writes > 8 {
		t.Errorf("the record was written %d times", writes)
	}
	w.wantNoText(w.record(clusters[1].Name), `"token"`)
	w.wantAtRest()
}

func TestARefusedRuleHoldsUpNoneThatSharedItsCall(t *testing.T) {
	w := cloudWorld(t)
	w.write(smallFile, smallCluster)
	refusal := awsemu.Error{Code: "RulesPerSecurityGroupLimitExceeded", Message: "The maximum number of rules has been reached."}
	allow := w.AWS.Inject(awsemu.Fail(awsemu.On(awsemu.EC2, "AuthorizeSecurityGroupIngress").Mentioning("203.0.113.128/25"), refusal))
	w.wantText(w.apply(1).stdout, "tcp 22 from 203.0.113.128/25", refusal.Message)
	w.wantText(w.admitted("node", "tcp", 22), "203.0.113.0/25")
	// The compute phase never began, so no later apply should look for its resources.
	w.wantNoText(w.record(small), `"token"`)

	allow()
	w.apply(0)
	w.wantAtRest()
}

func TestAPinnedAgentIsNeededOnlyOnceItsCopyIsLost(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	key := "agents/sha256-" + w.putAgent("amd64", "the first build")
	check(t, os.RemoveAll(w.agents))
	w.wantAtRest()

	w.did(w.s3.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: w.bucket(), Key: &key}))
	check(t, os.Mkdir(w.agents, 0o700))
	w.putAgent("amd64", "a newer build")
	w.wantText(w.apply(1).stdout, "the cluster is pinned to the agent")
	w.putAgent("amd64", "the first build")
	w.apply(0)
	w.wantText(w.object(w.bucket(), key), "the first build")
}
