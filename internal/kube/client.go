// Package kube makes a cluster's Kubernetes objects equal to its add-ons. It
// plans with dry runs, writes by server-side apply, waits for readiness, and
// prunes what an inventory in the cluster says is no longer wanted.
package kube

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/net/http/httpproxy"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"keelson/internal/fence"
)

const (
	// parallelism bounds the requests in flight; the rate limit is only a backstop.
	parallelism       = 16
	requestsPerSecond = 300
	// requestTimeout outlasts the 30 seconds that an admission webhook may take.
	requestTimeout = 45 * time.Second
	pingTimeout    = 5 * time.Second
)

// Access says how to reach one cluster's API server.
type Access struct {
	URL string
	// CA, Cert and Key are PEM.
	CA, Cert, Key []byte
	// ProxyURL, if empty, comes from HTTPS_PROXY and NO_PROXY.
	ProxyURL string
	// Owner marks the objects and the inventory as this repository's.
	Owner string
}

// Client plans and applies add-ons on one cluster.
type Client struct {
	http    *http.Client
	rest    rest.Interface
	dynamic dynamic.Interface
	// mark is the value of ownerLabel.
	mark string
}

// Connect checks the access and makes a client. It does no I/O.
func Connect(access Access) (*Client, error) {
	if server, err := url.Parse(access.URL); err != nil || server.Scheme != "https" || server.Host == "" {
		return nil, fmt.Errorf("the Kubernetes API's address %q is not an https:// URL", access.URL)
	}
	if access.Owner == "" {
		return nil, errors.New("no owner is set to mark Kubernetes objects with")
	}
	proxy, err := proxyFor(access.ProxyURL)
	if err != nil {
		return nil, err
	}
	config := dynamic.ConfigFor(&rest.Config{
		Host:                      access.URL,
		TLSClientConfig:           rest.TLSClientConfig{CAData: access.CA, CertData: access.Cert, KeyData: access.Key},
		Proxy:                     proxy,
		WrapTransport:             fence.Transport,
		UserAgent:                 fieldManager,
		QPS:                       requestsPerSecond,
		Burst:                     2 * requestsPerSecond,
		Timeout:                   requestTimeout,
		WarningHandlerWithContext: warningHandler{},
	})
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("loading the Kubernetes credentials: %w", err)
	}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("making the Kubernetes client: %w", err)
	}
	return &Client{http: httpClient, rest: restClient, dynamic: dynamic.New(restClient), mark: markOf(access.Owner)}, nil
}

func proxyFor(address string) (func(*http.Request) (*url.URL, error), error) {
	if address == "" {
		choose := httpproxy.FromEnvironment().ProxyFunc()
		return func(request *http.Request) (*url.URL, error) { return choose(request.URL) }, nil
	}
	proxy, err := url.Parse(address)
	if err != nil || proxy.Host == "" {
		// The address may hold a password, so neither it nor the parser's error is given.
		return nil, errors.New("the Kubernetes API's proxy is not a URL such as http://proxy.example:3128")
	}
	return http.ProxyURL(proxy), nil
}

// markOf turns an owner, which may be any cloud tag value, into a label value.
func markOf(owner string) string {
	if len(validation.IsValidLabelValue(owner)) == 0 {
		return owner
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(owner)))[:32]
}

// Close frees the client's connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// Ping says, within a few seconds, whether the API server is ready.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(quiet(ctx), pingTimeout)
	defer cancel()
	if err := c.rest.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return fmt.Errorf("asking the Kubernetes API whether it is ready: %w", err)
	}
	return nil
}

// quiet stops client-go from logging to standard error.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

// warningHandler gives the server's warnings to the request's own listener, if it has one.
type warningHandler struct{}

func withWarnings(ctx context.Context, listen func(text string)) context.Context {
	return context.WithValue(ctx, warningHandler{}, listen)
}

func (warningHandler) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if listen, ok := ctx.Value(warningHandler{}).(func(string)); ok {
		listen(text)
	}
}
