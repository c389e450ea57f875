package awsemu

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// Reply is the answer to a Call.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	Cut    Cut
}

// Cut says where the connection breaks, if it does.
type Cut int

// The caller gets nothing at all, or the header and half of the body.
const (
	BeforeReply Cut = iota + 1
	MidReply
)

// Handler answers a call.
type Handler func(context.Context, Call) Reply

// Calls returns the calls made through the proxy that satisfy every match, in order of arrival.
func (e *Emulator) Calls(matches ...Match) []Call {
	e.mu.Lock()
	calls := make([]Call, len(e.calls))
	for i, call := range e.calls {
		calls[i] = *call
	}
	e.mu.Unlock()
	for _, match := range matches {
		calls = slices.DeleteFunc(calls, func(call Call) bool { return !match(call) })
	}
	return calls
}

// ForgetCalls empties the record.
func (e *Emulator) ForgetCalls() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = nil
}

// Regions returns the default region and every other in which EC2 was called through the proxy.
func (e *Emulator) Regions() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return append([]string{e.region}, e.regions...)
}

// Inject installs faults until remove is called. Those installed first see a call first.
func (e *Emulator) Inject(faults ...Fault) (remove func()) {
	installed := make([]*Fault, len(faults))
	for i, fault := range faults {
		installed[i] = &fault
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults = append(e.faults, installed...)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.faults = slices.DeleteFunc(e.faults, func(fault *Fault) bool { return slices.Contains(installed, fault) })
	}
}

func (e *Emulator) serve(w http.ResponseWriter, r *http.Request) {
	call, err := parseCall(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	record, handle := call, Handler(e.forward)
	e.mu.Lock()
	e.calls = append(e.calls, &record)
	if call.Service == EC2 && call.Region != e.region && !slices.Contains(e.regions, call.Region) {
		e.regions = append(e.regions, call.Region)
	}
	for _, fault := range slices.Backward(e.faults) {
		next := handle
		handle = func(ctx context.Context, call Call) Reply { return (*fault)(ctx, call, next) }
	}
	e.mu.Unlock()

	reply := handle(r.Context(), call)

	e.mu.Lock()
	record.Status = reply.Status
	e.mu.Unlock()
	maps.Copy(w.Header(), reply.Header)
	w.Header().Del("Connection")
	if call.Method != http.MethodHead {
		w.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
	}
	if reply.Cut == MidReply && len(reply.Body) > 0 {
		w.WriteHeader(reply.Status)
		_, _ = w.Write(reply.Body[:len(reply.Body)/2])
		_ = http.NewResponseController(w).Flush()
	}
	if reply.Cut != 0 {
		panic(http.ErrAbortHandler) // This is how a handler drops its connection.
	}
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // the caller may be gone
}

// forward asks moto. As on AWS, a call that has arrived takes effect even if its caller dies.
func (e *Emulator) forward(ctx context.Context, call Call) Reply {
	target, body := url.URL{Path: call.Path, RawQuery: call.Params.Encode()}, call.Body
	if call.isForm() {
		target.RawQuery, body = "", []byte(target.RawQuery)
	}
	request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), call.Method, e.motoURL+target.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return e.unreachable(call, err)
	}
	maps.Copy(request.Header, call.Header)
	request.Header.Del("Expect")
	response, err := e.client.Do(request)
	if err != nil {
		return e.unreachable(call, err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err != nil {
		return e.unreachable(call, err)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body}
}

func (e *Emulator) unreachable(call Call, err error) Reply {
	message := err.Error()
	if e.moto != nil { // A clone has no process of its own.
		message += "\n" + e.moto.Output()
	}
	return Error{Status: http.StatusBadGateway, Code: "EmulatorUnreachable", Message: message}.Reply(call)
}
