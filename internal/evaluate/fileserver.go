package evaluate

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"keelson/internal/readlog"
)

const (
	maxFileSize = 64 << 20
	maxLinks    = 40
)

// fileServer answers the child's calls. Only what is asked for is read, so the
// rest of a repository costs nothing.
type fileServer struct {
	fsys  fs.FS
	limit int64
	total int64
	read  map[string]bool
}

func newFileServer(fsys fs.FS, limit int64) *fileServer {
	return &fileServer{fsys: fsys, limit: limit, read: map[string]bool{}}
}

// tooMuchInput has the limit.
type tooMuchInput int64

func (t tooMuchInput) Error() string {
	return fmt.Sprintf("its definitions and manifests come to more than %d MiB", t>>20)
}

// answerAll spares a child a round trip for each call that it is likely to make.
func (s *fileServer) answerAll(calls []readlog.Call) (replies map[readlog.Call]reply, err error) {
	replies = make(map[readlog.Call]reply, len(calls))
	for i := 0; err == nil && i < len(calls); i++ {
		replies[calls[i]], err = s.answer(calls[i])
	}
	return replies, err
}

// answer's error ends the evaluation. What is wrong with one file is in the reply.
func (s *fileServer) answer(call readlog.Call) (reply, error) {
	answer, err := s.call(call.Op, call.Name)
	if s.total > s.limit {
		return reply{}, tooMuchInput(s.limit)
	}
	if err != nil {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err
		}
		// os.Root has no error value for this, and its words name no link.
		if err.Error() == "path escapes from parent" {
			err = errors.New("a symbolic link is absolute, or leads out of the repository")
		}
		return reply{Error: err.Error(), NotExist: errors.Is(err, fs.ErrNotExist)}, nil
	}
	return answer, nil
}

func (s *fileServer) call(kind readlog.Op, name string) (reply, error) {
	switch kind {
	case readlog.Lstat:
		return infoReply(fs.Lstat(s.fsys, name))
	case readlog.Stat:
		return infoReply(fs.Stat(s.fsys, name))
	case readlog.ReadLink:
		target, err := fs.ReadLink(s.fsys, name)
		return reply{Data: []byte(target)}, err
	case readlog.ReadDir:
		return s.readDir(name)
	default:
		return s.readFile(name)
	}
}

func infoReply(info fs.FileInfo, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	return reply{Infos: []fileInfo{{info.Name(), info.Size(), info.Mode()}}}, nil
}

func (s *fileServer) readDir(name string) (reply, error) {
	// Opening a named pipe would block.
	if info, err := fs.Stat(s.fsys, name); err == nil && !info.IsDir() {
		return reply{}, errors.New("it is not a folder")
	}
	entries, err := fs.ReadDir(s.fsys, name)
	var answer reply
	for _, entry := range entries {
		answer.Infos = append(answer.Infos, fileInfo{Base: entry.Name(), FileMode: entry.Type()})
	}
	return answer, err
}

func (s *fileServer) readFile(name string) (reply, error) {
	info, err := fs.Stat(s.fsys, name)
	switch {
	case err != nil:
		return reply{}, err
	case !info.Mode().IsRegular():
		return reply{}, errors.New("it is not a plain file")
	case info.Size() > maxFileSize:
		return reply{}, fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	case s.leadsIntoGit(name):
		return reply{}, errors.New("files under .git are never read")
	}
	if !s.read[name] {
		s.read[name] = true
		s.total += info.Size()
	}
	data, err := fs.ReadFile(s.fsys, name)
	return reply{Data: data}, err
}

// leadsIntoGit follows links, because a checkout's .git may hold a token that a finding could quote.
func (s *fileServer) leadsIntoGit(name string) bool {
	at, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		element := rest[0]
		if rest = rest[1:]; strings.EqualFold(element, ".git") || links > maxLinks {
			return true
		}
		if target, err := fs.ReadLink(s.fsys, path.Join(at, element)); err == nil {
			links++
			rest = append(strings.Split(target, "/"), rest...)
		} else {
			at = path.Join(at, element)
		}
	}
	return false
}
