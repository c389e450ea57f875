package replicas

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func names(prefix string, count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf("%s%02d", prefix, i))
	}
	return all
}

func TestDealIsEvenAndHoldsWhileItIsCarriedOut(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		shares, members := names("s", random.IntN(20)), names("m", 1+random.IntN(6))
		holders, candidates := map[string]string{}, append([]string{"", "dead"}, members...)
		for _, share := range shares {
			holders[share] = candidates[random.IntN(len(candidates))]
		}
		dealt, counts := deal(shares, members, holders), map[string]int{}
		for _, share := range shares {
			counts[dealt[share]]++
		}
		total := 0
		for _, member := range members {
			if total += counts[member]; counts[member] < len(shares)/len(members) || counts[member] > len(shares)/len(members)+1 {
				t.Fatalf("seed %d: the counts are %v", seed, counts)
			}
		}
		if total != len(shares) {
			t.Fatalf("seed %d: %d of %d shares went to members", seed, total, len(shares))
		}
		// Leases are freed and taken one by one, in any order. None that has been taken may have to move again.
		taken := map[string]bool{}
		for !maps.Equal(holders, dealt) {
			share := shares[random.IntN(len(shares))]
			switch {
			case holders[share] == dealt[share]:
			case taken[share]:
				t.Fatalf("seed %d: %s moves twice", seed, share)
			case holders[share] != "":
				holders[share] = ""
			default:
				holders[share], taken[share] = dealt[share], true
			}
			dealt = deal(shares, members, holders)
		}
	}
}

func TestNewcomerTakesOnlyItsPart(t *testing.T) {
	shares := names("s", 50)
	before := deal(shares, names("m", 3), nil)
	after := deal(shares, names("m", 4), before)
	if moved := slices.DeleteFunc(shares, func(share string) bool { return before[share] == after[share] }); len(moved) != 12 {
		t.Errorf("%d shares moved, want 12", len(moved))
	}
}
