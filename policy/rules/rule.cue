package policy

// These rules have the form of a repository's own, which docs/policy.md describes.
// One whose severity is "error", and that is in no pack, says that a cluster cannot work.
// One that has violations must constrain nothing besides.
//
// Each evaluation has a cost of its own, so a rule that needs no facts about
// machines judges the cluster once, and names the group in its violations.
// Clusters share a verdict if they are equal in what the rule reads, so name single fields, and don't pass whole structs on.
