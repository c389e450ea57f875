package replicas

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"keelson/internal/fence"
	"keelson/internal/sandbox/kubeapi"
	"keelson/internal/sandbox/tools"
)

const lead = "the lead"

// team is the replicas of one daemon.
type team struct {
	*testing.T
	server *kubeapi.Server
	daemon string

	guard sync.Mutex
	// posts has the last to begin each share's work, and the leader's.
	posts map[string]work
}

type work struct {
	by  string
	ctx context.Context
}

type member struct {
	*Replica
	cutOff, ailing atomic.Bool
	heard          chan string
	stop           func()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (tm *team) options(name string, config *rest.Config) Options {
	hold := func(ctx context.Context, post string) {
		tm.guard.Lock()
		if last, was := tm.posts[post]; was && fence.Check(last.ctx) == nil {
			tm.Errorf("%s got %s while %s could still write", name, post, last.by)
		}
		tm.posts[post] = work{name, ctx}
		tm.guard.Unlock()
		<-ctx.Done()
	}
	return Options{
		Kubernetes: config, Namespace: "default", Daemon: tm.daemon, Name: name, LeaseDuration: ShortestLease, Log: zerolog.Nop(),
		Hold: hold, Lead: func(ctx context.Context) { hold(ctx, lead) }, Ailing: func() bool { return false },
	}
}

func (tm *team) join(name string, shares ...string) *member {
	m, config := &member{heard: make(chan string, 10)}, rest.CopyConfig(tm.server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if m.cutOff.Load() {
				return nil, errors.New("no route to host")
			}
			return next.RoundTrip(r)
		})
	})
	options := tm.options(name, config)
	options.Ailing = m.ailing.Load
	var err error
	if m.Replica, err = New(options); err != nil {
		tm.Fatal(err)
	}
	m.Listen("news", func(detail string) { m.heard <- detail })
	m.Offer(shares)
	ctx, cancel := context.WithCancel(tm.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.Run(ctx); err != nil {
			tm.Error(err)
		}
	})
	m.stop = func() {
		cancel()
		running.Wait()
	}
	tm.Cleanup(m.stop)
	return m
}

func (tm *team) await(what string, holds func() bool) {
	tm.Helper()
	for deadline := time.Now().Add(tools.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			tm.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitWork waits for each replica to work on so many shares, and for one of them to lead.
func (tm *team) awaitWork(want map[string]int) {
	tm.Helper()
	tm.await("the work is shared out", func() bool {
		tm.guard.Lock()
		defer tm.guard.Unlock()
		got, leader := map[string]int{}, ""
		for post, w := range tm.posts {
			switch {
			case w.ctx.Err() != nil:
			case post == lead:
				leader = w.by
			default:
				got[w.by]++
			}
		}
		return maps.Equal(got, want) && (want[leader] > 0 || len(want) == 0 && leader == "")
	})
}

func TestOnARealAPIServer(t *testing.T) {
	server, err := kubeapi.Start(t.Context(), kubeapi.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	for daemon, test := range map[string]func(*team){
		"coming-and-going": comingAndGoing, "cut-off": cutOff, "no-permission": noPermission,
	} {
		t.Run(daemon, func(t *testing.T) {
			t.Parallel()
			test(&team{T: t, server: server, daemon: daemon, posts: map[string]work{}})
		})
	}
}

func comingAndGoing(tm *team) {
	shares := append(names("s", 5), "Not a Lease's name")
	one := tm.join("one", shares...)
	tm.awaitWork(map[string]int{"one": 6})
	two, three := tm.join("two", shares...), tm.join("three", shares...)
	tm.awaitWork(map[string]int{"one": 2, "two": 2, "three": 2})

	one.ailing.Store(true)
	two.ailing.Store(true)
	tm.await("the one that is well leads", func() bool {
		tm.guard.Lock()
		defer tm.guard.Unlock()
		return tm.posts[lead].by == "three"
	})

	two.Ring("news", "of a cluster")
	for _, m := range []*member{one, two, three} {
		tm.await("the ring is heard", func() bool { return len(m.heard) > 0 })
		if detail := <-m.heard; detail != "of a cluster" {
			tm.Errorf("%s heard %q", m.identity, detail)
		}
	}

	one.stop()
	tm.awaitWork(map[string]int{"two": 3, "three": 3})
	two.Offer(shares[:2])
	three.Offer(shares[:2])
	tm.awaitWork(map[string]int{"two": 1, "three": 1})
}

func cutOff(tm *team) {
	shares := names("s", 4)
	one := tm.join("one", shares...)
	tm.awaitWork(map[string]int{"one": 4})
	two := tm.join("two", shares...)
	tm.awaitWork(map[string]int{"one": 2, "two": 2})

	one.cutOff.Store(true)
	tm.awaitWork(map[string]int{"two": 4})
	tm.await("the dead replica's Lease is removed", func() bool {
		list, err := two.leases().List(tm.Context(), metav1.ListOptions{LabelSelector: daemonLabel + "=" + tm.daemon + "," + roleLabel + "=member"})
		return err == nil && len(list.Items) == 1
	})
	two.cutOff.Store(true)
	tm.awaitWork(map[string]int{})
	one.cutOff.Store(false)
	two.cutOff.Store(false)
	tm.awaitWork(map[string]int{"one": 2, "two": 2})
}

func noPermission(tm *team) {
	config, err := tm.server.ConfigFor("nobody")
	if err != nil {
		tm.Fatal(err)
	}
	r, err := New(tm.options("one", config))
	if err != nil {
		tm.Fatal(err)
	}
	if err := r.Run(tm.Context()); err == nil || !strings.Contains(err.Error(), "missing permission to get, list, watch, create, update, patch, delete leases") {
		tm.Errorf("got %v", err)
	}
}

func TestBadOptionsNameTheirFlag(t *testing.T) {
	for _, bad := range []struct {
		flag    string
		options Options
	}{
		{"--lease-duration", Options{Namespace: "ops", Name: "one", LeaseDuration: time.Second}},
		{"--lease-duration", Options{Namespace: "ops", Name: "one", LeaseDuration: 4500 * time.Millisecond}},
		{"--lease-namespace", Options{Namespace: "Ops", Name: "one", LeaseDuration: time.Minute}},
		{"--replica-name", Options{Namespace: "ops", Name: "one two", LeaseDuration: time.Minute}},
	} {
		if _, err := New(bad.options); err == nil || !slices.Contains(strings.Fields(err.Error()), bad.flag) {
			t.Errorf("%+v: got %v", bad.options, err)
		}
	}
}
