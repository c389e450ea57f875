package charts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"keelson/schema"
)

const (
	downloadTimeout = 2 * time.Minute
	// A failure is remembered for ten times as long as it took, within these bounds.
	leastMemory = 5 * time.Second
	mostMemory  = 5 * time.Minute
	// maxHeld bounds the archives that are kept in memory for want of a cache folder.
	maxHeld = 128 << 20
	// maxCached bounds those in the cache folder.
	maxCached = 512 << 20
)

// Options configure a Store.
type Options struct {
	// CacheDir keeps archives between runs. If it is empty or cannot be written, they are kept in memory.
	CacheDir string
	// ReadOnly keeps what is downloaded in memory, for a command that must write nothing.
	ReadOnly bool
	// Mirror is a repository that is asked for every chart, in place of the chart's own.
	Mirror string
}

// Check finds a mirror's URL that cannot work, before any chart is asked for.
func (o Options) Check() error {
	if o.Mirror == "" {
		return nil
	}
	_, err := parseRepository(o.Mirror)
	return err
}

// DefaultCacheDir is under the user's cache folder, and empty if there is none.
func DefaultCacheDir() string {
	root, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(root, "keelson", "charts")
}

// Store gets remote charts. Goroutines may share one, and processes its folder.
// Callers must not change the archives that it returns.
type Store struct {
	options   Options
	transport http.RoundTripper
	now       func() time.Time
	// room bounds the archives in the cache folder, in bytes.
	room int64
	// under is the store whose cache a scratch store reads first.
	under *Store

	mutex     sync.Mutex
	downloads map[Locked]*download
	held      map[Ref][]byte
	heldSize  int
}

// download is under way, or has failed lately.
type download struct {
	done    chan struct{}
	archive []byte
	err     error
	forget  time.Time
}

// NewStore contacts nothing.
func NewStore(options Options) *Store {
	return &Store{options: options, transport: newTransport(), now: time.Now, room: maxCached,
		downloads: map[Locked]*download{}, held: map[Ref][]byte{}}
}

// Scratch returns a store that reads this one's cache, and keeps its own downloads apart, in memory.
func (s *Store) Scratch() *Store {
	scratch := NewStore(Options{Mirror: s.options.Mirror})
	scratch.under, scratch.transport = s, s.transport
	return scratch
}

// Cached returns the archive with that digest or, if digest is empty, the one
// that was last fetched for the chart. It only reads.
func (s *Store) Cached(chart schema.Chart, digest string) ([]byte, bool) {
	if s.under != nil {
		if archive, ok := s.under.Cached(chart, digest); ok {
			return archive, true
		}
	}
	ref := RefOf(chart)
	s.mutex.Lock()
	archive, held := s.held[ref]
	s.mutex.Unlock()
	if held && (digest == "" || DigestOf(archive) == digest) {
		return archive, true
	}
	if s.options.CacheDir == "" {
		return nil, false
	}
	if digest == "" {
		digest = s.digestIn(refFile(ref))
	}
	if !digestPattern.MatchString(digest) {
		return nil, false
	}
	archive, err := readFile(os.DirFS(s.options.CacheDir), archiveFile(digest), maxArchiveSize)
	if err != nil || DigestOf(archive) != digest {
		return nil, false
	}
	return archive, true
}

func (s *Store) digestIn(name string) string {
	text, _ := readFile(os.DirFS(s.options.CacheDir), name, 1<<10) // What cannot be read is not cached.
	return strings.TrimSpace(string(text))
}

func archiveFile(digest string) string {
	return "archives/" + strings.TrimPrefix(digest, "sha256:") + ".tgz"
}

// refFile holds the digest that a chart had when it was last fetched.
func refFile(ref Ref) string {
	return "names/" + strings.TrimPrefix(DigestOf(fmt.Appendf(nil, "%q %q %q", ref.Repository, ref.Name, ref.Version)), "sha256:")
}

// Fetch returns a chart's archive from the cache, or else downloads it. A digest that is given must match.
func (s *Store) Fetch(ctx context.Context, chart schema.Chart, digest string) ([]byte, error) {
	if archive, ok := s.Cached(chart, digest); ok {
		s.noteUse(archive)
		return archive, nil
	}
	d := s.join(ctx, Locked{RefOf(chart), digest})
	select {
	case <-d.done:
		return d.archive, d.err
	case <-ctx.Done():
		return nil, fmt.Errorf("fetching the chart %s: %w", RefOf(chart), context.Cause(ctx))
	}
}

// Refresh downloads what the repository has now, whatever the cache holds.
func (s *Store) Refresh(ctx context.Context, chart schema.Chart) ([]byte, error) {
	return s.download(ctx, Locked{Ref: RefOf(chart)})
}

func (s *Store) join(ctx context.Context, want Locked) *download {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	started := s.now()
	for key, d := range s.downloads {
		if !d.forget.IsZero() && !started.Before(d.forget) {
			delete(s.downloads, key)
		}
	}
	if d, ok := s.downloads[want]; ok {
		return d
	}
	d := &download{done: make(chan struct{})}
	s.downloads[want] = d
	go func() {
		defer close(d.done)
		// Another download may have ended since the caller looked.
		var cached bool
		if d.archive, cached = s.Cached(want.Chart(), want.Digest); !cached {
			// The caller that came first must not cancel it for the others.
			d.archive, d.err = s.download(context.WithoutCancel(ctx), want)
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if d.err == nil {
			delete(s.downloads, want)
			return
		}
		ended := s.now()
		d.forget = ended.Add(min(max(10*ended.Sub(started), leastMemory), mostMemory))
	}()
	return d
}

func (s *Store) download(ctx context.Context, want Locked) ([]byte, error) {
	what := want.String()
	if s.options.Mirror != "" {
		what += " from the mirror " + Public(s.options.Mirror)
	}
	archive, err := s.pull(ctx, want.Ref)
	if err == nil {
		err = verify(archive, want)
	}
	if err != nil {
		return nil, fmt.Errorf("fetching the chart %s: %w", what, err)
	}
	s.keep(want.Ref, archive)
	return archive, nil
}

func verify(archive []byte, want Locked) error {
	if got := DigestOf(archive); want.Digest != "" && got != want.Digest {
		return fmt.Errorf("its digest is %s, but %s has %s; find out why it changed, and if you trust it run `keelson addons lock --update`",
			got, LockFile, want.Digest)
	}
	name, version, err := Identify(archive)
	if err != nil {
		return err
	}
	return checkIdentity(name, version, want.Chart())
}

func (s *Store) keep(ref Ref, archive []byte) {
	digest, folder := DigestOf(archive), s.options.CacheDir
	saved := s.writes() &&
		WriteFile(filepath.Join(folder, archiveFile(digest)), archive) == nil &&
		WriteFile(filepath.Join(folder, refFile(ref)), []byte(digest+"\n")) == nil
	if saved {
		s.prune()
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.heldSize -= len(s.held[ref])
	delete(s.held, ref)
	if saved {
		return
	}
	if s.heldSize+len(archive) > maxHeld {
		clear(s.held)
		s.heldSize = 0
	}
	s.held[ref] = archive
	s.heldSize += len(archive)
}

// WriteFile replaces a file in one step, so that no reader sees half of it.
func WriteFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), "."+filepath.Base(name)+"-*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The first error is the one to tell.
	}
	return err
}
