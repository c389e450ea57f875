package charts

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An archive's time of modification is that of its last use. Failing to keep it so, or to prune, stops nothing.
const (
	// useResolution spares a write for each cluster that has the chart.
	useResolution = time.Hour
	// leastIdle keeps a fleet whose charts don't fit from downloading them at every check.
	leastIdle = 24 * time.Hour
)

func (s *Store) writes() bool { return s.options.CacheDir != "" && !s.options.ReadOnly }

func (s *Store) noteUse(archive []byte) {
	if !s.writes() {
		return
	}
	name := filepath.Join(s.options.CacheDir, archiveFile(DigestOf(archive)))
	if info, err := os.Stat(name); err == nil && s.now().Sub(info.ModTime()) > useResolution {
		_ = os.Chtimes(name, s.now(), s.now())
	}
}

// prune removes the archives that were used longest ago until the rest fit, and the names that led to them.
func (s *Store) prune() {
	archives := s.filesIn("archives")
	slices.SortFunc(archives, func(a, b fs.FileInfo) int {
		return cmp.Or(b.ModTime().Compare(a.ModTime()), strings.Compare(a.Name(), b.Name()))
	})
	removed, size := map[string]bool{}, int64(0)
	for _, info := range archives {
		digest := "sha256:" + strings.TrimSuffix(info.Name(), ".tgz")
		if !digestPattern.MatchString(digest) {
			continue
		}
		if size += info.Size(); size > s.room && s.now().Sub(info.ModTime()) > leastIdle {
			removed[digest] = os.Remove(filepath.Join(s.options.CacheDir, archiveFile(digest))) == nil
		}
	}
	if len(removed) == 0 {
		return
	}
	for _, info := range s.filesIn("names") {
		if name := "names/" + info.Name(); removed[s.digestIn(name)] {
			_ = os.Remove(filepath.Join(s.options.CacheDir, name))
		}
	}
}

func (s *Store) filesIn(folder string) (files []fs.FileInfo) {
	entries, _ := os.ReadDir(filepath.Join(s.options.CacheDir, folder))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files
}
