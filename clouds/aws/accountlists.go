package aws

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

const (
	// bulkFrom is the number of clusters from which a list of the whole account beats reading ours one by one.
	bulkFrom = 4
	// callsByName is about what one cluster's roles take, if they are read one by one.
	callsByName = 9
)

// errCrowded says that a list has too much that is not ours to be worth its pages.
var errCrowded = errors.New("the list is too long")

// crowds remembers how long some lists have turned out to be at least, so that they are not begun in vain again.
type crowds struct {
	// These count pages.
	roles, policies atomic.Int32
	// templates counts launch templates.
	templates atomic.Int32
}

// accountLists holds IAM's lists, which serve all of an account's regions.
type accountLists struct {
	*lists
	// homes has each cluster's owner and region, which are enough to give its names.
	homes map[string]*location
	quick bool
}

// pages is how many a list may take, or zero if the clusters are better read by themselves.
// One page of the account's details takes about as long as the rate limit gives one cluster's calls.
func (a *accountLists) pages() int {
	switch {
	case a == nil:
		return 0
	case a.quick:
		return len(a.homes) * callsByName
	case len(a.homes) < bulkFrom:
		return 0
	}
	return len(a.homes)
}

// clustersBy maps the names that the clusters have in IAM to the clusters.
func (a *accountLists) clustersBy(names func(home *location, cluster string) []string) map[string]string {
	clusters := map[string]string{}
	for cluster, home := range a.homes {
		for _, name := range names(home, cluster) {
			clusters[name] = cluster
		}
	}
	return clusters
}

// fromAccount gives the survey's part of one of IAM's lists, or errCrowded if that is to be read by name.
func fromAccount[S any](ctx context.Context, s *survey, name string, read func(context.Context) ([]found[S], error)) ([]found[S], error) {
	if s.global.pages() == 0 {
		return nil, errCrowded
	}
	return partsOf(ctx, s.global.lists, s.clusters, name, read)
}

// accountDetails reads all of the account's entities of one type, a page at a time. IAM can't filter
// them, so it gives up with errCrowded after the most pages, and notes that in known.
func (l *location) accountDetails(ctx context.Context, entity types.EntityType, most int, known *atomic.Int32, take func(*iam.GetAccountAuthorizationDetailsOutput)) error {
	if int(known.Load()) > most {
		return errCrowded
	}
	in := &iam.GetAccountAuthorizationDetailsInput{Filter: []types.EntityType{entity}, MaxItems: aws.Int32(1000)}
	for read, pages := 0, iam.NewGetAccountAuthorizationDetailsPaginator(l.iam, in); pages.HasMorePages(); read++ {
		if read == most {
			known.Store(int32(most) + 1)
			return errCrowded
		}
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		take(page)
	}
	return nil
}
