package policy

import (
	"cuelang.org/go/cue"

	"keelson/internal/cuereads"
	"keelson/internal/memo"
	"keelson/policy/internal/constraint"
)

// A fleet's clusters are alike in most of what any one rule reads. So a rule is first
// given only that part, and if it passes, it passes for all that have the same.
// Whatever does not pass is judged on the whole subject, and is reported from there.

const (
	fieldMatch = "match"
	// mostVerdicts bounds what a Set remembers, to a few megabytes.
	mostVerdicts = 50_000
)

// readsOf is nil if the rule or pack may read anything.
func readsOf(syntax *cuereads.Package, section, name string) map[string]*cuereads.Reads {
	return syntax.Member(section, name, append(inputNames(), fieldMatch)...)
}

// narrowed gives the part of an input that is read, and what stands for it in a key.
func narrowed(in input, reads *cuereads.Reads) (part input, key any) {
	if reads.IsWhole() {
		return in, in.digest()
	}
	part = newInput(reads.Of(in.data))
	return part, part.data
}

// verdict gives the violations, unless the rule is known to pass.
func (s *Set) verdict(h hearing) ([]Violation, error) {
	// What a draft lacks hides violations that another cluster would have.
	if h.cluster != nil && h.cluster.IsDraft() {
		return h.inFull()
	}
	trial, isWhole, parts := h, true, []any{h.ID, h.BuiltIn}
	trial.subject.inputs = map[string]input{}
	for _, name := range h.rule.inputs {
		part, key := narrowed(h.subject.inputs[name], h.reads[name])
		trial.subject.inputs[name], parts, isWhole = part, append(parts, key), isWhole && h.reads[name].IsWhole()
	}
	key := memo.KeyOf(parts...)
	passes, known := s.verdicts.Get(key)
	switch {
	case known:
	case isWhole:
		violations, err := h.inFull()
		s.verdicts.Put(key, len(violations) == 0 && err == nil, 1)
		return violations, err
	default:
		passes = trial.passes()
		s.verdicts.Put(key, passes, 1)
	}
	if passes {
		return nil, nil
	}
	return h.inFull()
}

// passes fills in all of the inputs at once, since CUE evaluates the rule each time.
func (h hearing) passes() bool {
	data := map[string]any{}
	for name, in := range h.subject.inputs {
		data[name] = in.data
	}
	inputs, err := constraint.EachClosed(data)
	if err != nil {
		return false
	}
	h.unified = h.value.Unify(inputs)
	violations, err := h.decide()
	return len(violations) == 0 && err == nil
}

// matcher is the match of a rule or a pack, which need not exist.
type matcher struct {
	value cue.Value
	reads *cuereads.Reads
	// of tells it from the set's other matchers.
	of string
}

// fits reports whether any of the inputs meets a match.
func (s *Set) fits(match matcher, inputs ...input) (bool, error) {
	if !match.value.Exists() {
		return true, nil
	}
	for _, in := range inputs {
		part, digest := narrowed(in, match.reads)
		key := memo.KeyOf(match.of, digest)
		fits, known := s.verdicts.Get(key)
		if !known {
			var err error
			if fits, err = meets(match.value, part); err != nil {
				return meets(match.value, in)
			}
			s.verdicts.Put(key, fits, 1)
		}
		if fits {
			return true, nil
		}
	}
	return false, nil
}

func meets(match cue.Value, in input) (bool, error) {
	value, err := in.value()
	if err != nil {
		return false, err
	}
	shortfalls, err := constraint.Check(match.Unify(value), in.data)
	return err == nil && len(shortfalls) == 0, err
}
