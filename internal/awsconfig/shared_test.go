package awsconfig

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestUsersOfOneContextShareTheirConnections(t *testing.T) {
	const atOnce = 30
	var connections atomic.Int32
	// No call is answered before all of its round have arrived.
	var round sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		round.Done()
		round.Wait()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_S3": server.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}

	ctx := Share(t.Context())
	for range 2 {
		round.Add(atOnce)
		var calls sync.WaitGroup
		for range atOnce {
			client, err := AnyS3(ctx)
			if err != nil {
				t.Fatal(err)
			}
			calls.Go(func() {
				if _, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: new("state")}); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	}
	if got := connections.Load(); got != atOnce {
		t.Errorf("two rounds of %d calls opened %d connections", atOnce, got)
	}
}
