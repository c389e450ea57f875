package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"keelson/internal/sandbox/fleet"
	"keelson/internal/sandbox/forgeemu"
	"keelson/internal/sandbox/gitserver"
	"keelson/internal/sandbox/tools"
)

const (
	hookSecret = "bench"
	// patience bounds each wait for the daemon.
	patience = 20 * time.Minute
)

// daemon is `keelson run`, following the forge's repository.
type daemon struct {
	*world
	clusters fleet.Fleet
	process  *tools.Process
	url      string
	memory   peaks
}

// commit writes the clusters' files to the repository.
func (w *world) commit(ctx context.Context, message string, clusters fleet.Fleet) error {
	var edits []forgeemu.Edit
	for path, text := range clusters.Files() {
		edits = append(edits, forgeemu.Write(path, text))
	}
	_, err := w.box.Forge.Commit(ctx, gitserver.Branch, message, edits...)
	return err
}

// publish makes the first commit, and packs it as a forge would.
func (w *world) publish(ctx context.Context, clusters fleet.Fleet) error {
	if err := w.commit(ctx, "Define the fleet", clusters); err != nil {
		return err
	}
	_, err := w.box.Git.Git(ctx, "repack", "-a", "-d")
	return err
}

// withDaemon calls measure once a new daemon has found every cluster in sync, with what that took.
func (w *world) withDaemon(ctx context.Context, clusters fleet.Fleet, limits rates, flags []string, measure func(*daemon, sample) error) error {
	port, err := tools.ReservePort()
	if err != nil {
		return err
	}
	defer port.Release()
	d := &daemon{world: w, clusters: clusters, url: "http://" + port.Addr()}
	defer func() { d.process.Kill() }()

	cmd := exec.Command(w.binary, slices.Concat([]string{"run", "--repo", w.box.Git.URL, "--listen", port.Addr()}, flags)...)
	cmd.Env = w.env(limits, "KEELSON_FORGE=github", "KEELSON_FORGE_URL="+w.box.Forge.URL,
		"KEELSON_FORGE_TOKEN="+w.box.Forge.Token, "KEELSON_FORGE_WEBHOOK_SECRET="+hookSecret)
	start, err := w.metered(ctx, func() (sample, error) { return d.start(ctx, cmd) })
	if err == nil {
		w.note("daemon's start, "+limits.String(), start)
		err = measure(d, start)
	}
	if err == nil {
		err = errors.Join(d.process.Signal(syscall.SIGTERM), d.process.Wait(ctx))
	}
	if err != nil && d.process != nil {
		return fmt.Errorf("%w\nThe daemon's log ends:\n%s", err, lastLines(d.process.Output()))
	}
	return err
}

func (d *daemon) start(ctx context.Context, cmd *exec.Cmd) (s sample, err error) {
	began := time.Now()
	if d.process, err = tools.Start(cmd); err != nil {
		return s, err
	}
	go d.memory.watch(d.process.Pid(), d.process.Done())
	err = d.process.Await(ctx, func(ctx context.Context) error {
		_, err := d.standing(ctx)
		return err
	})
	if err != nil {
		return s, err
	}
	now, err := d.await(ctx, "every cluster is in sync", func(now standing) bool { return now.synced == len(d.clusters) })
	if err == nil && now.applied > 0 {
		err = fmt.Errorf("the daemon changed %s that should have been in sync", clustersOf(now.applied))
	}
	return sample{wall: time.Since(began), cpu: cpuTime(d.process.Pid()), peak: d.memory.ever.Load()}, err
}

// timed measures the daemon while work runs.
func (d *daemon) timed(work func() error) (sample, error) {
	pid := d.process.Pid()
	d.memory.lately.Store(0)
	cpu, start := cpuTime(pid), time.Now()
	err := work()
	return sample{wall: time.Since(start), cpu: cpuTime(pid) - cpu, peak: max(d.memory.lately.Load(), resident(pid))}, err
}

// standing is what the daemon's metrics say.
type standing struct {
	synced, running int
	// These count finished runs. One that is interrupted, as by a commit to its cluster, is in none.
	unchanged, applied, failed int
	// heapGoal is the size at which Go will next collect, which follows what was alive at the last collection.
	heapGoal int64
}

func (d *daemon) standing(ctx context.Context) (now standing, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url+"/metrics", nil)
	if err != nil {
		return now, err
	}
	request.Header.Set("Accept-Encoding", "identity") // compressing would cost the daemon more than answering
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return now, err
	}
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		now.read(lines.Text())
	}
	if now.heapGoal == 0 {
		return now, fmt.Errorf("the metrics lack the Go runtime's (%s)", response.Status)
	}
	return now, lines.Err()
}

func (s *standing) read(line string) {
	series, text, _ := strings.Cut(line, " ")
	value, _ := strconv.ParseFloat(text, 64) // a comment matches nothing below
	switch n := int(value); {
	case strings.HasPrefix(series, "keelson_cluster_state{") && strings.Contains(series, `state="synced"`):
		s.synced += n
	case series == "keelson_runs_in_progress":
		s.running = n
	case series == `keelson_runs_total{result="unchanged"}`:
		s.unchanged = n
	case series == `keelson_runs_total{result="applied"}`:
		s.applied = n
	case series == `keelson_runs_total{result="interrupted"}`:
	case strings.HasPrefix(series, "keelson_runs_total{"):
		s.failed += n
	case series == "keelson_go_memstats_next_gc_bytes":
		s.heapGoal = int64(value)
	}
}

// await fails as soon as any run has. It asks less often of a larger fleet, whose metrics cost more.
func (d *daemon) await(ctx context.Context, what string, holds func(standing) bool) (standing, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		now, err := d.standing(ctx)
		switch {
		case err != nil:
			return now, fmt.Errorf("waiting until %s: %w", what, err)
		case now.failed > 0:
			return now, fmt.Errorf("waiting until %s: %d runs failed, or were held or refused", what, now.failed)
		case holds(now):
			return now, nil
		}
		time.Sleep(max(50*time.Millisecond, time.Duration(len(d.clusters))*time.Millisecond))
	}
}

func every(period time.Duration) string {
	return "--drift-schedule=@every " + period.Round(time.Second).String()
}
