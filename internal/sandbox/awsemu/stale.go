package awsemu

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// laggard answers reads as a replica would that has not yet heard of a write. Just before such a
// write it asks again the reads that it has seen about the same resource, and keeps their replies.
type laggard struct {
	mu    sync.Mutex
	reads map[string]*knownRead
}

type knownRead struct {
	call Call
	last []byte
	// old is given to the next left callers who come before until.
	old   Reply
	left  int
	until time.Time
}

// mayLag is false for S3's objects and their lists, which are always current. A bucket's settings are not.
func mayLag(call Call) bool {
	return call.Service != STS && (call.Service != S3 || !strings.Contains(call.Action, "Object"))
}

// read reports whether the reply is an old one.
func (l *laggard) read(ctx context.Context, call Call, next Handler) (Reply, bool) {
	key := strings.Join([]string{call.Service, call.Region, call.Action, call.Path, call.Params.Encode(), string(call.Body)}, " ")
	l.mu.Lock()
	if known := l.reads[key]; known != nil && known.left > 0 && time.Now().Before(known.until) {
		defer l.mu.Unlock()
		known.left--
		return known.old, true
	}
	l.mu.Unlock()

	reply := next(ctx, call)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reads == nil {
		l.reads = map[string]*knownRead{}
	}
	if l.reads[key] == nil {
		l.reads[key] = &knownRead{call: call}
	}
	l.reads[key].last = slices.Concat([]byte(key), reply.Body)
	return reply, false
}

// holdBack comes before a write, which then stays unseen by that many callers of each read, for at most limit.
func (l *laggard) holdBack(ctx context.Context, write Call, next Handler, callers int, limit time.Duration) {
	names := subjects(write)
	var related []*knownRead
	l.mu.Lock()
	for _, known := range l.reads {
		if known.call.Service == write.Service && slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(known.last, []byte(name)) }) {
			related = append(related, known)
		}
	}
	l.mu.Unlock()
	for _, known := range related {
		until := time.Now().Add(limit)
		old := next(ctx, known.call)
		l.mu.Lock()
		known.old, known.left, known.until = old, callers, until
		l.mu.Unlock()
	}
}

func (l *laggard) catchUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, known := range l.reads {
		known.left = 0
	}
}

var subjectParam = regexp.MustCompile(`(Id|Name|Arn|ARN|Url|Rule)s?(\.member)?(\.\d+)?$`)

// subjects lists the resources that a write names.
func subjects(call Call) (names []string) {
	if call.Service == S3 || call.Service == Route53 {
		return []string{strings.TrimSuffix(call.Path, "/")}
	}
	for name, values := range call.Params {
		if subjectParam.MatchString(name) {
			names = append(names, values[0])
		}
	}
	var fields map[string]any
	_ = json.Unmarshal(call.Body, &fields) // A form has none.
	for name, value := range fields {
		if text, isText := value.(string); isText && subjectParam.MatchString(name) {
			names = append(names, text)
		}
	}
	return names
}
