package pulls

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"keelson/clouds"
	"keelson/internal/forge"
	"keelson/internal/history"
	"keelson/reconcile"
)

const (
	// consentLife lets a merge on a Friday outlast a failure or a pause until Monday.
	consentLife = 72 * time.Hour
	// mostShowings bounds the writes in doubt that are remembered. Forgetting one can only hold a change.
	mostShowings = 4
	mostEarly    = 5000
)

// showing is one text of the plan's comment, with the destructive changes that it lists for each cluster.
type showing struct {
	Digest string             `json:"digest"`
	Head   string             `json:"head"`
	Claims map[string][]claim `json:"claims"`
}

// claim is a change that was shown.
type claim struct {
	Change reconcile.Change `json:"change"`
	// Gone is the last commit at which a run made the change or did not plan it. The claim is spent if that
	// commit contains the merge. It is noted for an open pull request too, whose merge may just not be known yet.
	Gone string `json:"gone,omitempty"`
}

// identity is what makes two changes the same one.
type identity struct {
	op             reconcile.Op
	kind, name, id string
}

func identify(change reconcile.Change) identity {
	return identity{change.Op, change.Kind, change.Name, change.ID}
}

func claimsOf(shown map[string][]reconcile.Change) map[string][]claim {
	claims := map[string][]claim{}
	for cluster, changes := range shown {
		for _, change := range changes {
			change.Fields = nil
			claims[cluster] = append(claims[cluster], claim{Change: change})
		}
	}
	return claims
}

// show notes what a text lists, before it is sent: a write whose reply is lost may still have been made.
func (r *record) show(next showing) {
	r.Showings = slices.DeleteFunc(r.Showings, next.sameText)
	if len(next.Claims) > 0 {
		r.Showings = append(r.Showings[max(0, len(r.Showings)+1-mostShowings):], next)
	}
}

func (a showing) sameText(b showing) bool { return a.Digest == b.Digest && a.Head == b.Head }

