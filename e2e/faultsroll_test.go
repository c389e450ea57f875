package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson/internal/sandbox"
	"keelson/internal/sandbox/awsemu"
)

const (
	// rollSeedStep thins out the seeds that also roll, since each needs an API server to itself.
	rollSeedStep = 10
	casesPerLane = 8
)

// rollLane is a cluster with a real API server, which goes through one roll after another.
// In between, its account is put back, and its nodes follow.
type rollLane struct {
	*rollCluster
	aws      *awsemu.Clone
	workload sandbox.Workload

	mu sync.Mutex
	// writes names keelson's writes to nodes and pods so far.
	writes []string
	victim *victim
}

// rolls replaces one of three members and both workers, whose pods are under a budget.
func (c *campaign) rolls(t *testing.T, l *life) {
	first := startRollLane(t, l.create.from)
	before := string(must(os.ReadFile(filepath.Join(first.dir, smallFile)))(t))
	first.retype("m5.xlarge", "member-a", "workers")
	s := &scenario{name: "roll", definition: string(must(os.ReadFile(filepath.Join(first.dir, smallFile)))(t)), foreign: first.foreign}
	first.rehearse(s, awsemu.Any())
	s.writes = append(s.writes, first.arm(nil)...)
	slices.Sort(s.writes)
	first.wantWellRolled()

	lanes := make(chan *rollLane, 4)
	inLane := func(t *testing.T, run func(*rollLane, *world)) {
		lane := <-lanes
		t.Cleanup(func() { lanes <- lane })
		w := lane.rewind(t, s.from, before)
		run(lane, w.world)
		w.wantWellRolled()
	}
	cases := append(c.crashes(s, func(t *testing.T, at crashPoint) {
		inLane(t, func(lane *rollLane, w *world) {
			v := newVictim(at)
			lane.arm(v)
			c.crash(w.begin(s), v)
		})
	}), c.seeded(func(seed int) bool { return seed%rollSeedStep == 0 }, func(t *testing.T, seed int) {
		inLane(t, func(_ *rollLane, w *world) { c.endure(w.begin(s), seed) })
	})...)
	cases = append(repeats(func(t *testing.T) { inLane(t, func(_ *rollLane, w *world) { c.repeat(w.begin(s)) }) }), cases...)

	lanes <- first.rollLane
	for len(lanes) < min(cap(lanes), len(cases)/casesPerLane) && !isNarrowed() {
		lanes <- startRollLane(t, s.from).rollLane
	}
	queue := make(chan faultCase)
	var group sync.WaitGroup
	for range len(lanes) {
		group.Go(func() {
			for one := range queue {
				c.runCase(t, one)
			}
		})
	}
	for _, one := range cases {
		queue <- one
	}
	close(queue)
	group.Wait()
}

// newLane is a lane, and what its account held before the cluster was applied.
type newLane struct {
	*rollLane
	foreign ledger
}

func startRollLane(t *testing.T, from *awsemu.Snapshot) newLane {
	// The neighbour's machines are stopped, or the sandbox would give it an API server, and the witness count them.
	quiet := copyAccount(t, from, sandbox.Options{CloudOnly: true})
	defer quiet.close(t)
	w := faultWorld(t, quiet.box)
	for _, reservation := range must(w.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{Filters: tagged("keelson/cluster", nextDoor)}))(t).Reservations {
		for _, machine := range reservation.Instances {
			if machine.State.Name == "running" {
				w.did(w.ec2.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{*machine.InstanceId}}))
			}
		}
	}
	foreign := w.ledger()

	own := copyAccount(t, w.keepAccount(), sandbox.Options{})
	t.Cleanup(func() { own.close(t) })
	lane := &rollLane{aws: own.aws, workload: sandbox.Workload{App: "shop", Group: "workers", Replicas: 2, MinAvailable: 1}}
	lane.rollCluster = newRollCluster(faultWorld(t, own.box), map[string]*rollGroup{
		"member-a": {machineType: "m5.large"}, "member-b": {machineType: "m5.large"}, "member-c": {machineType: "m5.large"},
		"workers": {machineType: "t3.large", min: 2, max: 2},
	})
	lane.listen()
	lane.deploy(lane.workload.App, lane.workload.Group, lane.workload.Replicas, lane.workload.MinAvailable)
	return newLane{lane, foreign}
}

