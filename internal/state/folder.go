package state

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"keelson/internal/fence"
)

// folderBackend keeps objects as files that only their owner can read.
type folderBackend string

func (f folderBackend) get(_ context.Context, key string) ([]byte, Version, error) {
	data, err := os.ReadFile(filepath.Join(string(f), key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	return data, contentVersion(data), nil
}

func (f folderBackend) put(ctx context.Context, key string, data []byte, previous Version) (version Version, err error) {
	path := filepath.Join(string(f), key)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// The kernel drops this lock if the process is killed.
	guard := flock.New(filepath.Join(filepath.Dir(path), ".guard"))
	if _, err := guard.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, guard.Unlock()) }()

	_, current, err := f.get(ctx, key)
	if err != nil {
		return "", err
	}
	if current != previous {
		return "", ErrConflict
	}
	if err := fence.Check(ctx); err != nil {
		return "", err
	}
	return contentVersion(data), replaceFile(path, data)
}

func (f folderBackend) list(_ context.Context, parent string) (folders, files []string, err error) {
	entries, err := os.ReadDir(filepath.Join(string(f), parent))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry.Name())
		} else {
			files = append(files, entry.Name())
		}
	}
	return folders, files, err
}

func (f folderBackend) remove(ctx context.Context, key string) error {
	if err := fence.Check(ctx); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(string(f), key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func contentVersion(data []byte) Version {
	sum := sha256.Sum256(data)
	return Version(hex.EncodeToString(sum[:]))
}

// replaceFile leaves the old content or the new, whenever the power fails.
func replaceFile(path string, data []byte) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = cmp.Or(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		// A draft would keep the last of a full disk, and may hold half a key.
		_ = os.Remove(draft.Name())
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
