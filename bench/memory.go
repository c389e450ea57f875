package main

import (
	"context"
	"fmt"
	"slices"
)

// The growth that is put down to where the collector and the drift checks happened to stand.
const (
	heapTolerance     = 1.05
	residentTolerance = 1.10
)

// trend is the daemon's memory at intervals.
type trend struct{ resident, heapGoals []int64 }

// watchMemory pushes the commits one after another, with no latency, which would only make it take longer.
func (d *daemon) watchMemory(ctx context.Context) (row, error) {
	d.instant.Store(true)
	defer d.instant.Store(false)
	var seen trend
	s, err := d.metered(ctx, func() (sample, error) {
		return d.timed(func() (err error) {
			seen, err = d.pushCommits(ctx)
			return err
		})
	})
	if err != nil {
		return row{}, err
	}
	s.peak = d.memory.ever.Load()
	return row{
		work:    fmt.Sprintf("The daemon with %s, over %d commits with no latency", clustersOf(len(d.clusters)), d.commits),
		remark:  seen.String(),
		runs:    [2]samples{raised: {s}},
		smaller: d.fleet != fullFleet || d.commits != fullCommits,
		targets: []target{memoryAtMost(1024 * mebibyte), {"no growth", func(sample) bool { return !seen.grows() }}},
	}, nil
}

func (d *daemon) pushCommits(ctx context.Context) (seen trend, err error) {
	before, err := d.standing(ctx)
	if err != nil {
		return seen, err
	}
	for i := 1; i <= d.commits; i++ {
		cluster := d.changeOne()
		written, stop := d.expectWrite(cluster)
		if err = d.push(ctx, d.url, cluster); err == nil {
			err = written(ctx)
		}
		stop()
		if err != nil {
			return seen, err
		}
		if i%max(1, d.commits/100) != 0 {
			continue
		}
		now, err := d.standing(ctx)
		if err != nil {
			return seen, err
		}
		size := resident(d.process.Pid())
		seen.resident, seen.heapGoals = append(seen.resident, size), append(seen.heapGoals, now.heapGoal)
		if i%max(1, d.commits/10) == 0 {
			d.say("commit %d: %s resident, heap goal %s", i, mebibytes(size), mebibytes(now.heapGoal))
		}
	}
	_, err = d.await(ctx, "every commit is applied", func(now standing) bool {
		return now.applied >= before.applied+d.commits && now.synced == len(d.clusters)
	})
	return seen, err
}

// ends sums up the first quarter of a series, and the last.
func ends(series []int64, sumUp func([]int64) int64) (first, last int64) {
	quarter := len(series) / 4
	return sumUp(series[:quarter]), sumUp(series[len(series)-quarter:])
}

func median(series []int64) int64 { return slices.Sorted(slices.Values(series))[len(series)/2] }

// grows looks at the heap's floor too, since a leak raises that long before it shows among the peaks.
func (t trend) grows() bool {
	firstSize, lastSize := ends(t.resident, median)
	firstFloor, lastFloor := ends(t.heapGoals, slices.Min)
	return float64(lastSize) > residentTolerance*float64(firstSize) || float64(lastFloor) > heapTolerance*float64(firstFloor)
}

func (t trend) String() string {
	firstSize, lastSize := ends(t.resident, median)
	firstFloor, lastFloor := ends(t.heapGoals, slices.Min)
	return fmt.Sprintf("%s resident in the first quarter and %s in the last; lowest heap goal %s and %s",
		mebibytes(firstSize), mebibytes(lastSize), mebibytes(firstFloor), mebibytes(lastFloor))
}
