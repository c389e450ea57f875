package aws

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"keelson/internal/awsconfig"
)

// backupsFolder is outside the cluster's prefix, all of which goes with the cluster.
const backupsFolder = "backups/"

func backupsPrefix(cluster string) string { return backupsFolder + cluster + "/" }

func (l *location) BackupsURL(cluster string) string {
	return "s3://" + l.bucketName() + "/" + backupsPrefix(cluster)
}

func (l *location) ListBackups(ctx context.Context, cluster string) (map[string]int64, error) {
	objects, err := l.listObjects(ctx, backupsPrefix(cluster))
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", l.BackupsURL(cluster), awsconfig.Brief(err))
	}
	sizes := map[string]int64{}
	for _, object := range objects {
		sizes[strings.TrimPrefix(aws.ToString(object.Key), backupsPrefix(cluster))] = aws.ToInt64(object.Size)
	}
	return sizes, nil
}

func (l *location) OpenBackup(ctx context.Context, cluster, file string) (io.ReadCloser, error) {
	return l.openObject(ctx, backupsPrefix(cluster)+file, awsconfig.LongTransfer)
}

func (l *location) openObject(ctx context.Context, key string, options ...func(*s3.Options)) (io.ReadCloser, error) {
	out, err := l.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: new(l.bucketName()), ExpectedBucketOwner: &l.account, Key: &key}, options...)
	if err == nil {
		return out.Body, nil
	}
	if code := awsconfig.Code(err); code == "NoSuchKey" || code == "NoSuchBucket" {
		err = fs.ErrNotExist
	}
	return nil, fmt.Errorf("reading s3://%s/%s: %w", l.bucketName(), key, awsconfig.Brief(err))
}

func liveKey(cluster, path string) string {
	return clusterPrefix(cluster) + controlPlaneName + "/" + path
}

func (l *location) ReadLive(ctx context.Context, cluster, path string) ([]byte, error) {
	body, err := l.openObject(ctx, liveKey(cluster, path))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(body)
	return content, errors.Join(err, body.Close())
}

func (l *location) WriteLive(ctx context.Context, cluster, path string, content []byte) error {
	_, err := l.s3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: new(l.bucketName()), ExpectedBucketOwner: &l.account, Key: new(liveKey(cluster, path)), Body: bytes.NewReader(content),
		ServerSideEncryption: types.ServerSideEncryptionAes256,
	})
	return awsconfig.Brief(err)
}
