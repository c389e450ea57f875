package resident

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"golang.org/x/sys/unix"
)

// Shed unmaps the program's code and constants. They stay in the system's file cache, and those that are used again come back.
func Shed() {
	// Whatever fails here costs only memory.
	mappings, _ := os.ReadFile("/proc/self/smaps")
	for _, part := range unwritten(string(mappings), reflect.ValueOf(Shed).Pointer()) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, part.start, part.end-part.start, unix.MADV_DONTNEED)
	}
}

type span struct{ start, end uintptr }

// unwritten gives the read-only mappings of the file that holds code, if they are still equal to it.
// One that the loader has relocated, or that holds a debugger's breakpoint, is not.
func unwritten(smaps string, code uintptr) []span {
	byFile := map[string][]span{}
	var current span
	var rights, file, program string
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && strings.Contains(fields[0], "-"):
			rights, file = "", fields[3]+" "+fields[4]
			if _, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end); err == nil && fields[4] != "0" {
				rights = fields[1]
			}
			if current.start <= code && code < current.end {
				program = file
			}
		case len(fields) == 3 && fields[0] == "Anonymous:" && fields[1] != "0":
			rights = ""
		// This comes after Anonymous, and counts written pages that are not in memory.
		case len(fields) == 3 && fields[0] == "Swap:" && fields[1] == "0" && (rights == "r-xp" || rights == "r--p"):
			byFile[file] = append(byFile[file], current)
		}
	}
	return byFile[program]
}
