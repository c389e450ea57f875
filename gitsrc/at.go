package gitsrc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// A server that serves only its refs' tips is asked for ever more of their history.
const (
	deepening = 8
	deepest   = 4096
)

// Point is a commit and a ref that leads to it.
type Point struct {
	// Ref is a full name, such as refs/heads/main or refs/pull/7/head.
	Ref string
	// Hash is in full. If it is empty, the commit is the one that Ref names now.
	Hash string
}

// At returns the commit at a [Point]. It checks no signature.
func (s *Source) At(ctx context.Context, ref, hash string) (commit Commit, err error) {
	if last := s.last.Load(); last != nil && last.commit.Hash == hash {
		return last.commit, nil
	}
	err = s.limited(ctx, func(ctx context.Context) error {
		store, commits, err := s.gather(ctx, Point{Ref: ref, Hash: hash})
		if err == nil {
			commit, err = s.read(ctx, store, commits[0])
		}
		return err
	})
	return commit, err
}

// Earlier returns a commit that the followed ref leads to. It checks no signature.
func (s *Source) Earlier(ctx context.Context, hash string) (Commit, error) {
	return s.At(ctx, s.ref.String(), hash)
}

// gather gets commits in one download, so that what they share comes and counts once.
func (s *Source) gather(ctx context.Context, points ...Point) (store storer.EncodedObjectStorer, commits []*object.Commit, err error) {
	for _, point := range points {
		if plumbing.ReferenceName(point.Ref).Validate() != nil {
			return nil, nil, fmt.Errorf("%q is not the full name of a ref", point.Ref)
		}
		if point.Hash != "" && !plumbing.IsHash(point.Hash) {
			return nil, nil, fmt.Errorf("%q is not the full hash of a commit", point.Hash)
		}
	}
	for depth := deepening; ; depth *= deepening {
		var wanted, asked []plumbing.Hash
		err := s.session(ctx, func(repo repository) (err error) {
			if wanted, asked, err = choose(repo, points); err != nil {
				return err
			}
			if slices.Equal(wanted, asked) {
				store, err = repo.objects(asked, 1)
			} else {
				store, err = repo.objects(asked, depth)
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		commits, err = peelAll(store, wanted, points)
		if !errors.Is(err, plumbing.ErrObjectNotFound) || slices.Equal(wanted, asked) || depth >= deepest {
			return store, commits, err
		}
	}
}

// choose returns each point's hash, and what to ask for to get it: itself, or else its ref's tip.
func choose(repo repository, points []Point) (wanted, asked []plumbing.Hash, err error) {
	for _, point := range points {
		tip, err := repo.resolve(plumbing.ReferenceName(point.Ref))
		if err != nil {
			return nil, nil, err
		}
		hash := tip
		if point.Hash != "" {
			hash = plumbing.NewHash(point.Hash)
		}
		if repo.serves(hash) {
			tip = hash
		}
		wanted, asked = append(wanted, hash), append(asked, tip)
	}
	return wanted, asked, nil
}

func peelAll(store storer.EncodedObjectStorer, hashes []plumbing.Hash, points []Point) (commits []*object.Commit, err error) {
	for i, hash := range hashes {
		commit, err := peel(store, hash)
		if err != nil {
			return nil, fmt.Errorf("looking for %.7s in %s, which may have been rewritten: %w", hash, points[i].Ref, err)
		}
		commits = append(commits, commit)
	}
	return commits, nil
}