// rewind gives a subtest the cluster as it was before the roll.
func (l *rollLane) rewind(t *testing.T, to *awsemu.Snapshot, definition string) *rollCluster {
	c := *l.rollCluster
	c.world = l.in(t)
	c.write(smallFile, definition)
	check(t, l.aws.Restore(t.Context(), to))
	check(t, l.aws.LimitDraining(0))
	for _, node := range c.cordoned() { // A trial that failed may have left some.
		t.Fatalf("%s is still cordoned", node)
	}
	c.until("the pods are back", func() bool {
		nodes := map[string]bool{}
		for _, node := range c.podsOf(l.workload.App) {
			nodes[node] = true
		}
		for _, node := range c.running("workers") {
			delete(nodes, node)
		}
		return len(nodes) == 0 && must(l.workload.Healthy(t.Context(), c.kube))(t) == int(l.workload.Replicas)
	})
	c.witness.reset()
	l.arm(nil)
	return &c
}

// wantWellRolled demands that each stale machine, and no other, was drained and ended, within the limits.
func (c *rollCluster) wantWellRolled() {
	c.Helper()
	seen := c.witness.seen()
	for _, fault := range seen.faults {
		c.Error(fault)
	}
	wantEqual(c, "the ended machines", seen.order(), "member-a workers workers")
	wantEqual(c, "the most workers and the fewest available", fmt.Sprint(seen.most["workers"], seen.fewest["workers"]), "3 2")
	wantEqual(c, "the cordoned nodes", set(c.cordoned()...), "")
}

// arm sets who is to be killed at a write to Kubernetes, and returns the writes since it was last called.
func (l *rollLane) arm(v *victim) (writes []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes, l.writes, l.victim = l.writes, nil, v
	return writes
}

// listen has the API server ask an admission webhook about each of keelson's writes to nodes and pods.
func (l *rollLane) listen() {
	server := httptest.NewTLSServer(http.HandlerFunc(l.admit))
	l.Cleanup(server.Close)
	l.did(l.kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(l.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "crash"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "crash.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(30)),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.OperationAll},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes", "pods", "pods/eviction"}},
			}},
			MatchConditions: []registrationv1.MatchCondition{{Name: "keelson", Expression: fmt.Sprintf("request.userInfo.username == %q", sandbox.KubeUser)}},
		}},
	}, metav1.CreateOptions{}))
}

func (l *rollLane) admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request := review.Request
	review.Response = &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	switch v := l.note(strings.ToLower(string(request.Operation)) + request.Kind.Kind); {
	case v == nil:
	case v.at.after:
		// Its death would cancel the request, so until that has been stored it is only frozen.
		v.signal(syscall.SIGSTOP)
		go func() {
			_, _ = l.api.Writes(context.Background(), sandbox.KubeUser) // This waits for the unfinished ones.
			v.kill()
		}()
	default:
		v.kill()
		review.Response.Allowed = false
	}
	_ = json.NewEncoder(w).Encode(review) // The caller may be gone.
}

// note names a write by its kind and its number, and returns the victim if it is the chosen one.
func (l *rollLane) note(kind string) *victim {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 1
	for _, earlier := range l.writes {
		if strings.HasPrefix(earlier, kind+"-") {
			n++
		}
	}
	name := fmt.Sprint(kind, "-", n)
	if l.writes = append(l.writes, name); l.victim != nil && l.victim.at.write == name {
		return l.victim
	}
	return nil
}
