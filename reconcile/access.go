package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson/clouds"
	"keelson/internal/kube"
	"keelson/internal/state"
	"keelson/schema"
)

// Credential is a short-lived way into a cluster's Kubernetes API. Certificates and keys are PEM.
type Credential struct {
	Server, Proxy string
	// Authority has two certificates during a rotation.
	Authority, Certificate, Key string
	Expires                     time.Time
	// fallbacks are further servers of the same API.
	fallbacks []string
}

// known is a cluster as the state store alone describes it.
type known struct {
	record     state.Record
	definition *schema.Cluster
	keys       *clusterKeys
	// endpoint holds the API's URLs, with spaces between. It is empty until the compute phase has run.
	endpoint string
}

// endpointOf adds the API's port to each URL of a resource's [clouds.Endpoint]. A load
// balancer has one, and a cluster without a balancer has one for each member.
func endpointOf(outputs map[string]string, api schema.API) string {
	urls := strings.Fields(outputs[clouds.Endpoint])
	for i := range urls {
		if port := api.Port(); port != 443 {
			urls[i] += fmt.Sprintf(":%d", port)
		}
	}
	return strings.Join(urls, " ")
}

// recordedEndpoint is that of the one resource on record that has any.
func recordedEndpoint(record state.Record, api schema.API) string {
	for _, resource := range record.Resources {
		if endpoint := endpointOf(resource.Outputs, api); endpoint != "" {
			return endpoint
		}
	}
	return ""
}

func (e *Engine) know(ctx context.Context, cluster string) (known, error) {
	k := known{keys: &clusterKeys{object: e.store.Keys(cluster)}}
	record, err := e.knownRecord(ctx, cluster)
	if err != nil {
		return k, err
	}
	k.record = record
	definition := record.Attempted
	if len(definition) == 0 {
		definition = record.Definition
	}
	if err := json.Unmarshal(definition, &k.definition); err != nil || k.definition == nil {
		return k, fmt.Errorf("%s holds no definition: apply the cluster again", e.store.Record(cluster).URL())
	}
	k.endpoint = recordedEndpoint(record, k.definition.Spec.API)
	return k, k.keys.read(ctx)
}

func (e *Engine) issue(k known, user, group string, lifetime time.Duration) (Credential, error) {
	if err := k.keys.checkNotLost(k.record, nil); err != nil {
		return Credential{}, err
	}
	if k.endpoint == "" || !k.keys.stored {
		return Credential{}, fmt.Errorf("%s has no API yet: apply its security and compute phases first", k.definition.Name)
	}
	now, servers := e.options.Now(), strings.Fields(k.endpoint)
	client, err := k.keys.keys.IssueClient(user, group, now, lifetime)
	return Credential{
		Server: servers[0], fallbacks: servers[1:], Proxy: k.definition.Spec.Reconcile.APIProxy, Expires: now.Add(lifetime),
		Authority: k.keys.keys.Trusted(), Certificate: client.Public, Key: client.Private,
	}, err
}

func (c Credential) client(server, owner string) (*kube.Client, error) {
	return kube.Connect(kube.Access{
		URL: server, ProxyURL: c.Proxy, Owner: owner, CA: []byte(c.Authority), Cert: []byte(c.Certificate), Key: []byte(c.Key),
	})
}

// silenceError says that no server of an API answered.
type silenceError struct{ error }

func (e silenceError) Unwrap() error { return e.error }

// reach returns a client of the first server that answers, or else a [silenceError] with the first one's fault.
func (c Credential) reach(ctx context.Context, owner string) (*kube.Client, error) {
	var first error
	for _, server := range slices.Concat([]string{c.Server}, c.fallbacks) {
		client, err := c.client(server, owner)
		if err != nil {
			return nil, err
		}
		if err = client.Ping(ctx); err == nil {
			return client, nil
		}
		client.Close()
		if first == nil {
			first = silenceError{err}
		}
	}
	return nil, first
}

// Credential signs a certificate for a user in a group. Its server is the API's DNS
// record, if it has one. It reads only the state store, and writes nothing.
func (e *Engine) Credential(ctx context.Context, cluster, user, group string, lifetime time.Duration) (Credential, error) {
	k, err := e.know(ctx, cluster)
	if err != nil {
		return Credential{}, err
	}
	name := k.definition.Spec.MasterPublicName
	for _, resource := range k.record.Resources {
		if name != "" && resource.ID != "" && resource.Outputs[clouds.PublishedName] == name {
			k.endpoint = endpointOf(map[string]string{clouds.Endpoint: "https://" + name}, k.definition.Spec.API)
		}
	}
	return e.issue(k, user, group, lifetime)
}

// connect returns a client of the plan's cluster, if its API answers now. The caller closes it.
func (e *Engine) connect(ctx context.Context, plan *Plan) (*kube.Client, error) {
	credential, err := e.ownCredential(plan, plan.endpoint())
	if err != nil {
		return nil, err
	}
	return credential.reach(ctx, plan.owner)
}
