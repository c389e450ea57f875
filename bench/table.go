package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// row is a line of the table.
type row struct {
	work string
	// runs has the samples at each setting of the rates. Work that calls no cloud has only raised.
	runs [2]samples
	// clusters, if set, has the calls also given for each cluster.
	clusters int
	// remark follows the work's name.
	remark  string
	targets []target
	// smaller is true if the row was measured at a size for which its targets were not set.
	smaller bool
}

// target judges the summary of the runs with the rates raised.
type target struct {
	text  string
	holds func(sample) bool
}

func callsAtMost(n int) target {
	return target{fmt.Sprint(n, " calls"), func(s sample) bool { return s.calls.total() <= n }}
}

func callsEachAtMost(n, clusters int) target {
	return target{fmt.Sprint(n, " calls a cluster"), callsAtMost(n * clusters).holds}
}

func timeAtMost(d time.Duration) target {
	return target{fmt.Sprint(d.Seconds(), " s"), func(s sample) bool { return s.wall <= d }}
}

func memoryAtMost(n int64) target {
	return target{mebibytes(n), func(s sample) bool { return s.peak <= n }}
}

func markdown(rows []row) string {
	text := "| Work | AWS calls | Time | At default rates | CPU | Peak memory | moto busy (CPU) | Target | Holds |\n" +
		"|---|---|---|---|---|---|---|---|---|\n"
	for _, r := range rows {
		text += "| " + strings.Join(r.cells(), " | ") + " |\n"
	}
	return text
}

func (r row) cells() []string {
	s := r.runs[raised].summary()
	var calls, atDefaults, moto string
	if n := s.calls.total(); n > 0 {
		calls, moto = strconv.Itoa(n), fmt.Sprintf("%s (%s)", seconds(s.moto.Busy), seconds(s.moto.CPU))
		if r.clusters > 0 {
			calls += fmt.Sprintf(" (%.2f a cluster)", float64(n)/float64(r.clusters))
		}
	}
	if len(r.runs[defaults]) > 0 {
		atDefaults = seconds(r.runs[defaults].summary().wall)
	}
	work := r.work
	if r.remark != "" {
		work += ": " + r.remark
	}
	targets, verdict := r.judge(s)
	return []string{work, calls, seconds(s.wall), atDefaults, seconds(s.cpu), mebibytes(s.peak), moto, targets, verdict}
}

func (r row) judge(s sample) (targets, verdict string) {
	var all, missed []string
	for _, t := range r.targets {
		all = append(all, t.text)
		if !t.holds(s) {
			missed = append(missed, t.text)
		}
	}
	switch {
	case len(all) == 0:
	case r.smaller:
		verdict = "not judged at this size"
	case len(missed) > 0:
		verdict = "**no**: " + strings.Join(missed, ", ")
	default:
		verdict = "yes"
	}
	return strings.Join(all, ", "), verdict
}

func hardware() string {
	processor := "unnamed"
	cpus, _ := os.ReadFile("/proc/cpuinfo") // not every architecture names its processor
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); found != nil {
		processor = cmp.Or(string(found[1]), processor)
	}
	return fmt.Sprintf("Measured on %d cores (%s) with %.0f GiB of memory, which Keelson shared with moto and the proxy; %s/%s, %s.",
		runtime.NumCPU(), processor, float64(procBytes("/proc/meminfo", "MemTotal"))/(1<<30), runtime.GOOS, runtime.GOARCH, runtime.Version())
}
