package aws

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"keelson/internal/sandbox/awsemu"
)

func TestMachinesGoInAndOutOfService(t *testing.T) {
	inMoto(t, map[string]func(*fleet){
		"a withdrawal waits out the delay, and can be undone":   withdrawalWaits,
		"the controllers get time to let go, but not for ever":  controllersGetTime,
		"only machines that are up and the group's are counted": onlyLiveMachinesCount,
		"a stranger is never touched":                           strangersAreLeftAlone,
		"a warm machine is ended through EC2":                   warmMachinesEnd,
		"running machines take labels and protection":           runningMachinesTakeSettings,
	})
}

func replaceOnce(body []byte, old, replacement string) []byte {
	return bytes.Replace(body, []byte(old), []byte(replacement), 1)
}

func (f *fleet) addTargetGroup(name string, t tags) *string {
	f.Helper()
	return must(f.byHand.elb.CreateTargetGroup(f.Context(), &elb.CreateTargetGroupInput{
		Name: &name, VpcId: f.network, Protocol: "TCP", Port: new(int32(443)), TargetType: types.TargetTypeEnumInstance,
		Tags: writeTags(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} }),
	}))(f).TargetGroups[0].TargetGroupArn
}

func (f *fleet) addClassicBalancer(name string, t tags) {
	f.Helper()
	f.did(f.byHand.classic.CreateLoadBalancer(f.Context(), &elasticloadbalancing.CreateLoadBalancerInput{
		LoadBalancerName: &name, Subnets: []string{*f.subnet}, Listeners: []classic.Listener{{Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: new(int32(80))}},
		Tags: writeTags(t, func(key, value *string) classic.Tag { return classic.Tag{Key: key, Value: value} }),
	}))
}

// poolsWith gives a machine's places as the test itself sees and changes them.
func (f *fleet) poolsWith(machine string, targetGroup *string, balancer string) []pool {
	c := call{location: f.byHand}
	return []pool{c.targetPool(f.Context(), *targetGroup, machine), c.classicPool(f.Context(), balancer, machine)}
}

func (f *fleet) wantStandings(pools []pool, want ...standing) {
	f.Helper()
	for i, p := range pools {
		f.want("the machine's standing in "+p.name, must(p.standing())(f), want[i])
	}
}

func (f *fleet) withdraw(machine string) error {
	return f.ours.Withdraw(f.Context(), fleetCluster, fleetGroup, machine)
}

func withdrawalWaits(f *fleet) {
	ctx, machines := f.Context(), f.start(2, 2, 2)
	machine, name := machines[0], f.ours.balancerName(fleetCluster)
	own := f.addTargetGroup(name, nil)
	f.addClassicBalancer("classic", nil)
	f.did(f.byHand.autoscaling.AttachLoadBalancerTargetGroups(ctx,
		&autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &f.scalingName, TargetGroupARNs: []string{*own}}))
	f.did(f.byHand.autoscaling.AttachLoadBalancers(ctx, &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: &f.scalingName, LoadBalancerNames: []string{"classic"}}))
	pools := f.poolsWith(machine, own, "classic")
	f.check(f.ours.Serving(ctx, fleetCluster, fleetGroup, machine))

	for range 2 {
		f.wantWait(f.withdraw(machine), "is still draining from "+name)
	}
	f.want("the deregistrations", len(f.Calls(awsemu.Writes())), 2)
	f.wantStandings(pools, leaving, unregistered)
	f.wantStandings(f.poolsWith(machines[1], own, "classic"), settled, settled)
	f.wantWait(f.ours.Serving(ctx, fleetCluster, fleetGroup, machine), "not healthy yet in "+name)

	f.check(f.ours.Enlist(ctx, fleetCluster, fleetGroup, machine))
	f.wantStandings(pools, settled, settled)
	f.check(f.ours.Serving(ctx, fleetCluster, fleetGroup, machine))

	f.check(f.LimitDraining(0))
	f.check(f.withdraw(machine))
	f.wantStandings(pools, unregistered, unregistered)

	f.check(f.terminate(machine, false))
	f.check(f.withdraw(machine))
	f.check(f.ours.Enlist(ctx, fleetCluster, fleetGroup, machine))
	f.wantWait(f.ours.Serving(ctx, fleetCluster, fleetGroup, machine), "not in service")
}

func controllersGetTime(f *fleet) {
	machine := f.start(1, 1, 1)[0]
	f.addClassicBalancer("service", tags{kubernetesTag(fleetCluster): "owned"})
	f.addClassicBalancer("neighbour", tags{kubernetesTag("other"): "owned"})
	ours := f.poolsWith(machine, f.addTargetGroup("ingress", tags{"elbv2.k8s.aws/cluster": fleetCluster}), "service")
	for _, p := range append(f.poolsWith(machine, f.addTargetGroup("unrelated", nil), "neighbour"), ours...) {
		f.check(p.register())
	}
	for range 3 {
		f.want("the wait", f.withdraw(machine), machine+" is waiting for the cluster's controllers to take it out of ingress, service")
	}
	f.want("the lists of the region's balancers", len(f.Calls(func(call awsemu.Call) bool {
		return call.Action == "DescribeTargetGroups" || call.Action == "DescribeLoadBalancers"
	})), 2)

	f.wantStandings(ours, settled, settled)
	f.check(ours[0].deregister())
	f.later = controllersGrace
	f.want("the wait once the time is up", f.withdraw(machine), machine+" is waiting for the cluster's controllers to take it out of ingress")
	f.check(f.LimitDraining(0))
	f.check(f.withdraw(machine))
	f.want("the writes to their balancers", f.Calls(awsemu.Writes()), "[]")
}

