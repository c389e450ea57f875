package main

import (
	"context"
	"io/fs"
	"time"

	"keelson/internal/daemon"
	"keelson/internal/evaluate"
	"keelson/schema"
)

// newEvaluator gives the function with which a daemon evaluates one commit after another.
func newEvaluator(sources evaluate.Sources) func(context.Context, fs.FS) (*schema.Repository, daemon.Evaluation, error) {
	return func(ctx context.Context, files fs.FS) (*schema.Repository, daemon.Evaluation, error) {
		evaluation, err := evaluate.Evaluate(ctx, files)
		if err != nil {
			return nil, nil, err
		}
		return evaluation.ForApply(time.Now()), evaluation.With(sources), nil
	}
}
