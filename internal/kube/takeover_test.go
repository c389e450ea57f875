package kube

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyHandEditsOfTheObjectItselfAreTakenOver(t *testing.T) {
	owner := func(manager string, operation metav1.ManagedFieldsOperationType, subresource, field string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, Subresource: subresource, FieldsV1: metav1.NewFieldsV1(`{"f:` + field + `":{}}`)}
	}
	ours, applied, edited := owner("keelson", "Apply", "", "a"), owner("kubectl", "Apply", "", "b"), owner("kubectl-edit", "Update", "", "c")
	scaled, patched := owner("kubectl", "Update", "", "d"), owner("kubectl-patch", "Update", "status", "e")
	for _, test := range []struct {
		owners []metav1.ManagedFieldsEntry
		want   string
	}{
		{[]metav1.ManagedFieldsEntry{ours, scaled, patched}, `false [keelson Apply {"f:a":{}} kubectl Update {"f:d":{}} kubectl-patch Update {"f:e":{}}]`},
		{[]metav1.ManagedFieldsEntry{applied, ours, scaled, edited}, `true [kubectl Update {"f:d":{}} keelson Apply {"f:a":{},"f:b":{},"f:c":{}}]`},
		{[]metav1.ManagedFieldsEntry{edited, applied}, `true [keelson Apply {"f:b":{},"f:c":{}}]`},
	} {
		live := &unstructured.Unstructured{}
		live.SetManagedFields(test.owners)
		owners, changed, err := ownersAfterTakeover(live)
		var shown []string
		for _, entry := range owners {
			shown = append(shown, fmt.Sprintf("%s %s %s", entry.Manager, entry.Operation, entry.FieldsV1.GetRawString()))
		}
		if got := fmt.Sprint(changed, shown); err != nil || got != test.want {
			t.Errorf("got %s, %v; want %s", got, err, test.want)
		}
	}
}
