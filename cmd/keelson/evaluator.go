package main

import (
	"context"
	"io/fs"
	"time"

	"keelson/gitsrc"
	"keelson/internal/daemon"
	"keelson/internal/evaluate"
	"keelson/schema"
)

// evaluateFiles is [evaluate.Series.Evaluate] for the newest commit, and [evaluate.Series.Try] for any other.
type evaluateFiles func(context.Context, fs.FS, ...evaluate.Option) (*evaluate.Evaluation, error)

// evaluator is how a daemon evaluates a commit, given its files or its hash.
type evaluator[T any] = func(context.Context, T) (*schema.Repository, daemon.Evaluation, error)

func earlierEvaluator(source *gitsrc.Source, ofFiles evaluator[fs.FS]) evaluator[string] {
	return func(ctx context.Context, hash string) (*schema.Repository, daemon.Evaluation, error) {
		commit, err := source.Earlier(ctx, hash)
		if err != nil {
			return nil, nil, err
		}
		return ofFiles(ctx, commit.Files)
	}
}

func newEvaluator(run evaluateFiles, sources evaluate.Sources) evaluator[fs.FS] {
	return func(ctx context.Context, files fs.FS) (*schema.Repository, daemon.Evaluation, error) {
		evaluation, err := run(ctx, files)
		if err != nil {
			return nil, nil, err
		}
		return evaluation.ForApply(time.Now()), evaluation.With(sources), nil
	}
}
