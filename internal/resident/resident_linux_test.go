package resident

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestOnlyWhatTheProgramsFileCanGiveBackIsShed(t *testing.T) {
	var smaps strings.Builder
	for i, m := range []struct {
		rights, file     string
		written, swapped int
	}{
		{"r-xp", "fe:00 7 /bin/a program", 0, 0},
		{"r--p", "fe:00 7 /bin/a program", 0, 0},
		{"r--p", "fe:00 7 /bin/a program", 4, 0},
		{"r--p", "fe:00 7 /bin/a program", 0, 4},
		{"rw-p", "fe:00 7 /bin/a program", 0, 0},
		{"r--p", "00:00 0", 0, 0},
		{"r-xp", "fe:00 8 /lib/libc.so.6", 0, 0},
	} {
		fmt.Fprintf(&smaps, "%x-%x %s 00000000 %s\nRss: 4 kB\nAnonymous: %d kB\nSwap: %d kB\nVmFlags: rd ex mr mw me\n",
			(i+1)<<12, (i+2)<<12, m.rights, m.file, m.written, m.swapped)
	}
	if got, want := unwritten(smaps.String(), 0x1800), []span{{0x1000, 0x2000}, {0x2000, 0x3000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestTheKernelsListHasThisProgramsCode(t *testing.T) {
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	Shed()
	code := reflect.ValueOf(Shed).Pointer()
	if parts := unwritten(string(smaps), code); !slices.ContainsFunc(parts, func(s span) bool { return s.start <= code && code < s.end }) {
		t.Errorf("%x is in none of %x", code, parts)
	}
}
