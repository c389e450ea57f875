package evaluate

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"slices"
	"strings"
	"sync"

	"keelson/internal/addons"
	"keelson/internal/lanes"
	"keelson/internal/memo"
	"keelson/internal/readlog"
	"keelson/policy"
	"keelson/schema"
)

// clustersForALane take about as long as another copy of the rules takes to compile.
const clustersForALane = 4

// loaded is what the child makes of a repository. It has sent the valid clusters
// ahead, so in Repository and Fleet it gives only their names.
type loaded struct {
	// Repository has every finding but the violations.
	Repository *schema.Repository
	Policy     policy.Summary
	// Violations end with those of the rules on the fleet, of which there are OfFleet.
	Violations []policy.Violation
	OfFleet    int
	// Fleet is what the rules on the fleet judged, if there are any.
	Fleet []*schema.Cluster
	// PolicyFiles is enough to load the policy again.
	PolicyFiles map[string][]byte
	// Digests are those of the clusters that were sent ahead, or that the parent had, by name.
	Digests map[string]memo.Key
	// Recalled counts the clusters that did not have to be evaluated again.
	Recalled int

	// Archives are the repository's own charts, by path. The parent gathers them.
	Archives map[string][]byte `json:"-"`
}

// notes are what one child leaves for the next. That one checks each part against its own files before it uses it.
type notes struct {
	Of          Selection
	Shared      readlog.Log
	Definitions schema.Memo
	Outcomes    map[string]outcome
}

// earlierNotes are empty if there are none for these definitions.
func (p pipeline) earlierNotes() (n notes) {
	if err := gob.NewDecoder(bytes.NewReader(p.Notes)).Decode(&n); err != nil || n.Of != p.Selection {
		return notes{Of: p.Selection}
	}
	return n
}

// survey is the child's work on a repository.
type survey struct {
	pipeline
	// notes are the earlier child's, until the work is done.
	notes   notes
	packer  *packer
	courier *courier
	// first is the bench that is set up while the definitions are read.
	first func() (*bench, error)
}

func (p pipeline) loadRepository() (*loaded, []byte, error) {
	s := &survey{pipeline: p, packer: &packer{files: p.files}, courier: newCourier(p.parent)}
	s.first = sync.OnceValues(func() (*bench, error) { return p.newBench(s.packer) })
	if p.Lanes > 1 {
		go func() { _, _ = s.first() }()
	}
	if s.notes = p.earlierNotes(); !p.files.Agree(s.notes.Shared) {
		s.notes = notes{Of: p.Selection}
	}
	repository, err := p.loadDefinitions(p.selected(), schema.Since(&s.notes.Definitions, func(cluster string) bool {
		earlier, ok := s.notes.Outcomes[cluster]
		return ok && p.files.Agree(earlier.Reads)
	}))
	if err != nil {
		return nil, nil, err
	}
	result, err := s.complete(repository)
	if err != nil {
		return nil, nil, err
	}
	var encoded bytes.Buffer
	err = gob.NewEncoder(&encoded).Encode(s.notes)
	return result, encoded.Bytes(), err
}

func (s *survey) complete(repository *schema.Repository) (*loaded, error) {
	asDefined := *repository
	asDefined.Clusters, asDefined.Invalid = slices.Clone(repository.Clusters), slices.Clone(repository.Invalid)
	first, err := s.first()
	if err != nil {
		return nil, err
	}
	outcomes, err := s.workOnAll(first, repository)
	if err != nil {
		return nil, err
	}
	result := &loaded{Repository: repository, Policy: first.set.Summary, PolicyFiles: first.policyFiles, Digests: map[string]memo.Key{}}
	s.notes.Shared, s.notes.Outcomes = first.reads, map[string]outcome{}
	for i, cluster := range repository.Clusters {
		s.notes.Outcomes[cluster.Name], result.Digests[cluster.Name] = outcomes[i], outcomes[i].Cluster
		if s.notes.Definitions.PassedOver(cluster.Name) {
			result.Recalled++
		}
	}
	all := sum(outcomes)
	isSettled := func() bool { return repository.Complete && len(repository.Invalid) == 0 && len(outcomes) > 0 }
	if repository.Report(slices.Concat(first.lockFindings, all.Findings)...); isSettled() {
		s.reportIdle(first.catalog, repository, all.Used)
	}
	s.rebase(repository.Findings, nil)
	if result.Violations = all.Violations; first.set.Judges(policy.TargetFleet) || s.KeepFleet {
		if err := s.judgeFleet(first.set, &asDefined, result); err != nil {
			return nil, err
		}
	}
	if isSettled() {
		repository.Report(unlessPremature(first.set.Unmatched(all.Matched...), first.set.Summary, all.IsPartial)...)
	}
	for i, cluster := range repository.Clusters {
		repository.Clusters[i] = &schema.Cluster{Name: cluster.Name}
	}
	return result, nil
}

