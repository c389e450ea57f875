package aws

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"keelson/clouds"
)

const (
	kindAgent   = "Agent"
	agentPrefix = "agents/sha256-"
	// uploadTimeout replaces the usual limit on a call, which a large file on a slow line would pass.
	uploadTimeout = 9 * time.Minute
)

// agent is a build of Keelson in the nodes' bucket. It is named by its digest and shared by all clusters.
type agent struct {
	bucket clouds.Ref
	clouds.Agent
}

func agentKind() kind[agent] {
	return kind[agent]{
		name: kindAgent, phase: clouds.Compute, traits: clouds.Traits{Shared: true},
		fields: func(a agent) []clouds.Field {
			return []clouds.Field{
				{Path: "bucket", Value: a.bucket},
				{Path: "sha256", Value: a.SHA256, Mode: clouds.AtCreation},
				{Path: "md5", Value: a.MD5},
			}
		},
		list: listAgents, create: uploadAgent, update: overwrite(uploadAgent),
	}
}

func listAgents(ctx context.Context, s *survey) (all []found[agent], err error) {
	objects, err := s.listObjects(ctx, agentPrefix)
	for _, object := range objects {
		digest := strings.TrimPrefix(aws.ToString(object.Key), agentPrefix)
		for _, cluster := range s.clusters {
			all = append(all, found[agent]{cluster: cluster, name: shortDigest(digest), id: agentPrefix + digest, spec: agent{
				bucket: existing(kindBucket, new(s.bucketName())), Agent: clouds.Agent{SHA256: digest, MD5: etagOf(object)},
			}})
		}
	}
	return all, err
}

func uploadAgent(ctx context.Context, c call, want agent) (clouds.Created, error) {
	var path string
	if want.File != nil {
		path = want.File()
	}
	if path == "" {
		return clouds.Created{}, fmt.Errorf("the cluster is pinned to the agent %s, which this Keelson is not: "+
			"apply with the build that it is, or raise spec.reconcile.release to move to this one", want.SHA256)
	}
	digest, err := hex.DecodeString(want.SHA256)
	if err != nil {
		return clouds.Created{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return clouds.Created{}, err
	}
	defer func() { _ = file.Close() }()
	if err := c.trimAgents(ctx); err != nil {
		return clouds.Created{}, err
	}
	key := agentPrefix + want.SHA256
	// With the checksum, S3 refuses a file that has changed since it was planned.
	_, err = c.s3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: c.id(want.bucket), ExpectedBucketOwner: &c.account, Key: &key, Body: file,
		ChecksumSHA256: new(base64.StdEncoding.EncodeToString(digest)), ServerSideEncryption: types.ServerSideEncryptionAes256,
	}, func(o *s3.Options) {
		if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = client.WithTimeout(uploadTimeout)
		}
	})
	return clouds.Created{ID: key}, err
}
