package awsconfig

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	// renewals bounds how often one attempt is made again with other credentials.
	renewals = 3
	// largestHeldObject is well above anything in the state store. A larger object is streamed.
	largestHeldObject = 16 << 20
)

// renewable is a cache of credentials that a refused call can empty. The SDK goes by the clock
// alone, and so would keep, for up to hours, credentials that AWS says have ended.
type renewable struct{ *aws.CredentialsCache }

// signer is what an attempt was signed with.
type signer struct {
	cache *aws.CredentialsCache
	key   string
}

type signerKey struct{}

func makeRenewable(provider aws.CredentialsProvider) aws.CredentialsProvider {
	if cache, ok := provider.(*aws.CredentialsCache); ok {
		return renewable{cache}
	}
	return provider
}

func (r renewable) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := r.CredentialsCache.Retrieve(ctx)
	if used, ok := ctx.Value(signerKey{}).(*signer); ok {
		*used = signer{r.CredentialsCache, credentials.AccessKeyID}
	}
	return credentials, err
}

// renew reports whether there are other credentials now. Another call may have fetched them already.
func (s signer) renew(ctx context.Context) bool {
	if s.cache == nil {
		return false
	}
	current, err := s.cache.Retrieve(ctx)
	if err == nil && current.AccessKeyID == s.key {
		s.cache.Invalidate()
		current, err = s.cache.Retrieve(ctx)
	}
	return err == nil && current.AccessKeyID != s.key
}

func mayHaveExpired(ctx context.Context, err error) bool {
	// STS has then refused Keelson's own credentials, and its call has tried to renew them.
	if errors.As(err, new(*RoleError)) {
		return false
	}
	code := Code(err)
	// The reply to a HEAD has no body, and so S3 gives no reason for refusing it.
	if code == "BadRequest" && strings.HasPrefix(awsmiddleware.GetOperationName(ctx), "Head") {
		return true
	}
	return code == "ExpiredToken" || code == "ExpiredTokenException" || code == "RequestExpired"
}

// renewExpired sends a call again with new credentials. A refused call has had
// no effect, so this is safe even for those that the SDK must not retry.
func renewExpired(stack *middleware.Stack) error {
	if _, retries := stack.Finalize.Get("Retry"); !retries {
		return nil
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("RenewExpired",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			request, ok := in.Request.(*smithyhttp.Request)
			if !ok {
				return next.HandleFinalize(ctx, in)
			}
			for renewed := 0; ; renewed++ {
				var used signer
				out, metadata, err := next.HandleFinalize(context.WithValue(ctx, signerKey{}, &used), middleware.FinalizeInput{Request: request.Clone()})
				if renewed == renewals || !mayHaveExpired(ctx, err) || !used.renew(ctx) || request.RewindStream() != nil {
					return out, metadata, err
				}
			}
		}), "Retry", middleware.After)
}

// readWholeReplies makes a reply that breaks off count as a lost connection, which
// is retried. The SDK would take it for one that is malformed, and give up.
func readWholeReplies(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("ReadWholeReplies",
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleDeserialize(ctx, in)
			response, ok := out.RawResponse.(*smithyhttp.Response)
			if err != nil || !ok {
				return out, metadata, err
			}
			if awsmiddleware.GetOperationName(ctx) == "GetObject" && (response.ContentLength < 0 || response.ContentLength > largestHeldObject) {
				return out, metadata, nil
			}
			body, err := io.ReadAll(response.Body)
			_ = response.Body.Close() // It has been read to its end, or to an error.
			response.Body = io.NopCloser(bytes.NewReader(body))
			if err != nil {
				return out, metadata, &smithyhttp.RequestSendError{Err: err}
			}
			return out, metadata, nil
		}), middleware.After)
}
