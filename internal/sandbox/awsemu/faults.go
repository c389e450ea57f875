package awsemu

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"time"
)

// Fault stands between a call and moto. It may answer by itself, or ask next and change the reply.
type Fault func(ctx context.Context, call Call, next Handler) Reply

// Error is an error as AWS reports it. Status defaults to 400.
type Error struct {
	Code, Message string
	Status        int
}

// Reply renders the error in the wire format of the call's service.
func (e Error) Reply(call Call) Reply {
	reply := Reply{Status: cmp.Or(e.Status, http.StatusBadRequest), Header: http.Header{"Content-Type": {"text/xml"}}}
	format := "<ErrorResponse><Error><Type>Sender</Type>%s</Error><RequestId>injected</RequestId></ErrorResponse>"
	switch {
	case call.isJSON():
		reply.Header.Set("Content-Type", call.Header.Get("Content-Type"))
		reply.Body, _ = json.Marshal(map[string]string{"__type": e.Code, "message": e.Message})
		return reply
	case call.Service == EC2:
		format = "<Response><Errors><Error>%s</Error></Errors><RequestID>injected</RequestID></Response>"
	case call.Service == S3:
		format = "<Error>%s<RequestId>injected</RequestId></Error>"
	}
	reply.Body = fmt.Appendf(nil, format, "<Code>"+html.EscapeString(e.Code)+"</Code><Message>"+html.EscapeString(e.Message)+"</Message>")
	return reply
}

func when(match Match, fault Fault) Fault {
	return func(ctx context.Context, call Call, next Handler) Reply {
		if match(call) {
			return fault(ctx, call, next)
		}
		return next(ctx, call)
	}
}

// Fail answers matching calls with an error. They take no effect.
func Fail(match Match, err Error) Fault {
	return when(match, func(_ context.Context, call Call, _ Handler) Reply { return err.Reply(call) })
}

// Throttle answers matching calls with their service's own throttling error.
func Throttle(match Match) Fault {
	return when(match, func(_ context.Context, call Call, _ Handler) Reply { return throttling(call).Reply(call) })
}

func throttling(call Call) Error {
	switch {
	case call.Service == EC2:
		return Error{"RequestLimitExceeded", "Request limit exceeded.", http.StatusServiceUnavailable}
	case call.Service == S3:
		return Error{"SlowDown", "Please reduce your request rate.", http.StatusServiceUnavailable}
	case call.isJSON():
		return Error{Code: "ThrottlingException", Message: "Rate exceeded"}
	}
	return Error{Code: "Throttling", Message: "Rate exceeded"}
}

// Delay holds matching calls back for d, or until their caller gives up.
func Delay(match Match, d time.Duration) Fault {
	return when(match, func(ctx context.Context, call Call, next Handler) Reply {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
		return next(ctx, call)
	})
}

// After calls f once a matching call has succeeded, and before its caller hears of that.
func After(match Match, f func(Call)) Fault {
	return func(ctx context.Context, call Call, next Handler) Reply {
		reply := next(ctx, call)
		call.Status = reply.Status
		if reply.ok() && match(call) {
			f(call)
		}
		return reply
	}
}

// Rewrite passes the body of each successful reply to a matching call through f.
func Rewrite(match Match, f func(call Call, body []byte) []byte) Fault {
	return when(match, func(ctx context.Context, call Call, next Handler) Reply {
		reply := next(ctx, call)
		if reply.ok() {
			reply.Body = f(call, reply.Body)
		}
		return reply
	})
}

func (r Reply) ok() bool { return r.Status < http.StatusMultipleChoices }
