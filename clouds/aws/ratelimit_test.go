package aws

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"keelson/clouds"
)

// meteredAWS answers the SDK in memory, so that these tests run in simulated time.
type meteredAWS struct {
	limits   rateLimits
	calls    atomic.Int32
	refusing atomic.Bool
}

func (m *meteredAWS) config(account, region string) aws.Config {
	answer := smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) {
		m.calls.Add(1)
		code := "Unremarkable"
		if m.refusing.Load() {
			code = "RequestLimitExceeded"
		}
		body := "<Response><Errors><Error><Code>" + code + "</Code></Error></Errors></Response>"
		return &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
	})
	return m.limits.apply(aws.Config{Region: region, HTTPClient: answer, Retryer: func() aws.Retryer { return aws.NopRetryer{} }}, account)
}

// describe makes calls, all at once, whose bucket holds 100 and gains 20 a second.
func (m *meteredAWS) describe(ctx context.Context, calls int) time.Duration {
	client := ec2.NewFromConfig(m.config("1", "us-east-1"))
	return timeCalls(calls, func(int) { _, _ = client.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{}) })
}

func timeCalls(calls int, call func(int)) time.Duration {
	started := time.Now()
	var group sync.WaitGroup
	for i := range calls {
		group.Go(func() { call(i) })
	}
	group.Wait()
	return time.Since(started).Round(10 * time.Millisecond)
}

func TestCallsKeepWithinTheirBuckets(t *testing.T) {
	type caller func(ctx context.Context, m *meteredAWS, i int)
	inEC2 := func(m *meteredAWS) *ec2.Client { return ec2.NewFromConfig(m.config("1", "us-east-1")) }
	regions := []string{"us-east-1", "eu-west-1"}
	for _, c := range []struct {
		name  string
		scale float64
		calls int
		want  time.Duration
		call  caller
	}{
		{"a paged read", 1, 120, time.Second, func(ctx context.Context, m *meteredAWS, _ int) {
			_, _ = inEC2(m).DescribeVolumes(ctx, &ec2.DescribeVolumesInput{MaxResults: aws.Int32(5)})
		}},
		{"an unfiltered read", 1, 120, 7 * time.Second, func(ctx context.Context, m *meteredAWS, _ int) {
			_, _ = inEC2(m).DescribeVolumes(ctx, &ec2.DescribeVolumesInput{})
		}},
		{"a write", 1, 60, 2 * time.Second, func(ctx context.Context, m *meteredAWS, _ int) { _, _ = inEC2(m).CreateVpc(ctx, &ec2.CreateVpcInput{}) }},
		{"scaled up", 2, 110, time.Second, func(ctx context.Context, m *meteredAWS, _ int) { _, _ = inEC2(m).CreateVpc(ctx, &ec2.CreateVpcInput{}) }},
		{"scaled down", 0.1, 6, 2 * time.Second, func(ctx context.Context, m *meteredAWS, _ int) { _, _ = inEC2(m).CreateVpc(ctx, &ec2.CreateVpcInput{}) }},
		{"NAT gateways", 1, 13, 3 * time.Second, func(ctx context.Context, m *meteredAWS, _ int) {
			_, _ = inEC2(m).CreateNatGateway(ctx, &ec2.CreateNatGatewayInput{SubnetId: new("subnet-1")})
		}},
		{"load balancers", 1, 12, 10 * time.Second, func(ctx context.Context, m *meteredAWS, _ int) {
			_, _ = elb.NewFromConfig(m.config("1", "us-east-1")).CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{Name: new("api")})
		}},
		{"ELB's reads and writes share a bucket", 1, 60, 2 * time.Second, func(ctx context.Context, m *meteredAWS, i int) {
			if client := elb.NewFromConfig(m.config("1", "us-east-1")); i%3 == 0 {
				_, _ = client.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{Name: new("api")})
			} else {
				_, _ = client.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})
			}
		}},
		{"regions don't share EC2's", 1, 100, 0, func(ctx context.Context, m *meteredAWS, i int) {
			_, _ = ec2.NewFromConfig(m.config("1", regions[i%2])).CreateVpc(ctx, &ec2.CreateVpcInput{})
		}},
		{"regions share IAM's", 1, 100, 5 * time.Second, func(ctx context.Context, m *meteredAWS, i int) {
			_, _ = iam.NewFromConfig(m.config("1", regions[i%2])).ListRoles(ctx, &iam.ListRolesInput{})
		}},
		{"accounts share nothing", 1, 100, 0, func(ctx context.Context, m *meteredAWS, i int) {
			_, _ = iam.NewFromConfig(m.config([]string{"1", "2"}[i%2], "us-east-1")).ListRoles(ctx, &iam.ListRolesInput{})
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &meteredAWS{limits: rateLimits{scale: c.scale}}
				if took := timeCalls(c.calls, func(i int) { c.call(t.Context(), m, i) }); took != c.want || int(m.calls.Load()) != c.calls {
					t.Errorf("%d calls took %s, want %d in %s", m.calls.Load(), took, c.calls, c.want)
				}
			})
		})
	}
}

func TestRoutineWorkGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meteredAWS{}
		pass := make(chan time.Duration)
		go func() { pass <- m.describe(clouds.Routine(t.Context()), 150) }()
		time.Sleep(time.Second)
		if took := m.describe(t.Context(), 50); took != 0 {
			t.Errorf("half a burst took %s during a routine pass", took)
		}
		if took := m.describe(t.Context(), 40); took > 2*time.Second {
			t.Errorf("40 more calls took %s, so they did not have the whole rate", took)
		}
		// 240 calls in all, of which the lower half of the bucket pays for none in the end.
		if took := <-pass; took != 9500*time.Millisecond {
			t.Errorf("the routine pass took %s", took)
		}
	})
}

func TestThrottlingSlowsCallsForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meteredAWS{}
		m.refusing.Store(true)
		m.describe(t.Context(), 1)
		m.refusing.Store(false)
		if took := m.describe(t.Context(), 10); took < 900*time.Millisecond || took > time.Second {
			t.Errorf("10 calls took %s after a refusal, want no burst and half the rate", took)
		}
		m.refusing.Store(true)
		m.describe(t.Context(), 30)
		if took := m.describe(t.Context(), 10); took < 3500*time.Millisecond || took > 4500*time.Millisecond {
			t.Errorf("10 calls took %s after many refusals, want an eighth of the rate", took)
		}
		m.refusing.Store(false)
		time.Sleep(time.Minute)
		if took := m.describe(t.Context(), 120); took != time.Second {
			t.Errorf("120 calls took %s a minute later, want the whole burst and rate", took)
		}
	})
}

func TestWaitingForATokenEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meteredAWS{}
		m.describe(t.Context(), 100)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := ec2.NewFromConfig(m.config("1", "us-east-1")).DescribeVpcs(ctx, &ec2.DescribeVpcsInput{})
		if !errors.Is(err, context.DeadlineExceeded) || m.calls.Load() != 100 {
			t.Errorf("got %v, after %d calls", err, m.calls.Load())
		}
	})
}
