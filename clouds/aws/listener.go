package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"keelson/clouds"
)

const kindListener = "Listener"

// listener is ours when its load balancer is.
type listener struct {
	loadBalancer clouds.Ref
	port         int32
	protocol     string
	targetGroup  clouds.Ref
	// These two are for TLS.
	certificate, policy string
}

func listenerName(balancer string, port int32) string { return fmt.Sprintf("%s: %d", balancer, port) }

func listenerKind() kind[listener] {
	return kind[listener]{
		name: kindListener, phase: clouds.Compute, apart: true,
		fields: func(l listener) []clouds.Field {
			return []clouds.Field{
				{Path: "loadBalancer", Value: l.loadBalancer, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "port", Value: l.port, Mode: clouds.ByReplacement},
				{Path: "protocol", Value: l.protocol},
				{Path: "certificate", Value: l.certificate},
				{Path: "sslPolicy", Value: l.policy},
				{Path: "targetGroup", Value: l.targetGroup, Occupies: true},
			}
		},
		list: listListeners, create: createListener, update: modifyListener, delete: deleteListener,
	}
}

func listListeners(ctx context.Context, s *survey) (all []found[listener], err error) {
	balancers, err := ourLoadBalancers(ctx, s)
	var lists []found[[]types.Listener]
	for _, balancer := range balancers {
		lists = append(lists, withSpec(balancer, []types.Listener(nil)))
	}
	for _, balancer := range detail(s, lists, func(f *found[[]types.Listener]) (err error) {
		f.spec, err = pages(ctx, elb.NewDescribeListenersPaginator(s.elb, &elb.DescribeListenersInput{LoadBalancerArn: &f.id}),
			func(page *elb.DescribeListenersOutput) []types.Listener { return page.Listeners })
		return err
	}) {
		for _, l := range balancer.spec {
			spec := listener{loadBalancer: existing(kindLoadBalancer, &balancer.id), port: aws.ToInt32(l.Port), protocol: string(l.Protocol)}
			for _, action := range l.DefaultActions {
				spec.targetGroup = existing(kindTargetGroup, action.TargetGroupArn)
			}
			if l.Protocol == types.ProtocolEnumTls && len(l.Certificates) > 0 {
				spec.certificate, spec.policy = aws.ToString(l.Certificates[0].CertificateArn), aws.ToString(l.SslPolicy)
			}
			all = append(all, found[listener]{cluster: balancer.cluster, name: listenerName(balancer.name, spec.port), id: aws.ToString(l.ListenerArn), spec: spec})
		}
	}
	return all, err
}

func (l listener) forward(c call) []types.Action {
	return []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: c.id(l.targetGroup)}}
}

func (l listener) certificates() []types.Certificate {
	if l.certificate == "" {
		return nil
	}
	return []types.Certificate{{CertificateArn: &l.certificate}}
}

func createListener(ctx context.Context, c call, want listener) (clouds.Created, error) {
	out, err := c.elb.CreateListener(ctx, &elb.CreateListenerInput{
		LoadBalancerArn: c.id(want.loadBalancer), Port: &want.port, Protocol: types.ProtocolEnum(want.protocol), DefaultActions: want.forward(c),
		Certificates: want.certificates(), SslPolicy: optional(want.policy),
	})
	if err != nil {
		return clouds.Created{}, err
	}
	return clouds.Created{ID: aws.ToString(out.Listeners[0].ListenerArn)}, nil
}

func modifyListener(ctx context.Context, c call, _, want listener) error {
	_, err := c.elb.ModifyListener(ctx, &elb.ModifyListenerInput{
		ListenerArn: &c.ID, Protocol: types.ProtocolEnum(want.protocol), DefaultActions: want.forward(c),
		Certificates: want.certificates(), SslPolicy: optional(want.policy),
	})
	return err
}

func deleteListener(ctx context.Context, c call, _ listener) error {
	_, err := c.elb.DeleteListener(ctx, &elb.DeleteListenerInput{ListenerArn: &c.ID})
	return err
}
