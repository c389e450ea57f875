package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"golang.org/x/sync/errgroup"
)

const elbTagsAtOnce = 20

func (t tags) forELB() []types.Tag {
	return writeTags(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// claimBalancing picks the clusters' own from a list of load balancers or target
// groups. Those lists have no tags and no tag filter, so it goes by name first.
func claimBalancing[T any](ctx context.Context, s *survey, kind string, items []T, identify func(T) (name, arn *string)) (all []found[T], err error) {
	clusters := map[string]string{}
	for _, cluster := range s.clusters {
		for _, own := range []string{apiName, apiTLSName, bastionName} {
			clusters[s.balancingName(cluster, own)] = cluster
		}
	}
	candidates := map[string]T{}
	for _, item := range items {
		if name, arn := identify(item); clusters[aws.ToString(name)] != "" {
			candidates[aws.ToString(arn)] = item
		}
	}
	arns := slices.Sorted(maps.Keys(candidates))
	tagsByARN, err := s.tagsOfBalancing(ctx, arns)
	if err != nil {
		return nil, err
	}
	for _, arn := range arns {
		name, _ := identify(candidates[arn])
		t, exists := tagsByARN[arn]
		if f, ours := claim[T](s, kind, &arn, t); ours && f.cluster == clusters[*name] {
			f.spec = candidates[arn]
			all = append(all, f)
		} else if exists {
			s.fail(clusters[*name], nameInUse(kind, *name))
		} else {
			s.fail(clusters[*name], fmt.Errorf("the %s %s is listed and has no tags to read, as when it is being deleted: try again", kind, *name))
		}
	}
	return all, nil
}

// tagsOfBalancing leaves out what has been deleted since it was listed, which would fail its whole batch.
func (l *location) tagsOfBalancing(ctx context.Context, arns []string) (map[string]tags, error) {
	var guard sync.Mutex
	byARN := map[string]tags{}
	read := func(batch []string) error {
		some, err := balancingTags(ctx, l, batch, func(arn string) string { return arn })
		guard.Lock()
		defer guard.Unlock()
		maps.Copy(byARN, some)
		return err
	}
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for batch := range slices.Chunk(arns, elbTagsAtOnce) {
		group.Go(func() error {
			err := read(batch)
			if meaningOf(err) == missing {
				return inBatches(batch, 1, func(one []string) error { return unless(missing, read(one)) })
			}
			return err
		})
	}
	return byARN, group.Wait()
}

func retagELB(ctx context.Context, c call, set tags, remove []string) error {
	_, err := c.elb.AddTags(ctx, &elb.AddTagsInput{ResourceArns: []string{c.ID}, Tags: set.forELB()})
	if err == nil && len(remove) > 0 {
		_, err = c.elb.RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{c.ID}, TagKeys: remove})
	}
	return err
}

// among keeps the attributes that Keelson sets, of the many that a target group has.
func among(attributes tags, wanted map[string]string) map[string]string {
	maps.DeleteFunc(attributes, func(key, _ string) bool { return wanted[key] == "" })
	return attributes
}
