// Package agents finds the Linux builds of Keelson that machines run.
package agents

import (
	"crypto/md5"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"keelson/clouds"
)

// Supply finds keelson-linux-ARCH in a folder. With no folder given, it looks
// beside the running binary, and takes that binary for its own architecture.
type Supply struct {
	Folder string
	found  sync.Map
}

// Find takes "amd64" or "arm64". It reads a file's content only once.
func (s *Supply) Find(architecture string) (clouds.Agent, error) {
	path, err := s.path(architecture)
	if err != nil {
		return clouds.Agent{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return clouds.Agent{}, fmt.Errorf("there is no agent for %s machines: %w; build one with "+
			"`CGO_ENABLED=0 GOOS=linux GOARCH=%[1]s go build -o %[3]s ./cmd/keelson`, or name its folder with --agent-dir", architecture, err, path)
	}
	identity := fmt.Sprint(path, info.Size(), info.ModTime())
	describe, _ := s.found.LoadOrStore(identity, sync.OnceValues(func() (clouds.Agent, error) { return read(path, architecture) }))
	agent, err := describe.(func() (clouds.Agent, error))()
	if err != nil {
		s.found.Delete(identity)
	}
	return agent, err
}

func (s *Supply) path(architecture string) (string, error) {
	name := "keelson-linux-" + architecture
	if s.Folder != "" {
		return filepath.Join(s.Folder, name), nil
	}
	if runtime.GOOS == "linux" && runtime.GOARCH == architecture {
		// This stays the running binary, even once an upgrade has replaced its file.
		return "/proc/self/exe", nil
	}
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("finding the agents beside Keelson: %w", err)
	}
	return filepath.Join(filepath.Dir(self), name), nil
}

func read(path, architecture string) (clouds.Agent, error) {
	file, err := os.Open(path)
	if err != nil {
		return clouds.Agent{}, fmt.Errorf("reading the agent: %w", err)
	}
	defer func() { _ = file.Close() }()
	machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[architecture]
	if program, err := elf.NewFile(file); err != nil || program.Machine != machine {
		return clouds.Agent{}, fmt.Errorf("%s is not a Linux program for %s: build it with GOOS=linux GOARCH=%[2]s", path, architecture)
	}
	// The file is large, and each digest takes a core.
	var agent clouds.Agent
	var group errgroup.Group
	group.Go(func() (err error) { agent.SHA256, err = digest(sha256.New(), file); return err })
	group.Go(func() (err error) { agent.MD5, err = digest(md5.New(), file); return err })
	if err := group.Wait(); err != nil {
		return clouds.Agent{}, fmt.Errorf("reading the agent: %w", err)
	}
	agent.File = func() string { return path }
	return agent, nil
}

func digest(sum hash.Hash, file io.ReaderAt) (string, error) {
	_, err := io.CopyBuffer(sum, io.NewSectionReader(file, 0, math.MaxInt64), make([]byte, 256<<10))
	return hex.EncodeToString(sum.Sum(nil)), err
}
