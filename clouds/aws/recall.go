package aws

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

// isPerResource reports whether a call reads what no list has. Only such a call of an
// observation is ever answered from memory. docs/reads.md says what that delays.
func isPerResource(input any) bool {
	switch input.(type) {
	case *ec2.DescribeVpcAttributeInput,
		*elb.DescribeLoadBalancerAttributesInput, *elb.DescribeTargetGroupAttributesInput, *elb.DescribeListenersInput,
		*autoscaling.DescribeLifecycleHooksInput,
		*iam.GetInstanceProfileInput, *iam.GetPolicyInput, *iam.GetOpenIDConnectProviderInput,
		*sqs.ListQueueTagsInput, *sqs.GetQueueAttributesInput,
		*eventbridge.ListTagsForResourceInput, *eventbridge.ListTargetsByRuleInput,
		*route53.ListResourceRecordSetsInput, *route53.GetHostedZoneInput,
		*s3.HeadBucketInput, *s3.HeadObjectInput:
		return true
	}
	return false
}

// recall says how the calls under a context may be spared.
type recall struct {
	memory *memory
	// every takes in all calls, and not only those that are per resource.
	every bool
	// current calls are shared with the survey's other clusters, and never remembered.
	current bool
	// variant tells apart calls whose inputs are the same and whose options are not.
	variant string
}

type recallKey struct{}

func recalling(ctx context.Context, r recall) context.Context {
	return context.WithValue(ctx, recallKey{}, r)
}

func recallOf(ctx context.Context) recall {
	r, _ := ctx.Value(recallKey{}).(recall)
	return r
}

// afresh has every call go to AWS.
func afresh(ctx context.Context) context.Context { return recalling(ctx, recall{}) }

func unremembered(ctx context.Context) context.Context {
	r := recallOf(ctx)
	r.current = true
	return recalling(ctx, r)
}

func asVariant(ctx context.Context, variant string) context.Context {
	r := recallOf(ctx)
	r.variant = variant
	return recalling(ctx, r)
}

// callDigest identifies a call by its input.
type callDigest [sha256.Size]byte

// reply is an output as JSON, which is compact and gives each reader its own copy, or else AWS's word that the thing is missing.
type reply struct {
	output  reflect.Type
	text    []byte
	missing *smithy.GenericAPIError
}

// newReply reports whether the outcome of a call is an answer, and not a fault.
func newReply(output any, err error) (reply, bool) {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && meaningOf(err) == missing {
		return reply{missing: &smithy.GenericAPIError{Code: refusal.ErrorCode(), Message: refusal.ErrorMessage()}}, true
	}
	if err != nil {
		return reply{}, false
	}
	text, err := json.Marshal(output)
	return reply{output: reflect.TypeOf(output).Elem(), text: text}, err == nil
}

func (r reply) open() (any, error) {
	if r.missing != nil {
		return nil, r.missing
	}
	output := reflect.New(r.output).Interface()
	return output, json.Unmarshal(r.text, output)
}

// replies is a [clouds.Memory].
type replies map[callDigest]reply

func (r replies) Size() (size int) {
	const overhead = 128
	for _, reply := range r {
		size += overhead + len(reply.text)
	}
	return size
}

// memory carries replies from one visit of a cluster to the next. Those that a visit does not ask for are dropped.
type memory struct {
	earlier replies
	common  *commonReplies

	guard sync.Mutex
	kept  replies
}

func (m *memory) keep(key callDigest, answer reply) {
	m.guard.Lock()
	defer m.guard.Unlock()
	m.kept[key] = answer
}

func (m *memory) replies() replies {
	m.guard.Lock()
	defer m.guard.Unlock()
	return maps.Clone(m.kept)
}

// file reads an object, unless it is remembered with this ETag.
func (m *memory) file(name, etag string, read func() ([]byte, error)) (_ []byte, err error) {
	key := callDigest(sha256.Sum256([]byte(name + " " + etag)))
	content, known := m.earlier[key]
	if !known {
		if content.text, err = read(); err != nil {
			return nil, err
		}
	}
	m.keep(key, content)
	return content.text, nil
}

// commonReplies lets the clusters of one survey make each call once between them.
type commonReplies struct{ calls sync.Map }

type commonCall struct {
	done     chan struct{}
	answer   reply
	answered bool
}

// call shares only an answer. After a fault, which may be the first caller's own, each asks for itself.
func (c *commonReplies) call(ctx context.Context, key callDigest, ask func() (any, error), keep func(reply)) (output any, err error) {
	own := &commonCall{done: make(chan struct{})}
	defer close(own.done)
	if stored, begun := c.calls.LoadOrStore(key, own); begun {
		first := stored.(*commonCall)
		select {
		case <-first.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if first.answered {
			keep(first.answer)
			return first.answer.open()
		}
	}
	output, err = ask()
	if own.answer, own.answered = newReply(output, err); own.answered {
		keep(own.answer)
	}
	return output, err
}

func (r recall) call(ctx context.Context, input any, ask func() (any, error)) (any, error) {
	if r.memory == nil || !r.every && !isPerResource(input) {
		return ask()
	}
	text, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	key := callDigest(sha256.Sum256(fmt.Appendf(text, " %T %s", input, r.variant)))
	if r.current {
		return r.memory.common.call(ctx, key, ask, func(reply) {})
	}
	if answer, known := r.memory.earlier[key]; known {
		r.memory.keep(key, answer)
		return answer.open()
	}
	return r.memory.common.call(ctx, key, ask, func(answer reply) { r.memory.keep(key, answer) })
}

// recallReplies comes before the rate limiter, so that a call which is spared takes no turn.
func recallReplies(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("RecallReplies",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
			out.Result, err = recallOf(ctx).call(ctx, in.Parameters, func() (_ any, err error) {
				// A client that fetches credentials for this call must not be answered from memory.
				out, metadata, err = next.HandleInitialize(afresh(ctx), in)
				return out.Result, err
			})
			return out, metadata, err
		}), middleware.Before)
}
