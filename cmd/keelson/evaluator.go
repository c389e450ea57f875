package main

import (
	"context"
	"io/fs"
	"time"

	"keelson/internal/daemon"
	"keelson/internal/evaluate"
	"keelson/schema"
)

// evaluateFiles is [evaluate.Series.Evaluate] for the newest commit, and [evaluate.Series.Try] for any other.
type evaluateFiles func(context.Context, fs.FS, ...evaluate.Option) (*evaluate.Evaluation, error)

// newEvaluator gives the function with which a daemon evaluates a commit.
func newEvaluator(run evaluateFiles, sources evaluate.Sources) func(context.Context, fs.FS) (*schema.Repository, daemon.Evaluation, error) {
	return func(ctx context.Context, files fs.FS) (*schema.Repository, daemon.Evaluation, error) {
		evaluation, err := run(ctx, files)
		if err != nil {
			return nil, nil, err
		}
		return evaluation.ForApply(time.Now()), evaluation.With(sources), nil
	}
}
