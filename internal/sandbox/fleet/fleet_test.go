package fleet_test

import (
	"slices"
	"testing"

	"keelson/internal/sandbox/fleet"
)

func TestAThousandClustersAreSpreadUnevenly(t *testing.T) {
	clusters := fleet.Spread(1000)
	names, accounts, places := map[string]bool{}, map[string]int{}, map[[2]string]int{}
	for _, c := range clusters {
		names[c.Name] = true
		accounts[c.Account]++
		places[[2]string{c.Account, c.Region}]++
	}
	if len(names) != 1000 || len(accounts) != 50 || len(places) != 105 {
		t.Errorf("got %d names, %d accounts and %d of their regions; want 1000, 50 and 105", len(names), len(accounts), len(places))
	}
	for place, count := range places {
		if count > 20 {
			t.Errorf("%v has %d clusters; want at most 20", place, count)
		}
	}
	if !slices.Equal(fleet.Spread(100), clusters[:100]) {
		t.Error("a smaller fleet is not the start of a larger one")
	}
}

func TestHeadroomChangesOneFile(t *testing.T) {
	clusters := fleet.OneAccount(3)
	before := clusters.Files()
	clusters[1].Headroom++
	var changed []string
	for path, text := range clusters.Files() {
		if text != before[path] {
			changed = append(changed, path)
		}
	}
	if want := []string{clusters[1].Folder() + "/groups.yaml"}; !slices.Equal(changed, want) {
		t.Errorf("changed %v; want %v", changed, want)
	}
}
