package kube

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// front stands before the API server, and answers in its place while it is down.
type front struct {
	down  atomic.Bool
	calls atomic.Int64
}

func (f *fixture) behind(outage http.HandlerFunc) *front {
	config, err := server.ConfigFor(f.name, "system:masters")
	f.check(err)
	target, err := url.Parse(server.URL)
	f.check(err)
	proxy, door := httputil.NewSingleHostReverseProxy(target), new(front)
	proxy.Transport, err = rest.TransportFor(config)
	f.check(err)
	listener := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !door.down.Load() {
			proxy.ServeHTTP(w, r)
			return
		}
		door.calls.Add(1)
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that its caller has gone.
		outage(w, r)
	}))
	f.Cleanup(listener.Close)
	f.access.URL, f.access.CA = listener.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})
	f.client = f.connect(f.access)
	return door
}

func TestAnAPIThatGoesDownInAnApplyIsSparedAndNothingIsPruned(t *testing.T) {
	answer := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "out of order", status) }
	}
	for name, outage := range map[string]http.HandlerFunc{
		"unavailable": answer(http.StatusServiceUnavailable),
		"overloaded":  answer(http.StatusTooManyRequests),
		"erring":      answer(http.StatusInternalServerError),
		"hanging":     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			door := f.behind(outage)
			f.apply(f.plan(f.addon("app", configMap("old", "a"))))
			var documents []string
			for i := range 60 {
				documents = append(documents, configMap(fmt.Sprint("new-", i), "a"))
			}
			app := f.addon("app", documents...)
			plan := f.plan(app)

			if name == "hanging" {
				f.client.http.Timeout = 2 * time.Second
			}
			_, err := f.applyWith(t.Context(), plan, ApplyOptions{Timeout: 2 * time.Second, Report: func(_ Change, status, _ string) {
				if status == statusDone {
					door.down.Store(true)
				}
			}})
			// The calls under way meet the outage, and after them about two in each round.
			if err == nil || !strings.Contains(err.Error(), "timed out after") || door.calls.Load() > 3*parallelism {
				t.Errorf("the server was called %d times while it was down, and the error is %v", door.calls.Load(), err)
			}
			if _, err := f.client.Plan(t.Context(), nil); err == nil {
				t.Error("a plan was made of a server that is down")
			}
			f.wantPresent("configmap/old")

			door.down.Store(false)
			f.client = f.connect(f.access)
			f.converge(app)
			f.wantAbsent("configmap/old")
		})
	}
}