func onlyLiveMachinesCount(f *fleet) {
	machines := f.start(3, 3, 3)
	f.did(f.byHand.ec2.StopInstances(f.Context(), &ec2.StopInstancesInput{InstanceIds: machines[:1]}))
	f.ForgetCalls()
	f.want("the machines that are up", f.group().IDs(), machines[1:])
	f.want("the calls", len(f.Calls(awsemu.Any())), 2)

	// A lifecycle hook holds them all.
	for state, want := range map[string]string{"Pending:Wait": "2 true", "Terminating:Wait": "0 false"} {
		remove := f.Inject(awsemu.Rewrite(awsemu.On(awsemu.AutoScaling, "DescribeAutoScalingGroups"), func(_ awsemu.Call, body []byte) []byte {
			return bytes.ReplaceAll(body, []byte(">InService<"), []byte(">"+state+"<"))
		}))
		listed := f.group().Machines
		f.want("the machines in "+state+", and their starting", fmt.Sprint(len(listed), len(listed) > 0 && listed[0].Starting), want)
		f.wantWait(f.ours.Serving(f.Context(), fleetCluster, fleetGroup, machines[1]), "not in service")
		if len(listed) == 0 {
			f.check(f.terminate(machines[1], true))
		}
		remove()
	}
	f.want("the writes for a machine that is ending already", f.Calls(awsemu.Writes()), "[]")
}

func strangersAreLeftAlone(f *fleet) {
	f.start(1, 1, 1)
	stranger := f.runInstance(tags{ownerTag: "keelson", clusterTag: fleetCluster, groupTag: fleetGroup})
	for _, err := range []error{f.terminate(stranger, false), f.withdraw(stranger), f.ours.Enlist(f.Context(), fleetCluster, fleetGroup, stranger)} {
		f.want(fmt.Sprint("the refusal in ", err), err != nil && strings.Contains(err.Error(), "is left alone"), true)
	}
	f.wantWait(f.ours.Surge(f.Context(), "other", fleetGroup, 1), "not visible")
	f.want("the writes", f.Calls(awsemu.Writes()), "[]")
}

func warmMachinesEnd(f *fleet) {
	serving := f.start(1, 1, 3)
	warm := f.runInstance(tags{ownerTag: "keelson", clusterTag: fleetCluster, launchedByTag: f.scalingName})
	f.did(f.byHand.ec2.StopInstances(f.Context(), &ec2.StopInstancesInput{InstanceIds: []string{warm}}))
	f.want("the warm machines without a pool", f.group().Warm, "[]")
	f.did(f.byHand.autoscaling.PutWarmPool(f.Context(), &autoscaling.PutWarmPoolInput{AutoScalingGroupName: &f.scalingName}))
	group := f.group()
	f.want("the machines, and the warm one", fmt.Sprintln(group.IDs(), group.Warm[0].ID), fmt.Sprintln(serving, warm))

	// Moto's pools list nothing, which is how a machine looks that is on its way into service.
	f.wantWait(f.terminate(warm, false), "does not list")
	f.wantRunning(warm)
	f.Inject(awsemu.Rewrite(awsemu.On(awsemu.AutoScaling, "DescribeWarmPool"), func(_ awsemu.Call, body []byte) []byte {
		return replaceOnce(body, "</DescribeWarmPoolResult>",
			"<Instances><member><InstanceId>"+warm+"</InstanceId><LifecycleState>Warmed:Stopped</LifecycleState></member></Instances></DescribeWarmPoolResult>")
	}))
	f.check(f.terminate(warm, false))
	f.want("the warm machines", f.group().Warm, "[]")
	f.wantRunning(serving...)
}

func runningMachinesTakeSettings(f *fleet) {
	machine := f.start(1, 1, 1)[0]
	define := func(labels tags) []string {
		return must(redefine(f.Context(), f, scalingGroupKind(), func(g *found[scalingGroup]) {
			g.tags, g.spec.protected, g.spec.mislabelled = fleetTags(kindScalingGroup, fleetGroup).with(labels).listed(fleetCluster), len(labels) > 0, nil
		}))(f)
	}
	wantMachine := func(want string) {
		f.Helper()
		t := ec2Tags(must(f.byHand.findInstance(f.Context(), machine))(f).Tags)
		f.want("the machine", fmt.Sprintf("%s/%s/%s %t", t["team"], t["stage"], t["audited"], *f.described().Instances[0].ProtectedFromScaleIn), want)
	}
	define(tags{"team": "web", "stage": "prod"})
	wantMachine("web/prod/ true")

	f.did(f.byHand.ec2.CreateTags(f.Context(), &ec2.CreateTagsInput{Resources: []string{machine}, Tags: []ec2types.Tag{
		{Key: new("team"), Value: new("other")}, {Key: new("audited"), Value: new("yes")},
	}}))
	f.want("the drift", define(tags{"team": "web", "stage": "prod"}), "[mislabelledInstances]")
	wantMachine("web/prod/yes true")

	define(tags{"team": "batch"})
	wantMachine("batch//yes true")
	define(nil)
	wantMachine("//yes false")
	f.want("the drift", define(nil), "[]")
}
