package fence

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestTermEndsOnceAndForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ends atomic.Int32
		term := Begin("the lock", time.Now().Add(time.Minute), time.Now, func(error) { ends.Add(1) })
		ctx := context.WithoutCancel(With(t.Context(), term))
		time.Sleep(50 * time.Second)
		term.Extend(time.Now().Add(time.Minute))
		time.Sleep(50 * time.Second)
		if err := Check(ctx); err != nil {
			t.Fatalf("an extended term gave %v", err)
		}
		if time.Sleep(11 * time.Second); ends.Load() != 1 {
			t.Fatal("the term did not end by itself")
		}
		term.Extend(time.Now().Add(time.Minute))
		if err := Check(ctx); !errors.Is(err, ErrClosed) || ends.Load() != 1 {
			t.Errorf("a late extension gave %v, after %d ends", err, ends.Load())
		}
		if err := Check(With(ctx, nil)); err != nil {
			t.Errorf("a lifted fence gave %v", err)
		}
	})
}

// sleeper gives a term on a machine that can be suspended: its timers stand still while its wall clock goes on.
func sleeper(t *testing.T) (ctx context.Context, suspend func()) {
	var slept atomic.Int64
	now := func() time.Time { return time.Now().Round(0).Add(time.Duration(slept.Load())) }
	term := Begin("the lock", time.Now().Add(time.Hour), now, func(error) {})
	return With(t.Context(), term), func() { slept.Store(int64(time.Hour)) }
}

func TestWriteIsStoppedEvenWhileItConnects(t *testing.T) {
	var writes, reads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		map[bool]*atomic.Int32{true: &reads, false: &writes}[r.Method == http.MethodGet].Add(1)
	}))
	defer server.Close()
	ctx, suspend := sleeper(t)
	dialing := func() {}
	client := &http.Client{Transport: Transport(&http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialing()
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	})}
	send := func(method string) error {
		request, err := http.NewRequestWithContext(ctx, method, server.URL, strings.NewReader("{}"))
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	if err := send(http.MethodPatch); err != nil {
		t.Fatal(err)
	}
	dialing = suspend
	if send(http.MethodPatch) == nil {
		t.Error("a write went out on a connection that was made after the term")
	}
	if err := send(http.MethodDelete); !errors.Is(err, ErrClosed) {
		t.Errorf("a write after the term gave %v", err)
	}
	if err := send(http.MethodGet); err != nil || writes.Load() != 1 || reads.Load() != 1 {
		t.Errorf("the server got %d writes and %d reads, the last with %v", writes.Load(), reads.Load(), err)
	}
}
