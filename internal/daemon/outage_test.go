package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"keelson/internal/logs"
	"keelson/internal/slack"
	"keelson/internal/state"
	"keelson/reconcile"
)

type lineCounter struct{ lines, repeats atomic.Int64 }

func (c *lineCounter) Write(line []byte) (int, error) {
	c.lines.Add(1)
	c.repeats.Add(int64(bytes.Count(line, []byte(`"repeats":`))))
	return len(line), nil
}

func (c *lineCounter) from(level zerolog.Level) func(*Options) {
	return func(options *Options) { options.Log = zerolog.New(logs.Counting(c)).Level(level) }
}

func inFolder(t *testing.T, folder string) func(*Options) {
	return func(options *Options) {
		var err error
		if options.Store, err = state.Open(t.Context(), "file://"+folder); err != nil {
			t.Error(err)
		}
	}
}

func TestAThousandClustersWithNoStateStoreNeitherSpinNorFloodTheLog(t *testing.T) {
	const clusters = 1000
	// A file is in the way of the store's folder, so that every call fails.
	folder := filepath.Join(t.TempDir(), "state")
	if err := os.WriteFile(folder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var log lineCounter
	simulate(t, func(w *world) {
		var names []string
		for i := range clusters {
			name := fmt.Sprintf("c%d.example.com", i)
			names = append(names, name)
			w.on(name, func(ctx context.Context, _ int) reconcile.Result {
				_, _, err := w.daemon.options.Store.Record(name).Read(ctx)
				return reconcile.Result{Err: err}
			})
		}
		w.push(names...)
		w.pass(time.Hour)

		for _, name := range names {
			if attempts := len(w.attemptsOf(name)); attempts < 5 || attempts > 12 {
				w.t.Fatalf("%s was tried %d times in an hour", name, attempts)
			}
		}
		causes := map[string]int{}
		var plans int
		w.locked(func() {
			plans = len(w.requests)
			for _, report := range w.reports {
				if report.Verdict == slack.Failed {
					causes[report.Key]++
				}
			}
		})
		for _, reports := range causes {
			if len(causes) > 1 || reports != clusters {
				w.t.Errorf("the reports, by their cause, are %v", causes)
			}
		}
		// Retries that are close in time share one look at the cloud.
		if len(causes) == 0 || plans > 500 || log.lines.Load() > 60 || log.repeats.Load() == 0 {
			w.t.Errorf("an hour took %d plans and %d lines of the log, for %d causes", plans, log.lines.Load(), len(causes))
		}
	}, inFolder(t, folder), log.from(zerolog.InfoLevel))
}

// spoilNotes rewrites the stopped daemon's memory, share and view, and returns what each file then has.
func spoilNotes(w *world, folder string, spoil func([]byte) []byte) map[string][]byte {
	notes := map[string][]byte{}
	for _, pattern := range []string{"memory.json", "fleet.json", "shares/*.json"} {
		paths, _ := filepath.Glob(filepath.Join(folder, "journal/daemons/default", pattern))
		if len(paths) != 1 {
			w.t.Fatalf("%s matches %q", pattern, paths)
		}
		content, err := os.ReadFile(paths[0])
		notes[paths[0]] = spoil(content)
		if err = errors.Join(err, os.WriteFile(paths[0], notes[paths[0]], 0o600)); err != nil {
			w.t.Fatal(err)
		}
	}
	return notes
}

func TestDaemonRewritesItsDamagedNotesAndSparesNewerOnes(t *testing.T) {
	for name, test := range map[string]struct {
		spoil     func([]byte) []byte
		kept      bool
		mostLines int64
	}{
		"damaged": {func(content []byte) []byte { return content[:len(content)/2] }, false, 3},
		"newer":   {func([]byte) []byte { return []byte(`{"format": 99}`) }, true, 15},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			var log lineCounter
			simulate(t, func(w *world) {
				w.stored = []string{"gone"}
				w.push("a")
				w.pass(time.Minute)
				w.wantReports("Orphaned, left running: gone")

				w.restart()
				notes := spoilNotes(w, folder, test.spoil)
				log.lines.Store(0)
				w.once("a", reconcile.Result{Outcomes: outcomes(reconcile.Done, "x")})
				w.pass(time.Hour)
				w.wantReports("Applied: a", "Orphaned, left running: gone")
				for path, spoilt := range notes {
					if now, err := os.ReadFile(path); err != nil || !json.Valid(now) || bytes.Equal(now, spoilt) != test.kept {
						w.t.Errorf("%s has %s, %v", path, now, err)
					}
				}
				if lines := log.lines.Load(); lines == 0 || lines > test.mostLines {
					w.t.Errorf("an hour took %d warnings", lines)
				}
			}, inFolder(t, folder), log.from(zerolog.WarnLevel))
		})
	}
}
