package evaluate_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"keelson/internal/evaluate"
	"keelson/internal/sandbox/fleet"
	"keelson/policy"
)

// All of these include starting the child.

func written(b *testing.B, clusters fleet.Fleet) string {
	b.Helper()
	folder := b.TempDir()
	if err := clusters.Write(folder); err != nil {
		b.Fatal(err)
	}
	return folder
}

func BenchmarkValidate(b *testing.B) {
	for _, count := range []int{1, 100, 1000} {
		b.Run(fmt.Sprintf("clusters=%d", count), func(b *testing.B) {
			folder := written(b, fleet.Spread(count))
			for b.Loop() {
				if got := len(load(b, os.DirFS(folder)).Clusters); got != count {
					b.Fatalf("got %d clusters", got)
				}
			}
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkOneChangedCluster also reports what the parent holds, and how much that has grown.
func BenchmarkOneChangedCluster(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprintf("clusters=%d", count), func(b *testing.B) {
			clusters := fleet.Spread(count)
			folder, series, commits := written(b, clusters), new(evaluate.Series), 0
			if _, err := series.Evaluate(b.Context(), os.DirFS(folder)); err != nil {
				b.Fatal(err)
			}
			before := liveHeap()
			for ; b.Loop(); commits++ {
				changed := clusters[commits%count:][:1]
				changed[0].Headroom++
				if err := changed.Write(folder); err != nil {
					b.Fatal(err)
				}
				e, err := series.Evaluate(b.Context(), os.DirFS(folder))
				if err != nil || len(e.ForApply(today).Clusters) != count || e.Recalled() != count-1 {
					b.Fatal(e, err)
				}
			}
			b.ReportMetric(liveHeap(), "MiB-held")
			b.ReportMetric(liveHeap()-before, "MiB-grown")
			runtime.KeepAlive(series)
		})
	}
}

func BenchmarkAdmitUnchanged(b *testing.B) {
	e, err := evaluate.Evaluate(b.Context(), fleet.Spread(100).FS())
	if err != nil {
		b.Fatal(err)
	}
	c := policy.Case{Cluster: e.ForApply(today).Clusters[0], Now: today, History: func() (policy.History, error) { return policy.History{}, nil }}
	for b.Loop() {
		if findings, err := e.Admit(b.Context(), c); err != nil || len(findings) > 0 {
			b.Fatal(findings, err)
		}
	}
}
