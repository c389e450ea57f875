package state

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// storedSecrets returns a store in a folder with one object, and that object's file.
func storedSecrets(t *testing.T, value Secrets) (object Object[Secrets], file string, content []byte) {
	t.Helper()
	root := t.TempDir()
	object, file = open(t, "file://"+root).Secrets("a"), filepath.Join(root, "clusters", "a", "secrets.json")
	_, err := object.Write(t.Context(), value, "")
	check(t, err)
	content, err = os.ReadFile(file)
	check(t, err)
	return object, file, content
}

func TestNoCutAndNoChangedBitIsReadAsAnotherValue(t *testing.T) {
	want := Secrets{"dockerconfig": []byte("a password"), "<other>": []byte("another")}
	object, _, content := storedSecrets(t, want)
	try := func(damaged []byte) {
		got, err := object.decode(damaged)
		if err == nil && !reflect.DeepEqual(got, want) || err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
			t.Fatalf("read %q, with the error %v, from:\n%s", got, err, damaged)
		}
	}
	for at := range content {
		try(content[:at])
		for bit := range 8 {
			flipped := bytes.Clone(content)
			flipped[at] ^= 1 << bit
			try(flipped)
		}
	}
	noise := make([]byte, len(content))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	try(noise)
}

func TestAPersonMayEditAnObjectButNotByAccident(t *testing.T) {
	root := t.TempDir()
	store, file := open(t, "file://"+root), filepath.Join(root, "clusters", "a", "record.json")
	_, err := store.Record("a").Write(t.Context(), Record{Owner: "before"}, "")
	check(t, err)
	content, err := os.ReadFile(file)
	check(t, err)
	edited := strings.Replace(string(content), "before", "after", 1)
	unsealed := regexp.MustCompile(`(?m)^.*"checksum".*\n`).ReplaceAllString(edited, "")

	for _, c := range []struct{ content, owner, complaint string }{
		{strings.Join(strings.Fields(string(content)), ""), "before", ""},
		{unsealed, "after", ""},
		{edited, "", `remove the "checksum" line`},
		{strings.Replace(unsealed, `"owner"`, `"onwer"`, 1), "", "a field that is unknown"},
		{strings.Replace(string(content), "clusters/a/", "clusters/b/", 1), "", `it is a copy of "clusters/b/record.json"`},
		{`{"format": 1, "data": null}`, "", "it holds no data"},
		{`{"format": 1, "data": { }}`, "", "it holds no data"},
		{`{"format": 1}`, "", `it lacks "format" or "data"`},
		{`{"format": 2, "object": {"of": "another type"}}`, "", "upgrade Keelson"},
	} {
		check(t, os.WriteFile(file, []byte(c.content), 0o600))
		record, _, err := store.Record("a").Read(t.Context())
		if record.Owner != c.owner || (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("read the owner %q, with the error %v, from:\n%s", record.Owner, err, c.content)
		}
	}
}

func TestReplaceMendsWhatIsDamagedAndSparesWhatIsNewer(t *testing.T) {
	want := Secrets{"dockerconfig": []byte("new")}
	object, file, _ := storedSecrets(t, Secrets{})
	check(t, os.WriteFile(file, []byte(`{"form`), 0o600))
	check(t, object.Replace(t.Context(), want))
	if got, _, err := object.Read(t.Context()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %q and the error %v", got, err)
	}

	const later = `{"format": 2, "data": []}`
	check(t, os.WriteFile(file, []byte(later), 0o600))
	err := object.Replace(t.Context(), want)
	if content, _ := os.ReadFile(file); !errors.Is(err, ErrNewer) || string(content) != later {
		t.Errorf("the error is %v, and the file has %s", err, content)
	}
}
