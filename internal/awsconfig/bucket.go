package awsconfig

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// BucketRegion remembers that S3 has said that a bucket is not in the configured region.
type BucketRegion struct{ named atomic.Pointer[string] }

// Call makes a call, and makes it again if S3 names another region for the bucket.
func (b *BucketRegion) Call(call func(func(*s3.Options)) error) error {
	var tried string
	option := func(o *s3.Options) {
		if region := b.named.Load(); region != nil {
			o.Region = *region
		}
		tried = o.Region
	}
	err := call(option)
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		if region := reply.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != tried {
			b.named.Store(&region)
			err = call(option)
		}
	}
	return Brief(err)
}

// ObjectOpener reads from any bucket with Keelson's own credentials, which it loads on first use.
func ObjectOpener(ctx context.Context) func(ctx context.Context, bucket, key string) (io.ReadCloser, error) {
	connect := sync.OnceValues(func() (*s3.Client, error) { return AnyS3(ctx) })
	return func(ctx context.Context, bucket, key string) (body io.ReadCloser, err error) {
		client, err := connect()
		if err != nil {
			return nil, err
		}
		err = new(BucketRegion).Call(func(region func(*s3.Options)) error {
			out, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key}, region)
			if err == nil {
				body = out.Body
			}
			return err
		})
		return body, err
	}
}
