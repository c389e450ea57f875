// Package api is the HTTP client under both forges' libraries. It stays on one server, keeps to
// that server's rate limits, and makes every read conditional.
package api

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"keelson/internal/fence"
	"keelson/internal/trust"
)

const (
	timeout      = 30 * time.Second
	maxRedirects = 5
	maxReply     = 32 << 20
)

// ParseURL reads the address of an API. Its errors don't quote the text, which may hold a credential.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil, u.Hostname() == "", u.Scheme != "https" && u.Scheme != "http", u.RawQuery+u.Fragment != "":
		return nil, errors.New("the forge's URL is malformed; write it as https://host/path")
	case u.User != nil, strings.Contains(u.Path, "@"):
		return nil, errors.New("the forge's URL holds credentials; give the token beside it")
	case u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return nil, errors.New("the forge's credentials are not sent over plain http; use an https:// URL")
	}
	u.Host, u.Path = strings.ToLower(u.Host), strings.TrimRight(u.Path, "/")
	return u, nil
}

// NewClient returns a client for one set of credentials. The file, if named, holds authorities
// to trust besides the system's.
func NewClient(caFile string, pace Pace) (*http.Client, error) {
	roots, err := trust.Roots(caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the forge's CA file: %w", err)
	}
	network := &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: roots},
		IdleConnTimeout: 90 * time.Second,
	}
	return &http.Client{Transport: newTransport(fence.Transport(network), pace), Timeout: timeout, CheckRedirect: stayOnServer}, nil
}

func stayOnServer(next *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host):
		return fmt.Errorf("the server redirects to %s://%s; if it has moved, give its new URL", next.URL.Scheme, next.URL.Host)
	case next.Method != first.Method:
		// The read that net/http makes of it would succeed, with nothing written.
		return errors.New("the server redirects a write to a read; if the repository has moved, give its new name")
	case len(via) > maxRedirects:
		return errors.New("the server redirects too often")
	}
	return nil
}

type transport struct {
	next   http.RoundTripper
	limits *limits
	cache  cache
}

func newTransport(next http.RoundTripper, pace Pace) *transport {
	return &transport{next: next, limits: newLimits(pace)}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.limits.admit(request); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	known := t.cache.get(request)
	if known != nil {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", known.header.Get("ETag"))
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	if len(body) > maxReply {
		return nil, fmt.Errorf("the reply is longer than %d MiB", maxReply>>20)
	}
	if err := t.limits.observe(request, response, body); err != nil {
		return nil, err
	}
	switch status := response.StatusCode; {
	case status == http.StatusNotModified && known != nil:
		body = known.revive(response)
	case status == http.StatusOK:
		t.cache.put(request, response.Header, body)
	case status >= http.StatusBadRequest:
		body = quotable(request, body)
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

// quotable is what an error may repeat of a refusal: no proxy's page, and no echo of the credential.
func quotable(request *http.Request, body []byte) []byte {
	if len(body) > 4<<10 || !json.Valid(body) {
		return nil
	}
	for _, name := range []string{"Authorization", "Private-Token"} {
		if secret := strings.TrimPrefix(request.Header.Get(name), "Bearer "); secret != "" {
			body = bytes.ReplaceAll(body, []byte(secret), []byte("***"))
		}
	}
	return body
}
