// Bench measures the rows of docs/performance.md with the real binary, in the sandbox, and prints
// them as a Markdown table. It fails if Keelson did not do the work, and not if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"keelson/internal/sandbox"
)

// The sizes for which the targets are set.
const (
	fullAccount = 100
	fullFleet   = 1000
	fullCommits = 200
)

// bench is one measurement of the chosen rows.
type bench struct {
	rows                          []string
	account, fleet, commits, runs int
	rates                         []rates
	verbose                       bool

	binary, dir string
	started     time.Time
	progress    io.Writer
	table       []row
}

// scene measures rows that need the same clusters, which it creates once.
type scene struct {
	rows    []string
	measure func(*bench, context.Context) error
}

func scenes() []scene {
	return []scene{
		{[]string{"plan"}, (*bench).planOne},
		{[]string{"create"}, (*bench).create},
		{[]string{"plan-account", "drift"}, (*bench).oneAccount},
		{[]string{"validate"}, (*bench).validateOne},
		{[]string{"validate-fleet"}, (*bench).validateFleet},
		{[]string{"webhook", "memory"}, (*bench).wholeFleet},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b, err := parse(os.Args[1:])
	if err == nil {
		err = b.run(ctx, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (*bench, error) {
	var all []string
	for _, s := range scenes() {
		all = append(all, s.rows...)
	}
	b := &bench{rates: []rates{raised}, started: time.Now(), progress: os.Stderr}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	rows := flags.String("rows", strings.Join(all, ","), "the rows to measure")
	flags.IntVar(&b.account, "account", fullAccount, "clusters in the one account of plan-account and drift")
	flags.IntVar(&b.fleet, "fleet", fullFleet, "clusters in the fleet of validate-fleet, webhook and memory")
	flags.IntVar(&b.commits, "commits", fullCommits, "commits over which memory is watched")
	flags.IntVar(&b.runs, "runs", 5, "runs of which a time is the median")
	withDefaults := flags.Bool("default-rates", true, "also time each row at the default request rates")
	flags.StringVar(&b.binary, "binary", "", "the keelson to measure (default a new build)")
	flags.BoolVar(&b.verbose, "v", false, "print each run's calls by action")
	_ = flags.Parse(args) // it exits on an error

	b.rows = strings.Split(*rows, ",")
	if *withDefaults {
		b.rates = append(b.rates, defaults)
	}
	for _, name := range b.rows {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("there is no row %q: choose from %s", name, strings.Join(all, ", "))
		}
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag: name rows with -rows", flags.Arg(0))
	case b.account < 1 || b.runs < 1 || b.fleet < 10 || b.commits < 4:
		return nil, errors.New("-account and -runs must be at least 1, -fleet 10, and -commits 4")
	}
	return b, nil
}

func (b *bench) run(ctx context.Context, out io.Writer) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("memory and CPU time are read from /proc, so this needs Linux")
	}
	if b.dir, err = os.MkdirTemp("", "keelson-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if b.binary == "" {
		b.say("building keelson")
		b.binary, err = sandbox.Build(ctx, b.dir)
	} else {
		b.binary, err = filepath.Abs(b.binary)
	}
	if err != nil {
		return err
	}
	var failures []error
	for _, s := range scenes() {
		if !slices.ContainsFunc(s.rows, b.wants) || ctx.Err() != nil {
			continue
		}
		if err := s.measure(b, ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", strings.Join(s.rows, ", "), err))
			b.say("%s failed", strings.Join(s.rows, ", "))
		}
	}
	b.say("done")
	fmt.Fprintf(out, "%s\n%s\n", markdown(b.table), hardware())
	return errors.Join(append(failures, ctx.Err())...)
}

func (b *bench) wants(row string) bool { return slices.Contains(b.rows, row) }

func (b *bench) say(format string, args ...any) {
	fmt.Fprintf(b.progress, "%6s  %s\n", time.Since(b.started).Round(time.Second), fmt.Sprintf(format, args...))
}

// note reports one run as it ends.
func (b *bench) note(what string, s sample) {
	b.say("%s: %d calls, %s, CPU %s, %s, moto busy %s", what, s.calls.total(), seconds(s.wall), seconds(s.cpu), mebibytes(s.peak), seconds(s.moto.Busy))
	if b.verbose && len(s.calls) > 0 {
		b.say("    %s", s.calls)
	}
}

// repeat takes n samples.
func (b *bench) repeat(what string, n int, take func() (sample, error)) (samples, error) {
	all := make(samples, n)
	for i := range all {
		var err error
		if all[i], err = take(); err != nil {
			return nil, fmt.Errorf("%s: %w", what, err)
		}
		b.note(what, all[i])
	}
	return all, nil
}