// merged keeps the showing, if there is one, that the comment has had since before the merge. The comment's
// text only tells which of Keelson's own that is. If anyone edited or deleted it, it is none of them.
func (s *Service) merged(ctx context.Context, r *record, pull forge.Pull) (err error) {
	var claimed bool
	s.locked(func() { claimed = len(r.Showings) > 0 })
	var comment *forge.Comment
	if claimed && !pull.Fork {
		comment, err = bounded(ctx, func(ctx context.Context) (*forge.Comment, error) {
			return s.options.Forge.Commented(ctx, pull.Number, s.planKey())
		})
		if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Nobody reads a plan in the second of its writing. GitHub counts in seconds, and GitLab more finely.
	seen := comment != nil && !comment.At.IsZero() && comment.At.Before(pull.MergedAt.Truncate(time.Second))
	r.Showings = slices.DeleteFunc(r.Showings, func(shown showing) bool {
		return !seen || !shown.sameText(showing{Digest: digest(comment.Text), Head: pull.Head})
	})
	event := s.log.Info().Int("pull", pull.Number).Str("commit", pull.MergeCommit)
	if claimed && len(r.Showings) == 0 {
		event.Msg("pull request merged; it approves nothing, since its comment did not show that head's plan at the merge")
	} else {
		event.Msg("pull request merged")
	}
	r.stopPreview()
	r.Pull, r.Draft, r.lost = pull, nil, time.Time{}
	s.changed(r)
	return nil
}

// answer is what a cluster's last run was given.
type answer struct {
	commit string
	// changes is nil while the run waits for the answer.
	changes map[identity]bool
}

// Consents returns the approvals by merge that hold for a run of a cluster at a commit. What the
// forge does not confirm within seconds is left out, and Options.Wake is called when it has.
func (s *Service) Consents(ctx context.Context, cluster, commit string) []reconcile.Consent {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.sight(commit)
	s.answers[cluster] = answer{commit: commit}
	s.await(ctx, func() bool {
		_, certain := s.consents(cluster, commit)
		return certain && s.loaded && !s.mayBeMerged(cluster, c)
	})
	consents, _ := s.consents(cluster, commit)
	s.answers[cluster] = answer{commit, identities(consents)}
	return consents
}

// mayBeMerged reports whether a pull request with claims on a cluster was last seen open before a commit was.
func (s *Service) mayBeMerged(cluster string, c *sighting) bool {
	for _, r := range s.records {
		if r.isOpen() && r.openAt < c.look && r.claims(cluster) {
			return true
		}
	}
	return false
}

func (r *record) claims(cluster string) bool {
	return slices.ContainsFunc(r.Showings, func(shown showing) bool { return len(shown.Claims[cluster]) > 0 })
}

// consents leaves out whatever is in doubt, and is certain if nothing is.
func (s *Service) consents(cluster, commit string) (consents []reconcile.Consent, certain bool) {
	certain = true
	for _, r := range s.records {
		if !r.isMerged() || !r.claims(cluster) || r.expired() {
			continue
		}
		contained := r.mergeIn(commit)
		consent := reconcile.Consent{By: r.approver()}
		for _, claim := range r.Showings[0].Claims[cluster] {
			spent := r.mergeIn(claim.Gone)
			certain = certain && contained != unknown && spent != unknown
			if contained == yes && spent == no {
				consent.Changes = append(consent.Changes, claim.Change)
			}
		}
		if len(consent.Changes) > 0 {
			consents = append(consents, consent)
		}
	}
	slices.SortFunc(consents, func(a, b reconcile.Consent) int { return cmp.Compare(a.By, b.By) })
	return consents, certain
}

func (r *record) expired() bool { return time.Since(r.Pull.MergedAt) > consentLife }

func (r *record) approver() string {
	if r.Pull.MergedBy == "" {
		return fmt.Sprintf("the merge of pull request %d", r.Pull.Number)
	}
	return fmt.Sprintf("%s, who merged pull request %d", r.Pull.MergedBy, r.Pull.Number)
}

func identities(consents []reconcile.Consent) map[identity]bool {
	set := map[identity]bool{}
	for _, consent := range consents {
		for _, change := range consent.Changes {
			set[identify(change)] = true
		}
	}
	return set
}

// shortchanged returns, once, the clusters whose last run would be given more now.
// For a run that still waits, it only raises the doubts.
func (s *Service) shortchanged() (clusters []string) {
	for cluster, given := range s.answers {
		consents, _ := s.consents(cluster, given.commit)
		if given.changes == nil {
			continue
		}
		before := len(given.changes)
		if maps.Copy(given.changes, identities(consents)); len(given.changes) > before {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// evidence is what a run proves about changes.
type evidence struct {
	cluster, commit string
	// sound is true if the run planned all that the commit asks for, so that what it left out is not asked for.
	// blind is true if the add-ons are an exception: a paused run does not fail for an API that it can't reach.
	sound, blind bool
	// done has the changes that it planned, and says whether it made them.
	done map[identity]bool
}

func evidenceOf(run history.Run) evidence {
	e := evidence{cluster: run.Cluster, commit: run.Commit.Hash, blind: run.State == history.Paused, done: map[identity]bool{}}
	switch run.State {
	case history.Synced, history.Held, history.Rolling, history.Waiting, history.Drifted, history.Paused, history.Ended, history.Orphaned:
		e.sound = run.Cause == ""
	}
	for _, outcome := range run.Outcomes {
		e.done[identify(outcome.Change)] = outcome.Status == reconcile.Done
	}
	return e
}

// ends reports whether the run made a change, or shows that it is no longer wanted.
func (e evidence) ends(change reconcile.Change) bool {
	if done, planned := e.done[identify(change)]; planned {
		return done
	}
	return e.sound && (!e.blind || change.Phase != clouds.Addons)
}

// spend marks the claims that a run ends.
func (s *Service) spend(run evidence) {
	if !s.loaded {
		s.early = append(s.early[max(0, len(s.early)+1-mostEarly):], run)
		return
	}
	for _, r := range s.records {
		for _, shown := range r.Showings {
			for i := range shown.Claims[run.cluster] {
				claim := &shown.Claims[run.cluster][i]
				if spent := r.isMerged() && r.mergeIn(claim.Gone) == yes; !spent && run.ends(claim.Change) && claim.Gone != run.commit {
					claim.Gone = run.commit
					s.changed(r)
				}
			}
		}
	}
}

// dropSpent removes a merged pull request's spent claims, so that no rewriting of the branch revives them.
func (s *Service) dropSpent(r *record) {
	if len(r.Showings) == 0 {
		return
	}
	claims := r.Showings[0].Claims
	for cluster, before := range claims {
		claims[cluster] = slices.DeleteFunc(before, func(c claim) bool { return r.expired() || r.mergeIn(c.Gone) == yes })
		if len(claims[cluster]) < len(before) {
			s.changed(r)
		}
		if len(claims[cluster]) == 0 {
			delete(claims, cluster)
		}
	}
	if len(claims) == 0 {
		r.Showings = nil
	}
}

// Claimed lists the clusters for which a merge, past or to come, may approve something. A plan must be shown before
// its merge, so no other cluster gets a consent at a commit that exists now. It is not known until the records are read.
func (s *Service) Claimed() (clusters []string, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.records {
		for _, shown := range r.Showings {
			clusters = slices.AppendSeq(clusters, maps.Keys(shown.Claims))
		}
	}
	slices.Sort(clusters)
	return slices.Compact(clusters), s.loaded
}
