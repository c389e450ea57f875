package memo_test

import (
	"testing"

	"keelson/internal/memo"
)

func TestWhatIsInUseStaysAndTheRestGoes(t *testing.T) {
	table := memo.New[int, int](10)
	table.Put(-1, 7, 1)
	for i := range 100 {
		table.Put(i, i, 1)
		if got, ok := table.Get(-1); !ok || got != 7 {
			t.Fatalf("after %d others: got %d, %t", i, got, ok)
		}
	}
	if _, ok := table.Get(95); !ok {
		t.Error("a recent entry is gone")
	}
	if _, ok := table.Get(75); ok {
		t.Error("more than twice the bound is kept")
	}
}
