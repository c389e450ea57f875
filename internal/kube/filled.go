package kube

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// removeFilledFields leaves out what a controller fills in, and would undo after each apply.
func removeFilledFields(object *unstructured.Unstructured) {
	switch k := keyOf(object); {
	case k.is(clusterRoleKind) && object.Object["aggregationRule"] != nil:
		delete(object.Object, "rules")
	case k.is(crdKind):
		removeStandInBundle(object, object.Object, "spec", "conversion", "webhook", "clientConfig")
	case k.is(apiServiceKind):
		removeStandInBundle(object, object.Object, "spec")
	case k.stage() == admissionStage:
		webhooks, _ := object.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			fields, _ := webhook.(map[string]any)
			removeStandInBundle(object, fields, "clientConfig")
		}
	}
}

// removeStandInBundle removes a caBundle that holds no certificate, or that cert-manager replaces.
func removeStandInBundle(object *unstructured.Unstructured, fields map[string]any, path ...string) {
	path = append(path, "caBundle")
	encoded, _, _ := unstructured.NestedString(fields, path...)
	bundle, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	annotations := object.GetAnnotations()
	injected := annotations[injectAnnotation] != "" || annotations[injectAnnotation+"-secret"] != "" || annotations[certManagerGroup+"/inject-apiserver-ca"] == "true"
	standIn := err == nil && !bytes.Contains(bundle, []byte("BEGIN CERTIFICATE"))
	// The server refuses a CRD whose bundle it can't parse.
	refused := keyOf(object).is(crdKind) && (err != nil || !x509.NewCertPool().AppendCertsFromPEM(bundle))
	if injected || standIn || refused {
		unstructured.RemoveNestedField(fields, path...)
	}
}

// removeNulls takes out the fields that a template left without a value. Applying one would claim it, and clear what a controller sets.
func removeNulls(value any) {
	// Under these, null is an empty text or free-form data.
	kept := []string{"annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "selector", "values"}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			removeNulls(item)
		}
	case map[string]any:
		for name, field := range value {
			if field == nil {
				delete(value, name)
			} else if !slices.Contains(kept, name) {
				removeNulls(field)
			}
		}
	}
}
