package state

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// countingBackend counts the reads of single objects.
type countingBackend struct {
	backend
	gets int
}

func (c *countingBackend) get(ctx context.Context, key string) ([]byte, Version, error) {
	c.gets++
	return c.backend.get(ctx, key)
}

func TestAViewServesCopiesUntilItsClusterIsWrittenTo(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	counted := &countingBackend{backend: folderBackend(folder)}
	store := &Store{backend: counted}
	list := func(clusters ...string) *Listing {
		t.Helper()
		listing, err := store.List(ctx, clusters)
		check(t, err)
		return listing
	}
	for _, name := range []string{"a", "ab", "b"} {
		_, err := store.Record(name).Write(ctx, Record{Owner: name}, "")
		check(t, err)
	}
	for asked, want := range map[string]string{"": "a ab b", "a": "a", "b a": "a b", "a aa ac ad": "a ab"} {
		if got := strings.Join(list(strings.Fields(asked)...).Recorded(), " "); got != want {
			t.Errorf("a listing for %q has %q, and not %q", asked, got, want)
		}
	}

	view, unread := list().View("a"), list().View("a")
	for range 2 {
		record, _, err := store.Record("a").Read(view.Through(ctx))
		check(t, err)
		_, absent, err := store.Secrets("a").Read(view.Through(ctx))
		check(t, err)
		if record.Owner != "a" || absent != "" || counted.gets != 1 {
			t.Fatalf("read %+v and the version %q in %d calls", record, absent, counted.gets)
		}
	}
	if other, _, _ := store.Record("b").Read(view.Through(ctx)); other.Owner != "b" || list().Outdates(view) || list("b").Outdates(view) {
		t.Errorf("another cluster's record is %+v, or the view is outdated though nothing was written", other)
	}

	// A lock that was taken and freed is as it was, but for its time.
	later := time.Now().Add(time.Minute)
	check(t, os.Chtimes(filepath.Join(folder, "clusters/a/record.json"), later, later))
	if !list().Outdates(view) {
		t.Error("a write of the same content went unnoticed")
	}
	check(t, store.Record("a").Update(ctx, func(r *Record) error { r.Commit = "newer"; return nil }))
	if record, _, _ := store.Record("a").Read(unread.Through(ctx)); record.Commit != "newer" || !unread.Moved() {
		t.Errorf("read %+v, and whether the view has moved is %t", record, unread.Moved())
	}
}

func TestWhatCannotBeListedIsNotTakenForAbsent(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	store := open(t, "file://"+folder)
	_, err := store.Record("a").Write(ctx, Record{}, "")
	check(t, err)
	check(t, os.Mkdir(filepath.Join(folder, "clusters/a/pki.json"), 0o700))
	listing, err := store.List(ctx, nil)
	check(t, err)
	if _, _, err := store.Keys("a").Read(listing.View("a").Through(ctx)); err == nil {
		t.Error("keys that can't be read passed for absent")
	}
}

func TestAShelfListsTheVersionsThatReadsGive(t *testing.T) {
	ctx, store := t.Context(), open(t, "file://"+t.TempDir())
	shelf, want := ShelfAt[Abort](store, "some"), map[string]Version{}
	for _, name := range []string{"plain", "with/slash"} {
		var err error
		want[name], err = shelf.At(name).Write(ctx, Abort{By: name}, "")
		check(t, err)
	}
	_, err := ShelfAt[Abort](store, "some", "deeper").At("other").Write(ctx, Abort{}, "")
	check(t, err)
	if got, err := shelf.Versions(ctx); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, wanted %v", got, err, want)
	}
}
