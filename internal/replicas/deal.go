package replicas

import (
	"cmp"
	"slices"
)

// deal gives each share to a member, so that no two members' counts differ by more than one, and as few
// shares as possible leave their holders. Replicas that see the same Leases come to the same deal.
// Shares and members are sorted.
func deal(shares, members []string, holders map[string]string) map[string]string {
	room, dealt := quotas(shares, members, holders), map[string]string{}
	for _, share := range shares {
		if holder := holders[share]; room[holder] > 0 {
			dealt[share] = holder
			room[holder]--
		}
	}
	// Dealt in runs, the rest stay with their members while some of them are being taken up.
	next := 0
	for _, share := range shares {
		for dealt[share] == "" {
			if member := members[next]; room[member] > 0 {
				dealt[share] = member
				room[member]--
			} else {
				next++
			}
		}
	}
	return dealt
}

// quotas gives the odd shares first to those who would otherwise lose one.
func quotas(shares, members []string, holders map[string]string) map[string]int {
	even, odd := len(shares)/len(members), len(shares)%len(members)
	held := map[string]int{}
	for _, share := range shares {
		held[holders[share]]++
	}
	excess := func(member string) int { return min(1, max(0, held[member]-even)) }
	ranked := slices.Clone(members)
	slices.SortStableFunc(ranked, func(a, b string) int { return cmp.Compare(excess(b), excess(a)) })
	quota := map[string]int{}
	for i, member := range ranked {
		if quota[member] = even; i < odd {
			quota[member]++
		}
	}
	return quota
}
