package awsconfig_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/internal/awsconfig"
)

// storeAt gives a client whose credentials come from issue, and whose calls go to serve.
func storeAt(t *testing.T, issue func() string, serve http.HandlerFunc) *s3.Client {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": "secret", "Token": "token", "Expiration": %q}`, issue(), time.Now().Add(time.Hour).Format(time.RFC3339))
	}))
	store := httptest.NewServer(serve)
	t.Cleanup(func() { issuer.Close(); store.Close() })
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": issuer.URL, "AWS_ENDPOINT_URL": store.URL, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	client, err := awsconfig.AnyS3(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestExpiredCredentialsAreRenewedIfThereAreOthers(t *testing.T) {
	for _, renewable := range []bool{true, false} {
		var issued, calls atomic.Int32
		client := storeAt(t, func() string {
			if issued.Add(1) > 1 && renewable {
				return "NEW"
			}
			return "OLD"
		}, func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			if body, _ := io.ReadAll(r.Body); string(body) != "content" {
				t.Errorf("the body is %q", body)
			}
			if strings.Contains(r.Header.Get("Authorization"), "Credential=OLD/") {
				http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
			}
		})
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("state"), Key: new("key"), Body: strings.NewReader("content")},
			func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
		got, want := fmt.Sprintf("%d calls, %q", calls.Load(), awsconfig.Code(err)), `1 calls, "ExpiredToken"`
		if renewable {
			want = `2 calls, ""`
		}
		if got != want || renewable && err != nil {
			t.Errorf("got %s (%v), wanted %s", got, err, want)
		}
	}
}

func TestAHeadThatIsRefusedWithNoReasonIsSentWithNewCredentials(t *testing.T) {
	var issued atomic.Int32
	client := storeAt(t, func() string { return fmt.Sprint("KEY", issued.Add(1)) }, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "Credential=KEY1/") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	if _, err := client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: new("state"), Key: new("key")}); err != nil {
		t.Error(err)
	}
}

func TestAReplyThatBreaksOffIsAskedForAgain(t *testing.T) {
	var calls atomic.Int32
	client := storeAt(t, func() string { return "KEY" }, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "7")
		fmt.Fprint(w, "cont")
		if calls.Add(1) > 1 {
			fmt.Fprint(w, "ent")
		}
	})
	out, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("state"), Key: new("key")})
	if err != nil {
		t.Fatal(err)
	}
	if body, err := io.ReadAll(out.Body); err != nil || string(body) != "content" {
		t.Errorf("read %q, %v", body, err)
	}
}
