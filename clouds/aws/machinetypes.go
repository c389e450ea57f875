package aws

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"keelson/schema"
)

// offeringsLifetime is how long a location remembers a machine type, so that a fleet asks once.
const offeringsLifetime = time.Hour

type knownMachineType struct {
	schema.MachineType
	expires time.Time
}

// machineTypesNamed is sorted, and has each name once.
func machineTypesNamed(clusters ...*schema.Cluster) (names []string) {
	for _, cluster := range clusters {
		for _, group := range cluster.InstanceGroups {
			names = append(names, group.Spec.MachineType)
			if group.Spec.MixedInstancesPolicy != nil {
				names = append(names, group.Spec.MixedInstancesPolicy.Instances...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// machineTypes describes the types that a cluster names and the region has. If it must ask,
// it asks for its neighbours' too, so that the clusters of a survey make the same call and share it.
func (l *location) machineTypes(ctx context.Context, cluster *schema.Cluster, neighbours ...*schema.Cluster) (map[string]schema.MachineType, error) {
	own, described := machineTypesNamed(cluster), map[string]schema.MachineType{}
	for _, name := range own {
		if known, ok := l.knownMachineTypes.Load(name); ok && l.now().Before(known.(knownMachineType).expires) {
			described[name] = known.(knownMachineType).MachineType
		}
	}
	if len(described) == len(own) {
		return described, nil
	}
	for names := range slices.Chunk(machineTypesNamed(append(slices.Clip(neighbours), cluster)...), filterLimit) {
		fresh, err := l.describeMachineTypes(ctx, names)
		if err != nil {
			return nil, err
		}
		for name, machineType := range fresh {
			l.knownMachineTypes.Store(name, knownMachineType{machineType, l.now().Add(offeringsLifetime)})
			if slices.Contains(own, name) {
				described[name] = machineType
			}
		}
	}
	return described, nil
}

func (l *location) describeMachineTypes(ctx context.Context, names []string) (map[string]schema.MachineType, error) {
	// A filter passes over an unknown name, where a list of names would fail the call.
	named := []types.Filter{filter("instance-type", names...)}
	var infos []types.InstanceTypeInfo
	var offerings []types.InstanceTypeOffering
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		infos, err = pages(ctx, ec2.NewDescribeInstanceTypesPaginator(l.ec2, &ec2.DescribeInstanceTypesInput{Filters: named}),
			func(page *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return page.InstanceTypes })
		return err
	})
	group.Go(func() (err error) {
		in := &ec2.DescribeInstanceTypeOfferingsInput{Filters: named, LocationType: types.LocationTypeAvailabilityZone}
		offerings, err = pages(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(l.ec2, in),
			func(page *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
				return page.InstanceTypeOfferings
			})
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	described := map[string]schema.MachineType{}
	for _, info := range infos {
		machineType := schema.MachineType{BootModes: texts(info.SupportedBootModes)}
		if info.ProcessorInfo != nil && info.NetworkInfo != nil && info.EbsInfo != nil {
			machineType.Architectures = texts(info.ProcessorInfo.SupportedArchitectures)
			machineType.ENA, machineType.NVMe = string(info.NetworkInfo.EnaSupport), string(info.EbsInfo.NvmeSupport)
		}
		for _, offering := range offerings {
			if offering.InstanceType == info.InstanceType {
				machineType.Zones = append(machineType.Zones, aws.ToString(offering.Location))
			}
		}
		slices.Sort(machineType.Zones)
		described[string(info.InstanceType)] = machineType
	}
	return described, nil
}

func texts[T ~string](values []T) []string {
	converted := make([]string, len(values))
	for i, value := range values {
		converted[i] = string(value)
	}
	return converted
}
