package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"keelson/internal/sandbox/awsemu"
)

const mebibyte = 1 << 20

// sample is one run of a row. Its CPU time and memory are those of Keelson with its children.
type sample struct {
	wall, cpu time.Duration
	peak      int64
	calls     tally
	moto      awsemu.Usage
}

// tally counts calls by service and action.
type tally map[string]int

func (t tally) total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

func (t tally) String() string {
	actions := slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(t[b]-t[a], strings.Compare(a, b)) })
	for i, action := range actions {
		actions[i] = fmt.Sprint(t[action], " ", action)
	}
	return strings.Join(actions, ", ")
}

type samples []sample

// summary has the run with the median time, and the most calls and memory of any.
func (all samples) summary() sample {
	if len(all) == 0 {
		return sample{}
	}
	middle := slices.SortedFunc(slices.Values(all), func(a, b sample) int { return cmp.Compare(a.wall, b.wall) })[len(all)/2]
	for _, s := range all {
		middle.peak = max(middle.peak, s.peak)
		if s.calls.total() > middle.calls.total() {
			middle.calls = s.calls
		}
	}
	return middle
}

func seconds(d time.Duration) string {
	if d >= 10*time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func mebibytes(n int64) string { return fmt.Sprintf("%.0f MiB", float64(n)/mebibyte) }
