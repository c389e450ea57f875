package e2e

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/internal/nodeconfig"
	"keelson/internal/sandbox"
	"keelson/internal/sandbox/awsemu"
)

const storedKeys = "sandbox/clusters/" + small + "/pki.json"

// faultWatcher stands nearest to moto, and sees what a later run could cover up.
type faultWatcher struct {
	foreign ledger

	mu sync.Mutex
	// made maps each id that a create has returned to the call.
	made map[string]string
	// keys holds each content that the cluster's keys have had in the state store.
	keys       map[string]bool
	trespasses []string
}

func (v *faultWatcher) watch(ctx context.Context, call awsemu.Call, next awsemu.Handler) awsemu.Reply {
	reply := next(ctx, call)
	if !call.Write {
		return reply
	}
	text := call.Path + " " + fmt.Sprint(call.Params)
	if call.Service != awsemu.S3 {
		text += string(call.Body)
	}
	isForeign := func(id string) bool { return v.foreign.entries[id] != "" }
	v.mu.Lock()
	defer v.mu.Unlock()
	if strings.Contains(text, nextDoor) || slices.ContainsFunc(awsemu.ID.FindAllString(text, -1), isForeign) {
		v.trespasses = append(v.trespasses, call.Action+" "+text)
	}
	if id := awsemu.Created(call, reply); id != "" {
		v.made[call.Action+" "+id] = call.Action
	}
	if strings.HasSuffix(call.Path, storedKeys) && reply.Status < 300 {
		v.keys[string(call.Body)] = true
	}
	return reply
}

// effect is what one or more runs have done to the account.
type effect struct {
	changes snapshot
	// made counts, by call, what was created, even if it has been deleted again.
	made map[string]int
}

// trial is the small cluster on its way through one scenario.
type trial struct {
	*world
	*scenario
	watcher *faultWatcher
	// stopWatching must be called before the world is put to another trial.
	stopWatching func()
}

// begin commits the scenario's definition to a world whose account is as the scenario starts.
func (w *world) begin(s *scenario) *trial {
	w.Helper()
	w.write(smallFile, s.definition)
	v := &faultWatcher{foreign: s.foreign, made: map[string]string{}, keys: map[string]bool{}}
	if _, err := w.s3.HeadObject(w.Context(), &s3.HeadObjectInput{Bucket: new(sandbox.StateBucket), Key: new(storedKeys)}); err == nil {
		v.keys[w.object(new(sandbox.StateBucket), storedKeys)] = true
	}
	return &trial{world: w, scenario: s, watcher: v, stopWatching: func() {}}
}

// under installs faults, and then the watcher behind them.
func (t *trial) under(faults ...awsemu.Fault) {
	t.stopWatching()
	t.stopWatching = t.AWS.Inject(append(faults, t.watcher.watch)...)
	t.Cleanup(t.stopWatching)
}

func (t *trial) effect(after ledger) effect {
	t.watcher.mu.Lock()
	defer t.watcher.mu.Unlock()
	e := effect{changes: after.since(t.start), made: map[string]int{}}
	for _, action := range t.watcher.made {
		e.made[action]++
	}
	return e
}

// judge ends the faults, and fails the test unless things are as after an undisturbed run.
func (t *trial) judge() {
	t.Helper()
	t.stopWatching()
	for _, complaint := range t.complaints(t.ledger()) {
		t.Error(complaint)
	}
	if left := t.plan().lines(); len(left) > 0 {
		t.Errorf("the next plan is not empty:\n\t%s", strings.Join(left, "\n\t"))
	}
}

func (t *trial) complaints(after ledger) (complaints []string) {
	t.Helper()
	got := t.effect(after)
	if lines := t.want.changes.differences(got.changes); len(lines) > 0 {
		complaints = append(complaints, "the account differs from that after an undisturbed run:\n"+strings.Join(lines, "\n"))
	}
	if !maps.Equal(got.made, t.want.made) {
		complaints = append(complaints, fmt.Sprintf("something was created twice, or never: %v, and undisturbed %v", got.made, t.want.made))
	}
	for title, was := range t.foreign.entries {
		if now := after.entries[title]; now == "" || canonical(now, strings.Clone) != canonical(was, strings.Clone) {
			complaints = append(complaints, "something foreign was changed or deleted: "+title)
		}
	}
	for _, call := range t.watcher.trespasses {
		complaints = append(complaints, "a write named something foreign: "+call)
	}
	return append(complaints, t.complaintsOfKeys(after)...)
}

var pemCertificate = regexp.MustCompile(`-----BEGIN CERTIFICATE-----[^-]+`)

func (t *trial) complaintsOfKeys(after ledger) (complaints []string) {
	t.Helper()
	stored := t.object(new(sandbox.StateBucket), storedKeys)
	if len(t.watcher.keys) != 1 || !t.watcher.keys[stored] {
		complaints = append(complaints, "the state store has had more than one CA")
	}
	for title := range after.entries {
		bucket, key, _ := strings.Cut(strings.TrimPrefix(title, "s3://"), "/")
		if !strings.HasPrefix(key, "clusters/"+small+"/") || !strings.HasSuffix(key, "/"+nodeconfig.KeysPath) {
			continue
		}
		given := pemCertificate.FindAllString(t.object(&bucket, key), -1)
		if len(given) == 0 || slices.ContainsFunc(given, func(pem string) bool { return !strings.Contains(stored, pem) }) {
			complaints = append(complaints, "the machines have another CA than the state store, in "+key)
		}
	}
	return complaints
}

// sabotage does by hand, after a clean create, what a faulty run might, and demands that the judge says so.
func (t *trial) sabotage() {
	ctx := t.Context()
	wantComplaint := func(parts ...string) {
		t.Helper()
		t.wantText(strings.Join(t.complaints(t.ledger()), "\n"), parts...)
	}
	t.under()
	t.apply(0)
	wantEqual(t, "the complaints of a clean run", fmt.Sprint(t.complaints(t.ledger())), "[]")
	watched := ec2.NewFromConfig(t.AWS.Config())

	twin := must(watched.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")}))(t).Vpc.VpcId
	t.did(watched.DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: twin}))
	wantComplaint("created twice")

	t.did(t.ec2.AllocateAddress(ctx, nil))
	t.did(t.ec2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{
		GroupId:    must(t.ec2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: keyedAs("SecurityGroup/node")}))(t).SecurityGroups[0].GroupId,
		IpProtocol: new("tcp"), FromPort: new(int32(22)), ToPort: new(int32(22)), CidrIp: new("203.0.113.0/25"),
	}))
	wantComplaint("left: new eipalloc-()", "changed: new sg-(")

	theirs := must(t.ec2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: tagged("keelson/cluster", nextDoor)}))(t).Vpcs[0].VpcId
	t.did(watched.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{*theirs}, Tags: []types.Tag{{Key: new("a"), Value: new("b")}}}))
	wantComplaint("foreign was changed or deleted: "+*theirs, "a write named something foreign: CreateTags")

	others := t.object(new(sandbox.StateBucket), strings.Replace(storedKeys, small, nextDoor, 1))
	t.did(t.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: new(sandbox.StateBucket), Key: new(storedKeys), Body: strings.NewReader(others)}))
	wantComplaint("more than one CA", "the machines have another CA")
}

func keyedAs(key string) []types.Filter {
	return slices.Concat(tagged("keelson/owner", "keelson"), tagged("keelson/cluster", small), tagged("keelson/key", key))
}
