// Package readlog notes what some work asks of a file system, so as to tell
// later whether another one would give it the same answers.
package readlog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

// Op is a kind of call.
type Op uint8

// These are all that can be learnt of a file system.
const (
	Stat Op = iota
	Lstat
	ReadLink
	ReadDir
	ReadFile
)

// Call is one question about one file.
type Call struct {
	Op   Op
	Name string
}

// Log is the calls that were made, and a digest of their answers. Failures are answers too.
type Log struct {
	Calls   []Call
	Answers [sha256.Size]byte
}

// Files is a file system that does not change. It is safe for concurrent use.
type Files struct {
	fsys    fs.FS
	digests sync.Map
}

// New takes files that give the same answer each time.
func New(fsys fs.FS) *Files { return &Files{fsys: fsys} }

// Agree reports whether the files answer a log's calls as they were answered.
func (f *Files) Agree(log Log) bool { return f.answers(log.Calls) == log.Answers }

func (f *Files) answers(calls []Call) [sha256.Size]byte {
	hash := sha256.New()
	for _, call := range calls {
		digest, known := f.digests.Load(call)
		if !known {
			digest = f.digest(call)
			f.digests.Store(call, digest)
		}
		hash.Write(digest.([]byte))
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func (f *Files) digest(call Call) []byte {
	var answer []byte
	var info fs.FileInfo
	var err error
	switch call.Op {
	case Stat:
		info, err = fs.Stat(f.fsys, call.Name)
	case Lstat:
		info, err = fs.Lstat(f.fsys, call.Name)
	case ReadLink:
		var target string
		target, err = fs.ReadLink(f.fsys, call.Name)
		answer = []byte(target)
	case ReadFile:
		answer, err = fs.ReadFile(f.fsys, call.Name)
	case ReadDir:
		var entries []fs.DirEntry
		entries, err = fs.ReadDir(f.fsys, call.Name)
		for _, entry := range entries {
			answer = fmt.Appendf(answer, "%q %d\n", entry.Name(), entry.Type())
		}
	}
	if info != nil && err == nil {
		answer = fmt.Appendf(answer, "%d %d", info.Mode(), info.Size())
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %q %q\n", call.Op, call.Name, fmt.Sprint(err))
	hash.Write(answer)
	return hash.Sum(nil)
}

// Recorder is a view of the files that notes each call. It is safe for concurrent use.
type Recorder struct {
	files *Files
	mutex sync.Mutex
	calls map[Call]bool
}

// Record starts a log.
func (f *Files) Record() *Recorder { return &Recorder{files: f, calls: map[Call]bool{}} }

// Note adds calls whose answers were used, though they were made elsewhere.
func (r *Recorder) Note(calls ...Call) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, call := range calls {
		r.calls[call] = true
	}
}

// Log gives the calls so far.
func (r *Recorder) Log() Log {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	calls := slices.SortedFunc(maps.Keys(r.calls), func(a, b Call) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Op, b.Op)) })
	return Log{calls, r.files.answers(calls)}
}
