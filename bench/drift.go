package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"keelson/internal/sandbox/fleet"
)

// drift has every second check be a full one, and leaves time for the longest between two.
func (w *world) drift(ctx context.Context, clusters fleet.Fleet, plans [2]samples) error {
	if err := w.publish(ctx, clusters); err != nil {
		return err
	}
	n := len(clusters)
	quick := row{work: "Routine drift check, " + clustersOf(n) + " in one account", clusters: n, smaller: n != fullAccount, targets: []target{callsEachAtMost(2, n)}}
	full := row{work: "Full drift check, which every sixth is", clusters: n}
	for _, limits := range w.rates {
		flags := []string{every(plans[limits].summary().wall*3/2 + 5*time.Second), "--full-check-every=2"}
		err := w.withDaemon(ctx, clusters, limits, flags, func(d *daemon, _ sample) (err error) {
			check := func() (sample, error) { return d.check(ctx, false) }
			if quick.runs[limits], err = w.repeat("routine check, "+limits.String(), 1, check); err != nil {
				return err
			}
			if full.runs[limits], err = w.repeat("full check, "+limits.String(), 1, check); err != nil || limits != raised {
				return err
			}
			return d.findPlantedDrift(ctx)
		})
		if err != nil {
			return err
		}
	}
	const byDefault = 6
	mean := float64((byDefault-1)*quick.runs[raised].summary().calls.total()+full.runs[raised].summary().calls.total()) / float64(byDefault*n)
	full.remark = fmt.Sprintf("with it, a check averages %.1f calls a cluster", mean)
	w.table = append(w.table, quick, full)
	return nil
}

// check measures the next drift check. Its calls are all those since the one before, so that polls,
// and what the daemon stores afterwards, are counted too.
func (d *daemon) check(ctx context.Context, mayRepair bool) (sample, error) {
	before, err := d.standing(ctx)
	if err != nil {
		return sample{}, err
	}
	due := before.unchanged + before.applied + len(d.clusters)
	after := before
	s, err := d.metered(ctx, func() (sample, error) {
		if _, err := d.await(ctx, "a check starts", func(now standing) bool { return now.running > 0 || now.unchanged > before.unchanged }); err != nil {
			return sample{}, err
		}
		s, err := d.timed(func() (err error) {
			after, err = d.await(ctx, "the check ends", func(now standing) bool { return now.unchanged+now.applied >= due })
			return err
		})
		time.Sleep(time.Second)
		return s, err
	})
	switch {
	case err != nil:
	case before.running > 0 || after.running > 0 || after.unchanged+after.applied > due:
		err = errors.New("two checks overlapped, so their calls can't be told apart: is the machine busy?")
	case after.synced != len(d.clusters) || after.applied > before.applied && !mayRepair:
		err = fmt.Errorf("the check left %d in sync, and changed %d", after.synced, after.applied-before.applied)
	}
	return s, err
}

// findPlantedDrift changes what AWS lists, which the next routine check must undo, and
// what it only tells of one resource at a time, which the full check after that must.
func (d *daemon) findPlantedDrift(ctx context.Context) error {
	listed, unlisted := d.clusters[len(d.clusters)-1], d.clusters[0]
	groupRepaired, err := d.raiseMaxSize(ctx, listed)
	if err != nil {
		return fmt.Errorf("planting drift: %w", err)
	}
	networkRepaired, err := d.turnOffHostNames(ctx, unlisted)
	if err != nil {
		return fmt.Errorf("planting drift: %w", err)
	}
	for _, repaired := range []func() error{groupRepaired, networkRepaired} {
		if _, err := d.check(ctx, true); err != nil {
			return err
		}
		if err := repaired(); err != nil {
			return err
		}
	}
	d.say("the planted drift was repaired")
	return nil
}

func (w *world) raiseMaxSize(ctx context.Context, cluster fleet.Cluster) (repaired func() error, err error) {
	client := autoscaling.NewFromConfig(w.box.AWS.Direct())
	read := func() (scalingtypes.AutoScalingGroup, error) {
		found, err := client.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{
			Filters: []scalingtypes.Filter{{Name: new("tag:keelson/cluster"), Values: []string{cluster.Name}}},
		})
		if err != nil {
			return scalingtypes.AutoScalingGroup{}, err
		}
		for _, group := range found.AutoScalingGroups {
			if strings.HasPrefix(*group.AutoScalingGroupName, fleet.Group+"."+cluster.Name) {
				return group, nil
			}
		}
		return scalingtypes.AutoScalingGroup{}, fmt.Errorf("%s has no group %s", cluster.Name, fleet.Group)
	}
	wanted, err := read()
	if err != nil {
		return nil, err
	}
	_, err = client.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: wanted.AutoScalingGroupName, MaxSize: new(*wanted.MaxSize + 50)})
	return func() error {
		group, err := read()
		if err == nil && *group.MaxSize != *wanted.MaxSize {
			return fmt.Errorf("the routine check left the maxSize of %s at %d", *group.AutoScalingGroupName, *group.MaxSize)
		}
		return err
	}, err
}

func (w *world) turnOffHostNames(ctx context.Context, cluster fleet.Cluster) (repaired func() error, err error) {
	client := ec2.NewFromConfig(w.box.AWS.Direct())
	found, err := client.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: []ec2types.Filter{{Name: new("tag:keelson/cluster"), Values: []string{cluster.Name}}}})
	if err != nil {
		return nil, err
	}
	if len(found.Vpcs) != 1 {
		return nil, fmt.Errorf("%s has %d VPCs", cluster.Name, len(found.Vpcs))
	}
	id := found.Vpcs[0].VpcId
	_, err = client.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{VpcId: id, EnableDnsHostnames: &ec2types.AttributeBooleanValue{Value: new(false)}})
	return func() error {
		now, err := client.DescribeVpcAttribute(ctx, &ec2.DescribeVpcAttributeInput{VpcId: id, Attribute: ec2types.VpcAttributeNameEnableDnsHostnames})
		if err == nil && !*now.EnableDnsHostnames.Value {
			return fmt.Errorf("the full check left the host names of %s off", *id)
		}
		return err
	}, err
}
