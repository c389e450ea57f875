package e2e

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"keelson/internal/sandbox/awsemu"
	"keelson/internal/sandbox/tools"
)

// mostRuns bounds the applies that one scenario may take while faults go on.
const mostRuns = 5

// crashPoint is a moment at which keelson is killed: with a write sent, and either not yet or just in effect.
type crashPoint struct {
	write string
	after bool
}

func (p crashPoint) String() string {
	if p.after {
		return p.write + "-after"
	}
	return p.write + "-before"
}

// victim is an apply that is to be killed.
type victim struct {
	at      crashPoint
	process *os.Process
	// started is closed once process is set, and dead once it has ended.
	started, dead chan struct{}
	killed        atomic.Bool
	// calls is held by each of its calls that AWS is working on.
	calls sync.RWMutex
}

func newVictim(at crashPoint) *victim {
	return &victim{at: at, started: make(chan struct{}), dead: make(chan struct{})}
}

func (v *victim) signal(signal os.Signal) {
	<-v.started
	_ = v.process.Signal(signal) // It may have ended.
}

func (v *victim) kill() {
	v.killed.Store(true)
	v.signal(os.Kill)
	<-v.dead
}

// ambush kills at the chosen write to AWS. If that takes effect, the next reads don't show it yet.
func (v *victim) ambush(lag *awsemu.Chaos) awsemu.Fault {
	var namer awsemu.Namer
	return func(ctx context.Context, call awsemu.Call, next awsemu.Handler) (reply awsemu.Reply) {
		v.calls.RLock()
		defer v.calls.RUnlock()
		select {
		case <-v.dead:
		default:
			if namer.Name(call) == v.at.write {
				if v.at.after {
					lag.Fault(ctx, call, next)
				}
				v.kill()
				return awsemu.Reply{Cut: awsemu.BeforeReply}
			}
			defer func() { namer.Learn(call, reply) }()
		}
		if call.Write {
			return next(ctx, call)
		}
		return lag.Fault(ctx, call, next)
	}
}

// applyOnce gives up on a run that hangs. begun, if set, is told of the process.
func (t *trial) applyOnce(begun func(*os.Process)) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), tools.Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := t.command(ctx, t.applyArgs(t.args...)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	check(t, cmd.Start())
	if begun != nil {
		begun(cmd.Process)
	}
	_ = cmd.Wait() // The status says how it ended.
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// crash kills one apply, and runs the next until it succeeds.
func (c *campaign) crash(t *trial, v *victim) {
	lag := awsemu.StartChaos(0, awsemu.Rates{awsemu.Hidden: 1, awsemu.Stale: 1}, longestLag)
	defer lag.Close()
	staleReads := func() int { return lag.Injected()[awsemu.Hidden] + lag.Injected()[awsemu.Stale] }
	t.under(v.ambush(lag))
	got := t.applyOnce(func(process *os.Process) { v.process = process; close(v.started) })
	close(v.dead)
	v.calls.Lock()
	v.calls.Unlock() //nolint:staticcheck // This only waits for the calls that had arrived.

	if !v.killed.Load() {
		// How many saves of the record are made as one, and how many pods a node has, varies from run to run.
		if got.status != 0 || !isRepeat(v.at.write) {
			t.Fatalf("the write did not come, and the apply ended with status %d: %s", got.status, whyFailed(got))
		}
		c.count("crashes whose write did not come in that run", 1)
		t.judge()
		return
	}
	c.count("crashes in "+t.name, 1)
	wantEqual(t, "the killed apply's status", got.status, -1)
	for run := 1; ; run++ {
		before := staleReads()
		if got = t.applyOnce(nil); got.status == 0 {
			break
		}
		// Only a run that was told something untrue may fail.
		if got.status != 1 || run == mostRuns || staleReads() == before {
			t.Fatalf("run %d after the crash ended with status %d: %s", run, got.status, whyFailed(got))
		}
		c.count("runs after a crash that failed on a stale read", 1)
		t.Log("failed, and is run again:", whyFailed(got))
	}
	c.count("stale reads after a crash", staleReads())
	t.judge()
}

// isRepeat is true of a write that asks what an earlier one did.
func isRepeat(write string) bool { return !strings.HasSuffix(write, "-1") }

// endure applies while a seed's faults go on.
func (c *campaign) endure(t *trial, seed int) {
	chaos := awsemu.StartChaos(uint64(seed), awsemu.RatesOf(uint64(seed)), longestLag)
	defer func() {
		chaos.Close()
		for trouble, n := range chaos.Injected() {
			c.count("injected: "+string(trouble), n)
		}
	}()
	t.env = append(slices.Clip(t.env), chaos.Env()...)
	c.count("seeds through "+t.name, 1)
	c.outlast(t, chaos.Fault)
}

// repeat answers each write's first attempt with an error, after its effect. A seed does that only to a few.
func (c *campaign) repeat(t *trial) {
	var namer awsemu.Namer
	c.outlast(t, func(ctx context.Context, call awsemu.Call, next awsemu.Handler) awsemu.Reply {
		name, reply := namer.Name(call), next(ctx, call)
		namer.Learn(call, reply)
		if !call.Write || isRepeat(name) || reply.Status >= http.StatusMultipleChoices {
			return reply
		}
		c.count("writes that took effect and were answered with an error", 1)
		return awsemu.Error{Code: "InternalError", Message: "An internal error has occurred.", Status: http.StatusInternalServerError}.Reply(call)
	})
}

// outlast runs an apply that fails again, as the daemon would. One that succeeds must have done everything.
func (c *campaign) outlast(t *trial, fault awsemu.Fault) {
	t.under(fault)
	for run := 1; ; run++ {
		got := t.applyOnce(nil)
		if got.status == 0 {
			break
		}
		if got.status != 1 || run == mostRuns {
			t.Fatalf("run %d ended with status %d: %s", run, got.status, whyFailed(got))
		}
		c.count("runs under faults that failed, and were made again", 1)
		t.Log("failed, and is run again:", whyFailed(got))
	}
	t.judge()
}

func whyFailed(got outcome) string {
	at := strings.LastIndex(got.stdout, small+": failed")
	if at < 0 {
		return got.stderr[max(0, len(got.stderr)-500):]
	}
	return strings.TrimSpace(got.stdout[at:])
}
