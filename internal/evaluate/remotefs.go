package evaluate

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"keelson/internal/readlog"
)

// remoteFS is the parent's files, as the child sees them. Each call is made once, so they never change.
type remoteFS struct {
	parent *parent
	mutex  sync.Mutex
	// offered came with the request, and used have been asked for.
	offered, used map[readlog.Call]reply
}

func newRemoteFS(p *parent, offered map[readlog.Call]reply) *remoteFS {
	return &remoteFS{parent: p, offered: offered, used: map[readlog.Call]reply{}}
}

func (r *remoteFS) calls() []readlog.Call {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.used))
}

func (r *remoteFS) ask(call readlog.Call) (answer reply, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	answer, known := r.used[call]
	if known {
		return answer, nil
	}
	if answer, known = r.offered[call]; !known {
		if answer, err = r.parent.call(message{Kind: callFile, Call: call}); err != nil {
			return answer, err
		}
	}
	r.used[call] = answer
	return answer, nil
}

func (r *remoteFS) call(kind readlog.Op, op, name string) (reply, error) {
	if !fs.ValidPath(name) {
		return reply{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	answer, err := r.ask(readlog.Call{Op: kind, Name: name})
	switch {
	case err != nil:
	case answer.NotExist:
		err = fs.ErrNotExist
	case answer.Error != "":
		err = errors.New(answer.Error)
	default:
		return answer, nil
	}
	return reply{}, &fs.PathError{Op: op, Path: name, Err: err}
}

func (r *remoteFS) stat(kind readlog.Op, name string) (fs.FileInfo, error) {
	answer, err := r.call(kind, "stat", name)
	if err != nil {
		return nil, err
	}
	return answer.Infos[0], nil
}

func (r *remoteFS) Stat(name string) (fs.FileInfo, error)  { return r.stat(readlog.Stat, name) }
func (r *remoteFS) Lstat(name string) (fs.FileInfo, error) { return r.stat(readlog.Lstat, name) }

func (r *remoteFS) ReadLink(name string) (string, error) {
	answer, err := r.call(readlog.ReadLink, "readlink", name)
	return string(answer.Data), err
}

func (r *remoteFS) ReadFile(name string) ([]byte, error) {
	answer, err := r.call(readlog.ReadFile, "read", name)
	return slices.Clone(answer.Data), err
}

func (r *remoteFS) ReadDir(name string) ([]fs.DirEntry, error) {
	answer, err := r.call(readlog.ReadDir, "readdir", name)
	var entries []fs.DirEntry
	for _, info := range answer.Infos {
		entries = append(entries, remoteEntry{fs.FileInfoToDirEntry(info), r, path.Join(name, info.Base)})
	}
	return entries, err
}

func (r *remoteFS) Open(name string) (fs.File, error) {
	info, err := r.Stat(name)
	if err != nil {
		return nil, err
	}
	file := &remoteFile{info: info}
	var data []byte
	if info.IsDir() {
		file.entries, err = r.ReadDir(name)
	} else {
		data, err = r.ReadFile(name)
	}
	if err != nil {
		return nil, err
	}
	file.Reader = bytes.NewReader(data)
	return file, nil
}

// remoteEntry knows its name and type, and asks for the rest.
type remoteEntry struct {
	fs.DirEntry
	fsys *remoteFS
	path string
}

func (e remoteEntry) Info() (fs.FileInfo, error) { return e.fsys.Lstat(e.path) }

type remoteFile struct {
	*bytes.Reader
	info    fs.FileInfo
	entries []fs.DirEntry
}

func (f *remoteFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *remoteFile) Close() error               { return nil }

func (f *remoteFile) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(f.entries) {
		count = len(f.entries)
	}
	entries := f.entries[:count]
	f.entries = f.entries[count:]
	return entries, nil
}