// workOnAll gives the outcomes of the valid clusters, and then those of the drafts.
func (s *survey) workOnAll(first *bench, repository *schema.Repository) ([]outcome, error) {
	clusters := slices.Concat(repository.Clusters, repository.Drafts)
	outcomes := make([]outcome, len(clusters))
	var due []int
	for i, cluster := range clusters {
		if i < len(repository.Clusters) && s.notes.Definitions.PassedOver(cluster.Name) {
			outcomes[i] = s.notes.Outcomes[cluster.Name]
		} else {
			due = append(due, i)
		}
	}
	return outcomes, lanes.Each(due, clustersForALane, s.Lanes, func(lane int) (_ func(int) error, err error) {
		b := first
		if lane > 0 {
			b, err = s.newBench(s.packer)
		}
		return func(i int) (err error) {
			if outcomes[i] = b.work(clusters[i]); i < len(repository.Clusters) {
				outcomes[i].Cluster, err = s.courier.deliver(clusters[i], s.packer.archivesOf(clusters[i]))
			}
			clusters[i].Addons = nil
			return err
		}, err
	})
}

func sum(outcomes []outcome) (all outcome) {
	for _, o := range outcomes {
		all.Findings, all.Violations = append(all.Findings, o.Findings...), append(all.Violations, o.Violations...)
		all.Matched, all.Used, all.IsPartial = append(all.Matched, o.Matched...), append(all.Used, o.Used...), all.IsPartial || o.IsPartial
	}
	return all
}

func (s *survey) reportIdle(catalog *addons.Catalog, repository *schema.Repository, used []string) {
	if err := s.supervise(step{File: addons.PluginFolder}, func() { repository.Report(catalog.Idle(used)...) }); err != nil {
		repository.Report(schema.Finding{
			Rule: "limit", Severity: schema.SeverityError, File: addons.PluginFolder, Line: 1,
			Message: fmt.Sprint("checking the plugins that no cluster has: ", err), Fix: "look for a very large or self-referring file among them",
		})
	}
}

// judgeFleet judges all of the repository's definitions, whatever part was asked for.
func (s *survey) judgeFleet(set *policy.Set, whole *schema.Repository, result *loaded) (err error) {
	if s.Within != "." && !s.Alone {
		if whole, err = s.loadDefinitions(schema.Within(".")); err != nil {
			return err
		}
		s.rebase(nil, slices.Concat(whole.Clusters, whole.Drafts))
	}
	fleet := fleetOf(whole)
	for i, member := range fleet {
		digest, isSent := result.Digests[member.Name]
		if !isSent {
			result.Fleet = append(result.Fleet, member)
			continue
		}
		result.Fleet = append(result.Fleet, &schema.Cluster{Name: member.Name})
		if member.Source == nil && set.Judges(policy.TargetFleet) {
			if fleet[i], err = s.courier.fetch(digest); err != nil {
				return err
			}
		}
	}
	result.Repository.Report(set.LeftOut(whole, fleet)...)
	violations := set.Fleet(fleet)
	result.Violations, result.OfFleet = append(result.Violations, violations...), len(violations)
	return nil
}

// fleetOf leaves out only the clusters with a wrong field, on which a rule could not decide.
func fleetOf(whole *schema.Repository) []*schema.Cluster {
	fleet := slices.DeleteFunc(slices.Concat(whole.Clusters, whole.Drafts), (*schema.Cluster).IsDraft)
	slices.SortStableFunc(fleet, func(a, b *schema.Cluster) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(fleet, func(a, b *schema.Cluster) bool { return a.Name == b.Name })
}
