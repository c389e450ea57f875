package fence

import (
	"context"
	"net/http"
	"net/http/httptrace"
)

// Request is Check for a write over HTTP, which must be sent with the context that it returns.
// That checks again once there is a connection, since getting one can take many seconds.
func Request(ctx context.Context) (context.Context, error) {
	term := termOf(ctx)
	if term == nil {
		return ctx, nil
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if term.Err() != nil {
			_ = got.Conn.Close() // A trace has no other way to stop its request.
		}
	}}), term.Err()
}

// Transport fences every request but GET and HEAD.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		return t.next.RoundTrip(request)
	}
	ctx, err := Request(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // Nothing was read from it.
		}
		return nil, err
	}
	return t.next.RoundTrip(request.WithContext(ctx))
}

// WrappedRoundTripper lets client-go find the connections to close.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
