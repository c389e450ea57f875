package awsconfig

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/internal/fence"
)

func TestRetryOfAWriteIsFencedAndAReadIsNot(t *testing.T) {
	term := fence.Begin("the lock", time.Now().Add(time.Hour), time.Now, func(error) {})
	var writes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodHead {
			writes.Add(1)
			term.End(errors.New("another writer has taken it"))
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	config, err := Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	config.Region, config.BaseEndpoint, config.Credentials = "us-east-1", &server.URL, credentials.NewStaticCredentialsProvider("id", "key", "")
	ctx, client := context.WithoutCancel(fence.With(t.Context(), term)), S3(config)

	_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new("b"), Key: new("k")})
	if !errors.Is(err, fence.ErrClosed) || writes.Load() != 1 {
		t.Errorf("%d attempts were sent, and the call gave %v", writes.Load(), err)
	}
	if _, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: new("b"), Key: new("k")}); err != nil {
		t.Errorf("a read gave %v", err)
	}
}
