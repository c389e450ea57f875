package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// isHandEdit marks the field managers whose fields we take over, and so remove
// unless the definition has them. Left out are kubectl label, annotate and
// rollout: undoing a restart's annotation would restart the pods again.
func isHandEdit(entry metav1.ManagedFieldsEntry) bool {
	editors := []string{partialManager, "kubectl-client-side-apply", "kubectl-create", "kubectl-edit", "kubectl-patch", "kubectl-replace", "kubectl-set"}
	if entry.Operation == metav1.ManagedFieldsOperationApply {
		editors = []string{"kubectl"}
	}
	return entry.Subresource == "" && slices.Contains(editors, entry.Manager)
}

// ownersAfterTakeover returns the object's field managers once hand edits are ours, and whether there are any.
func ownersAfterTakeover(live *unstructured.Unstructured) (owners []metav1.ManagedFieldsEntry, edited bool, err error) {
	owners = live.GetManagedFields()
	firstEdit := slices.IndexFunc(owners, isHandEdit)
	if firstEdit < 0 {
		return owners, false, nil
	}
	heir := owners[firstEdit]
	if ours := slices.IndexFunc(owners, isOurs); ours >= 0 {
		heir = owners[ours]
	}
	var others []metav1.ManagedFieldsEntry
	inherited := fieldpath.NewSet()
	for _, entry := range owners {
		if !isOurs(entry) && !isHandEdit(entry) {
			others = append(others, entry)
			continue
		}
		fields, err := fieldsOf(entry)
		if err != nil {
			return nil, false, err
		}
		inherited = inherited.Union(fields)
	}
	encoded, err := inherited.ToJSON()
	if err != nil {
		return nil, false, err
	}
	heir.Manager, heir.Operation, heir.FieldsV1 = fieldManager, metav1.ManagedFieldsOperationApply, metav1.NewFieldsV1(string(encoded))
	return append(others, heir), true, nil
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return fields, nil
	}
	if err := fields.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
		return nil, fmt.Errorf("reading the fields of %s: %w", entry.Manager, err)
	}
	return fields, nil
}

// takeOver makes hand-edited fields ours, and returns the object as it then is.
func (a *api) takeOver(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	owners, edited, err := ownersAfterTakeover(live)
	if err != nil || !edited {
		return live, err
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": live.GetResourceVersion(), "managedFields": owners},
	})
	if err != nil {
		return nil, err
	}
	objects, err := a.collection(ctx, live.GroupVersionKind(), live.GetNamespace())
	if err != nil {
		return nil, err
	}
	return objects.Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
}
