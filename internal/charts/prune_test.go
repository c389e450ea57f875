package charts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keelson/internal/charts"
	"keelson/schema"
)

func TestAFullCacheLosesWhatWasUsedLongestAgo(t *testing.T) {
	var archives [][]byte
	for i := range 4 {
		archives = append(archives, files{"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: demo\nversion: 1.0.%d\n", i)}.pack(t))
	}
	server, folder := serve(t, archives...), t.TempDir()
	version := func(i int) schema.Chart {
		chart := from(server.HTTPURL)
		chart.Version = fmt.Sprint("1.0.", i)
		return chart
	}
	store := charts.NewStore(charts.Options{CacheDir: folder})
	cached := func() (found []int) {
		for i := range archives {
			if _, ok := store.Cached(version(i), ""); ok {
				found = append(found, i)
			}
		}
		return found
	}
	age := func(name string, days int) {
		then := time.Now().AddDate(0, 0, -days)
		check(t, os.Chtimes(filepath.Join(folder, "archives", name), then, then))
	}

	store.SetRoom(1)
	for i := range 3 {
		must(store.Fetch(t.Context(), version(i), ""))(t)
	}
	wantEqual(t, "cached, when all were used today", cached(), []int{0, 1, 2})

	for i := range 3 {
		age(strings.TrimPrefix(charts.DigestOf(archives[i]), "sha256:")+".tgz", 10-i)
	}
	check(t, os.WriteFile(filepath.Join(folder, "archives", "mine.tgz"), archives[0], 0o600))
	age("mine.tgz", 20)
	store.SetRoom(int64(len(archives[0]) * 7 / 2))
	must(store.Fetch(t.Context(), version(0), ""))(t)
	must(charts.NewStore(charts.Options{CacheDir: folder, ReadOnly: true}).Fetch(t.Context(), version(1), ""))(t)
	must(store.Fetch(t.Context(), version(3), ""))(t)
	wantEqual(t, "cached", cached(), []int{0, 2, 3})
	wantEqual(t, "names", len(must(os.ReadDir(filepath.Join(folder, "names")))(t)), 3)
	must(os.Stat(filepath.Join(folder, "archives", "mine.tgz")))(t)
}
