package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A process may end between any two reads of /proc, so what can't be read counts as nothing.

// procBytes reads a line such as "Pss: 223 kB".
func procBytes(path, name string) int64 {
	content, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut("\n"+string(content), "\n"+name+":")
	var kibibytes int64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}

// family returns the folders in /proc of a process and its descendants.
func family(pid string) []string {
	folder := "/proc/" + pid
	folders := []string{folder}
	own, _ := os.ReadFile(folder + "/cmdline")
	lists, _ := filepath.Glob(folder + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			// Until it has started its program, a child shows its parent's memory as its own.
			if its, _ := os.ReadFile("/proc/" + child + "/cmdline"); !bytes.Equal(its, own) {
				folders = append(folders, family(child)...)
			}
		}
	}
	return folders
}

// resident returns the memory of a process and its descendants, with shared pages counted once.
func resident(pid int) (total int64) {
	folders := family(strconv.Itoa(pid))
	if len(folders) == 1 {
		return procBytes(folders[0]+"/status", "VmRSS") // this is far cheaper to read
	}
	for _, folder := range folders {
		total += procBytes(folder+"/smaps_rollup", "Pss")
	}
	return total
}

// cpuTime returns what a running process and its descendants, living or not, have used.
func cpuTime(pid int) (total time.Duration) {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every architecture that Go runs Linux on
	for _, folder := range family(strconv.Itoa(pid)) {
		stat, _ := os.ReadFile(folder + "/stat")
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 14 {
			for _, field := range fields[11:15] { // utime, stime, cutime, cstime
				ticks, _ := strconv.Atoi(field)
				total += time.Duration(ticks) * tick
			}
		}
	}
	return total
}

// peaks is the most memory that a process and its descendants have held at once.
type peaks struct {
	ever atomic.Int64
	// lately is since it was last set to zero.
	lately atomic.Int64
}

// watch looks until done is closed, and takes at most a twentieth of a core.
func (p *peaks) watch(pid int, done <-chan struct{}) {
	for {
		start := time.Now()
		now := resident(pid)
		p.lately.Store(max(p.lately.Load(), now))
		p.ever.Store(max(p.ever.Load(), now, procBytes(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")))
		select {
		case <-done:
			return
		case <-time.After(min(max(5*time.Millisecond, 20*time.Since(start)), 500*time.Millisecond)):
		}
	}
}
