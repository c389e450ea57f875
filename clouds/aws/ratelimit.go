package aws

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
)

// rateLimits keeps all clusters together within an account's request rates.
type rateLimits struct {
	// scale multiplies every rate and burst. Zero stands for one.
	scale  float64
	meters sync.Map
}

type meterKey struct{ account, region, service, name string }

// metersFor gives the meters that a call must pass, in order.
func (r *rateLimits) metersFor(account, region, service, action string, input any) (meters []*meter) {
	for _, size := range allowances(service, action, input) {
		key := meterKey{account, region, service, size.name}
		if size.global {
			key.region = ""
		}
		known, ok := r.meters.Load(key)
		if !ok {
			known, _ = r.meters.LoadOrStore(key, newMeter(size.scaled(r.scale)))
		}
		meters = append(meters, known.(*meter))
	}
	return meters
}

// apply makes every attempt at a call, retries included, wait for its turn.
func (r *rateLimits) apply(config aws.Config, account string) aws.Config {
	region := config.Region
	config.APIOptions = append(slices.Clone(config.APIOptions), func(stack *middleware.Stack) error {
		// Each call has a stack of its own, and only its first step sees the input.
		var meters []*meter
		choose := middleware.InitializeMiddlewareFunc("ChooseRateLimits",
			func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
				meters = r.metersFor(account, region, awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx), in.Parameters)
				return next.HandleInitialize(ctx, in)
			})
		wait := middleware.FinalizeMiddlewareFunc("RateLimit",
			func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (out middleware.FinalizeOutput, metadata middleware.Metadata, err error) {
				for _, meter := range meters {
					if err := meter.take(ctx); err != nil {
						return out, metadata, err
					}
				}
				if out, metadata, err = next.HandleFinalize(ctx, in); meaningOf(err) == throttled {
					// AWS doesn't say which of the buckets was empty.
					for _, meter := range meters {
						meter.refused()
					}
				}
				return out, metadata, err
			})
		return errors.Join(stack.Initialize.Add(choose, middleware.After), stack.Finalize.Insert(wait, "Retry", middleware.After))
	})
	return config
}
