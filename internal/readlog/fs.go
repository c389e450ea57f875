package readlog

import (
	"io/fs"
	"path"
)

// Open counts as reading all of the file or folder.
func (r *Recorder) Open(name string) (fs.File, error) {
	info, err := r.Stat(name)
	isFolder := err == nil && info.IsDir()
	if isFolder {
		r.Note(Call{ReadDir, name})
	} else {
		r.Note(Call{ReadFile, name})
	}
	file, err := r.files.fsys.Open(name)
	if listing, ok := file.(fs.ReadDirFile); ok && isFolder {
		return folder{listing, r, name}, err
	}
	return file, err
}

// Stat implements [fs.StatFS].
func (r *Recorder) Stat(name string) (fs.FileInfo, error) {
	r.Note(Call{Stat, name})
	return fs.Stat(r.files.fsys, name)
}

// Lstat implements [fs.ReadLinkFS].
func (r *Recorder) Lstat(name string) (fs.FileInfo, error) {
	r.Note(Call{Lstat, name})
	return fs.Lstat(r.files.fsys, name)
}

// ReadLink implements [fs.ReadLinkFS].
func (r *Recorder) ReadLink(name string) (string, error) {
	r.Note(Call{ReadLink, name})
	return fs.ReadLink(r.files.fsys, name)
}

// ReadFile implements [fs.ReadFileFS].
func (r *Recorder) ReadFile(name string) ([]byte, error) {
	r.Note(Call{ReadFile, name})
	return fs.ReadFile(r.files.fsys, name)
}

// ReadDir implements [fs.ReadDirFS].
func (r *Recorder) ReadDir(name string) ([]fs.DirEntry, error) {
	r.Note(Call{ReadDir, name})
	entries, err := fs.ReadDir(r.files.fsys, name)
	return r.watched(name, entries), err
}

func (r *Recorder) watched(name string, entries []fs.DirEntry) []fs.DirEntry {
	for i, each := range entries {
		entries[i] = entry{each, r, name}
	}
	return entries
}

type folder struct {
	fs.ReadDirFile
	recorder *Recorder
	name     string
}

func (f folder) ReadDir(count int) ([]fs.DirEntry, error) {
	entries, err := f.ReadDirFile.ReadDir(count)
	return f.recorder.watched(f.name, entries), err
}

// entry tells more than a listing's digest covers, if it is asked.
type entry struct {
	fs.DirEntry
	recorder *Recorder
	folder   string
}

func (e entry) Info() (fs.FileInfo, error) { return e.recorder.Lstat(path.Join(e.folder, e.Name())) }
