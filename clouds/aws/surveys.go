package aws

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"keelson/clouds"
	"keelson/internal/awsconfig"
	"keelson/internal/awsiam"
	"keelson/schema"
)

// regionSurvey is a [clouds.Survey].
type regionSurvey struct {
	clusters    []string
	definitions []*schema.Cluster
	lists       *lists
	account     *accountLists
	replies     commonReplies

	begin sync.Once
	whole *survey
}

func (p *provider) Surveys(ctx context.Context, owner string, clusters []*schema.Cluster, quick bool) (all []clouds.Survey) {
	regions, accounts := map[entrance]*regionSurvey{}, map[entrance]*accountLists{}
	for _, cluster := range clusters {
		way, _ := entranceOf(owner, cluster) // Locate reports it.
		global := entrance{region: awsiam.PartitionOf(way.region), role: way.role}
		if accounts[global] == nil {
			accounts[global] = &accountLists{lists: newLists(nil), quick: quick, homes: map[string]*location{}}
			accounts[global].ctx = ctx
		}
		if regions[way] == nil {
			regions[way] = &regionSurvey{lists: newLists(nil), account: accounts[global]}
			regions[way].lists.ctx = ctx
			all = append(all, regions[way])
		}
		r := regions[way]
		r.clusters, r.definitions = append(r.clusters, cluster.Name), append(r.definitions, cluster)
		r.lists.present[cluster.Name], r.account.present[cluster.Name] = true, true
		r.account.homes[cluster.Name] = &location{owner: owner, region: way.region}
	}
	return all
}

func (r *regionSurvey) Clusters() []string { return r.clusters }

func (r *regionSurvey) part(at clouds.Location, clusters ...string) *survey {
	r.begin.Do(func() {
		r.whole = at.(*location).newSurvey(r.clusters)
		r.whole.lists, r.whole.global, r.whole.definitions = r.lists, r.account, r.definitions
	})
	return r.whole.part(clusters...)
}

// List observes no cluster, which takes all the lists and nothing else.
func (r *regionSurvey) List(ctx context.Context, at clouds.Location) { r.part(at).observeAll(ctx) }

func (r *regionSurvey) Visit(at clouds.Location, cluster string, recalled clouds.Memory) clouds.Visit {
	earlier, _ := recalled.(replies)
	return &visit{survey: r.part(at, cluster), memory: &memory{earlier: earlier, kept: replies{}, common: &r.replies}}
}

func (r *regionSurvey) Leave(cluster string) {
	r.lists.leave(cluster)
	r.account.leave(cluster)
}

// visit is a [clouds.Visit].
type visit struct {
	*survey
	memory *memory
}

func (v *visit) Memory() clouds.Memory { return v.memory.replies() }

func (v *visit) Observe(ctx context.Context, _ []string) map[string]clouds.Observation {
	return v.observeAll(recalling(ctx, recall{memory: v.memory}))
}

func (v *visit) Inspect(ctx context.Context, cluster *schema.Cluster, pinned clouds.Pins) (clouds.Inspection, error) {
	return inspect(recalling(ctx, recall{memory: v.memory, every: true}), v.survey, cluster, pinned)
}

func (v *visit) ListBackups(ctx context.Context, cluster string) (map[string]int64, error) {
	if len(v.whole.clusters) < bulkFrom {
		return v.location.ListBackups(ctx, cluster)
	}
	files, err := together(ctx, v.survey, "backups", func(ctx context.Context, s *survey) (all []found[int64], err error) {
		objects, err := s.listObjects(ctx, backupsFolder)
		for _, object := range objects {
			cluster, name, _ := strings.Cut(strings.TrimPrefix(aws.ToString(object.Key), backupsFolder), "/")
			all = append(all, found[int64]{cluster: cluster, name: name, spec: aws.ToInt64(object.Size)})
		}
		return all, err
	})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", v.BackupsURL(cluster), awsconfig.Brief(err))
	}
	sizes := map[string]int64{}
	for _, file := range files {
		sizes[file.name] = file.spec
	}
	return sizes, nil
}

// ReadLive makes no call for a file that the bucket's listing lacks, or shows to be as it is remembered.
func (v *visit) ReadLive(ctx context.Context, cluster, path string) ([]byte, error) {
	key := liveKey(cluster, path)
	files, err := ourFiles(ctx, v.survey, "")
	if err != nil {
		return nil, fmt.Errorf("listing s3://%s: %w", v.bucketName(), awsconfig.Brief(err))
	}
	for _, file := range files {
		if file.id == key {
			return v.memory.file(key, file.spec.etag, func() ([]byte, error) { return v.location.ReadLive(ctx, cluster, path) })
		}
	}
	return nil, fmt.Errorf("reading s3://%s/%s: %w", v.bucketName(), key, fs.ErrNotExist)
}
