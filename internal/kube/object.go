package kube

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	fieldManager          = "keelson"
	ownerLabel            = "keelson/owner"
	replaceAnnotation     = "keelson/replace"
	lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"
)

// key identifies an object, whatever its version and whichever add-on defines it.
type key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func keyOf(object *unstructured.Unstructured) key {
	return key{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

func (k key) groupKind() kubeschema.GroupKind {
	return kubeschema.GroupKind{Group: k.Group, Kind: k.Kind}
}

func (k key) is(kinds ...string) bool { return slices.Contains(kinds, k.groupKind().String()) }

func (k key) path() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

func (k key) String() string { return k.Kind + " " + k.path() }

// text returns a string field, or "" if there is none.
func text(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func replicas(object *unstructured.Unstructured) (int64, bool) {
	count, found, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	return count, found
}

// definedKind is the kind that a CustomResourceDefinition adds.
func definedKind(crd *unstructured.Unstructured) kubeschema.GroupKind {
	return kubeschema.GroupKind{Group: text(crd, "spec", "group"), Kind: text(crd, "spec", "names", "kind")}
}

func isTerminating(live *unstructured.Unstructured) bool { return live.GetDeletionTimestamp() != nil }

// parseObject reads a definition and leaves out the fields that belong to the server.
func parseObject(definition string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	// The decoder's errors quote the whole object, which may be a Secret.
	if object.UnmarshalJSON([]byte(definition)) != nil || object.GetName() == "" || object.GroupVersionKind().Version == "" {
		return nil, errors.New("the object needs a kind, a metadata.name and an apiVersion such as v1 or apps/v1")
	}
	removeServerFields(object)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", lastAppliedAnnotation)
	removeFilledFields(object)
	if keyOf(object).is(secretKind) {
		return object, encodeStringData(object)
	}
	return object, nil
}

func removeServerFields(object *unstructured.Unstructured) {
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
}

// encodeStringData moves stringData into data, without which a dropped key would never be removed.
func encodeStringData(secret *unstructured.Unstructured) error {
	var binary map[string][]byte
	var plain map[string]string
	if !fits(secret.Object["data"], &binary) || !fits(secret.Object["stringData"], &plain) {
		return errors.New("every value under data must be a base64 string, and every value under stringData a string; put numbers in quotes")
	}
	data := map[string]any{}
	for name, value := range binary {
		data[name] = base64.StdEncoding.EncodeToString(value)
	}
	for name, value := range plain {
		data[name] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(secret.Object, "stringData")
	if len(data) > 0 {
		secret.Object["data"] = data
	}
	return nil
}

// fits decodes a field into target. It keeps the decoder's error to itself, as that may quote a secret.
func fits(field, target any) bool {
	encoded, err := json.Marshal(field)
	return err == nil && json.Unmarshal(encoded, target) == nil
}

// marked returns a copy of the object with the owner's label.
func (c *Client) marked(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	// SetLabels would drop every label if one is not a string; the server should refuse that instead.
	if labels, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "labels"); labels == nil {
		object.SetLabels(map[string]string{ownerLabel: c.mark})
	} else if labels, isMap := labels.(map[string]any); isMap {
		labels[ownerLabel] = c.mark
	}
	return object
}

// owns needs more than the label, which operators copy to objects of their own.
func (c *Client) owns(live *unstructured.Unstructured) bool {
	return live.GetLabels()[ownerLabel] == c.mark && slices.ContainsFunc(live.GetManagedFields(), isOurs)
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}
