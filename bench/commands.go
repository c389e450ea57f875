package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"keelson/internal/phrase"
	"keelson/internal/sandbox"
	"keelson/internal/sandbox/fleet"
	"keelson/internal/sandbox/tools"
)

func clustersOf(n int) string { return phrase.Count(n, "cluster") }

// keelson runs a command, which must succeed and print proof this many times.
func (b *bench) keelson(ctx context.Context, env []string, proof string, times int, args ...string) (sample, error) {
	var stdout bytes.Buffer
	cmd := exec.Command(b.binary, args...)
	cmd.Env, cmd.Stdout = env, &stdout
	start := time.Now()
	process, err := tools.Start(cmd)
	if err != nil {
		return sample{}, err
	}
	var memory peaks
	go memory.watch(process.Pid(), process.Done())
	err = process.Wait(ctx)
	wall := time.Since(start)
	if n := strings.Count(stdout.String(), proof); err == nil && n != times {
		err = fmt.Errorf("it printed %q %d times, and not %d", proof, n, times)
	}
	if err != nil {
		return sample{}, fmt.Errorf("keelson %s: %w\n%s\n%s", args[0], err, lastLines(troubles(stdout.String())), lastLines(process.Output()))
	}
	return sample{wall: wall, cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peak: memory.ever.Load()}, nil
}

// troubles picks the errors out of a fleet's results, if it has any.
func troubles(output string) string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return !strings.Contains(line, "error: ") && !strings.Contains(line, ": failed")
	})
	return cmp.Or(strings.Join(lines, "\n"), output)
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

func (w *world) apply(ctx context.Context, dir string, clusters int, env []string) (sample, error) {
	return w.metered(ctx, func() (sample, error) {
		return w.keelson(ctx, env, ": applied (", clusters, "apply", dir, "--yes")
	})
}

func (w *world) emptyPlan(ctx context.Context, dir string, clusters int, env []string) (sample, error) {
	return w.metered(ctx, func() (sample, error) {
		return w.keelson(ctx, env, ": no changes\n", clusters, "plan", dir, "--exit-code")
	})
}

func (b *bench) planOne(ctx context.Context) error {
	return b.inWorld(ctx, func(w *world) error {
		dir, err := w.seed(ctx, fleet.OneAccount(1))
		if err != nil {
			return err
		}
		r := row{work: "No-change `plan`, one cluster", targets: []target{callsAtMost(60), timeAtMost(time.Second), memoryAtMost(126 * mebibyte)}}
		for _, limits := range b.rates {
			plan := func() (sample, error) { return w.emptyPlan(ctx, dir, 1, w.env(limits)) }
			if r.runs[limits], err = b.repeat("plan, "+limits.String(), b.runs, plan); err != nil {
				return err
			}
		}
		b.table = append(b.table, r)
		return nil
	})
}

// create makes another cluster in each run, with an empty state store. A first, untimed, brings the agent.
func (b *bench) create(ctx context.Context) error {
	return b.inWorld(ctx, func(w *world) error {
		clusters := fleet.OneAccount(1 + b.runs*len(b.rates))
		_, err := w.seed(ctx, clusters[:1])
		if err != nil {
			return err
		}
		r := row{work: "Create one cluster", targets: []target{callsAtMost(300), timeAtMost(3500 * time.Millisecond)}}
		for _, limits := range b.rates {
			r.runs[limits], err = b.repeat("create, "+limits.String(), b.runs, func() (sample, error) {
				clusters = clusters[1:]
				return w.createOne(ctx, clusters[0], limits)
			})
			if err != nil {
				return err
			}
		}
		b.table = append(b.table, r)
		return nil
	})
}

func (w *world) createOne(ctx context.Context, cluster fleet.Cluster, limits rates) (sample, error) {
	dir, err := w.repository(fleet.Fleet{cluster})
	if err != nil {
		return sample{}, err
	}
	env := w.env(limits, "KEELSON_STATE="+sandbox.StateURL+"-"+cluster.Name)
	s, err := w.apply(ctx, dir, 1, env)
	if err == nil {
		_, err = w.emptyPlan(ctx, dir, 1, env)
	}
	return s, err
}

func (b *bench) oneAccount(ctx context.Context) error {
	return b.inWorld(ctx, func(w *world) error {
		clusters := fleet.OneAccount(b.account)
		dir, err := w.seed(ctx, clusters)
		if err != nil {
			return err
		}
		r := row{
			work: "No-change `plan`, " + clustersOf(b.account) + " in one account", clusters: b.account, smaller: b.account != fullAccount,
			targets: []target{callsEachAtMost(25, b.account), timeAtMost(50 * time.Second)},
		}
		// The drift rows need one run at each setting too, to know how long a pass may take.
		for _, limits := range b.rates {
			runs := 1
			if limits == raised && b.wants("plan-account") {
				runs = b.runs
			}
			plan := func() (sample, error) { return w.emptyPlan(ctx, dir, b.account, w.env(limits)) }
			if r.runs[limits], err = b.repeat("plan-account, "+limits.String(), runs, plan); err != nil {
				return err
			}
		}
		if b.wants("plan-account") {
			b.table = append(b.table, r)
		}
		if !b.wants("drift") {
			return nil
		}
		return w.drift(ctx, clusters, r.runs)
	})
}

// validate gives each run an empty cache folder, as a CI job has.
func (b *bench) validate(ctx context.Context, n, runs int) (row, error) {
	r := row{work: "`validate`, " + clustersOf(n)}
	dir, err := b.repository(fleet.Spread(n))
	if err != nil {
		return r, err
	}
	r.runs[raised], err = b.repeat("validate, "+clustersOf(n), runs, func() (sample, error) {
		cache, err := os.MkdirTemp(b.dir, "cache-")
		if err != nil {
			return sample{}, err
		}
		return b.keelson(ctx, tools.Environ("XDG_CACHE_HOME="+cache), clustersOf(n)+" valid\n", 1, "validate", dir)
	})
	return r, err
}

func (b *bench) validateOne(ctx context.Context) error {
	r, err := b.validate(ctx, 1, b.runs)
	if err != nil {
		return err
	}
	r.targets = []target{timeAtMost(500 * time.Millisecond)}
	b.table = append(b.table, r)
	return nil
}

func (b *bench) validateFleet(ctx context.Context) error {
	tenth, err := b.validate(ctx, b.fleet/10, b.runs)
	if err != nil {
		return err
	}
	whole, err := b.validate(ctx, b.fleet, min(b.runs, 3))
	if err != nil {
		return err
	}
	ratio := whole.runs[raised].summary().wall.Seconds() / tenth.runs[raised].summary().wall.Seconds()
	whole.remark, whole.smaller = fmt.Sprintf("%.1f times the time for %d", ratio, b.fleet/10), b.fleet != fullFleet
	whole.targets = []target{timeAtMost(30 * time.Second), memoryAtMost(1024 * mebibyte), {"12 times", func(sample) bool { return ratio <= 12 }}}
	b.table = append(b.table, tenth, whole)
	return nil
}
