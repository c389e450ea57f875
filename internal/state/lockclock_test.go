package state

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/internal/awsconfig"
	"keelson/internal/sandbox/awsemu"
)

func TestLockInABucketEndsByTheBucketsClock(t *testing.T) {
	emulator, err := awsemu.Start(t.Context(), awsemu.Options{})
	check(t, err)
	t.Cleanup(func() { _ = emulator.Close() })
	client := awsconfig.S3(emulator.Config())
	_, err = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("state")})
	check(t, err)
	store := &Store{url: "s3://state", backend: guard("s3://state", &bucketBackend{client: client, bucket: "state"})}
	ahead := func() time.Time { return time.Now().Add(time.Hour) }

	_, lock := acquire(t, store, "a", LockOptions{})
	wantLocked(t, store, LockOptions{Now: ahead})
	check(t, lock.Release(t.Context()))

	// This holder's clock was far ahead, and it has died.
	check(t, lock.object.Update(t.Context(), func(l *lease) error { *l = lease{Holder: "dead", Seconds: 1, Expires: ahead()}; return nil }))
	wantLocked(t, store, LockOptions{})
	time.Sleep(3 * time.Second)
	_, lock = acquire(t, store, "a", LockOptions{})
	check(t, lock.Release(t.Context()))
}
