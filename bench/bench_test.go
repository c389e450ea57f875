package main

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"keelson/internal/sandbox/tools"
)

func TestARowIsJudgedByItsMedianTimeAndItsWorstCounts(t *testing.T) {
	r := row{targets: []target{callsAtMost(60), timeAtMost(time.Second), memoryAtMost(126 * mebibyte)}}
	r.runs[raised] = samples{
		{wall: 5 * time.Second, calls: tally{"a": 50}, peak: 100 * mebibyte},
		{wall: 900 * time.Millisecond, calls: tally{"a": 50}, peak: 100 * mebibyte},
		{wall: 800 * time.Millisecond, calls: tally{"a": 50, "b": 11}, peak: 127 * mebibyte},
	}
	if got := markdown([]row{r}); !strings.Contains(got, "| 61 | 0.90 s |") || !strings.HasSuffix(got, "| **no**: 60 calls, 126 MiB |\n") {
		t.Errorf("got\n%s", got)
	}
	r.runs[raised] = r.runs[raised][1:2]
	if _, verdict := r.judge(r.runs[raised].summary()); verdict != "yes" {
		t.Errorf("a run within every target: got %q", verdict)
	}
	r.smaller = true
	if _, verdict := r.judge(r.runs[raised].summary()); !strings.HasPrefix(verdict, "not judged") {
		t.Errorf("a smaller fleet: got %q", verdict)
	}
}

func TestALeakIsGrowthAndASawtoothIsNot(t *testing.T) {
	var steady, leaking trend
	for i := range int64(100) {
		tooth := 400 + i%7*30
		steady.resident, steady.heapGoals = append(steady.resident, tooth), append(steady.heapGoals, tooth)
		leaking.resident, leaking.heapGoals = append(leaking.resident, tooth), append(leaking.heapGoals, tooth+i/2)
	}
	if steady.grows() || !leaking.grows() {
		t.Errorf("steady grows: %t; leaking grows: %t", steady.grows(), leaking.grows())
	}
}

func TestAChildsMemoryAndTimeCount(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this reads /proc")
	}
	python, err := tools.Find(t.Context(), "python3")
	if err != nil {
		t.Fatal(err)
	}
	const program = "import time\nheld = b'x' * (200 << 20)\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ntime.sleep(900)"
	cmd := exec.Command(python, "-c", program)
	ready, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdout = write
	child, err := tools.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Kill()
	_ = write.Close()
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		t.Fatal(err, child.Output())
	}
	size, spent := resident(os.Getpid()), cpuTime(os.Getpid())
	child.Kill()
	if alone := resident(os.Getpid()); size < alone+180*mebibyte || spent < 180*time.Millisecond {
		t.Errorf("got %s and %s with the child, and %s without", mebibytes(size), spent, mebibytes(alone))
	}
}
