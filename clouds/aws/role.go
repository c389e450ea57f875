package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"keelson/clouds"
	"keelson/internal/awsconfig"
)

const kindRole = "Role"

// role has its name as its id.
type role struct {
	name, path string
	trust      statements
	boundary   string
	// managedPolicies are ARNs, sorted. Any other is detached, except the role's add-on policies.
	managedPolicies []string
	// bookmark is zero for the machines' roles, which are always looked for.
	bookmark clouds.Ref
}

func roleKind() kind[role] {
	return kind[role]{
		name: kindRole, phase: clouds.Security, apart: true,
		fields: func(r role) []clouds.Field {
			return []clouds.Field{
				{Path: "name", Value: r.name, Mode: clouds.AtCreation},
				{Path: "path", Value: r.path, Mode: clouds.AtCreation},
				{Path: "bookmark", Value: r.bookmark, Mode: clouds.AtCreation},
				{Path: "trust", Value: []string(r.trust)},
				{Path: "permissionsBoundary", Value: r.boundary},
				{Path: "managedPolicies", Value: r.managedPolicies, Deferred: true},
			}
		},
		list: listRoles, create: createRole, update: updateRole, delete: deleteRole, retag: retagRole,
	}
}

// roles observes a service account's role as a grant, since no machine needs it.
type roles struct{ kind[role] }

func (k roles) observe(ctx context.Context, s *survey) (map[string][]clouds.Resource, error) {
	byCluster, err := k.kind.observe(ctx, s)
	for _, all := range byCluster {
		for i := range all {
			all[i].Grant = isAccountRole(all[i].Name)
		}
	}
	return byCluster, err
}

func iamTags(list []types.Tag) tags {
	return readTags(list, func(tag types.Tag) (*string, *string) { return tag.Key, tag.Value })
}

func (t tags) forIAM() []types.Tag {
	return writeTags(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

func listRoles(ctx context.Context, s *survey) (all []found[role], err error) {
	details, err := ourRoles(ctx, s)
	if err != nil {
		return nil, err
	}
	policies, err := ourPolicies(ctx, s)
	for _, f := range details {
		spec := role{name: f.id}
		if isAccountRole(f.name) {
			spec.bookmark = existingBookmark(f.cluster, rightsBookmark)
		}
		trust, err := s.parseDocument(aws.ToString(f.spec.AssumeRolePolicyDocument))
		if err != nil {
			s.fail(f.cluster, err)
		}
		spec.trust = trust
		if boundary := f.spec.PermissionsBoundary; boundary != nil {
			spec.boundary = aws.ToString(boundary.PermissionsBoundaryArn)
		}
		for _, attached := range f.spec.AttachedManagedPolicies {
			arn := aws.ToString(attached.PolicyArn)
			if !slices.ContainsFunc(policies, func(p found[addonPolicy]) bool { return p.id == arn && p.spec.role.ID == f.id }) {
				spec.managedPolicies = append(spec.managedPolicies, arn)
			}
		}
		slices.Sort(spec.managedPolicies)
		all = append(all, withSpec(f, spec))
	}
	return all, err
}

func createRole(ctx context.Context, c call, want role) (clouds.Created, error) {
	in := &iam.CreateRoleInput{RoleName: &want.name, Path: &want.path, AssumeRolePolicyDocument: new(want.trust.Document()), Tags: c.tags.forIAM()}
	if want.boundary != "" {
		in.PermissionsBoundary = &want.boundary
	}
	_, err := c.iam.CreateRole(ctx, in)
	return clouds.Created{ID: want.name}, err
}

func updateRole(ctx context.Context, c call, have, want role) (err error) {
	if c.changes("trust") {
		_, err = c.iam.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: &c.ID, PolicyDocument: new(want.trust.Document())})
	}
	switch {
	case err != nil || !c.changes("permissionsBoundary"):
	case want.boundary == "":
		_, err = c.iam.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: &c.ID})
		err = unless(missing, err)
	default:
		_, err = c.iam.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: &c.ID, PermissionsBoundary: &want.boundary})
	}
	if err != nil {
		return err
	}
	// These follow the boundary, which is there to cap them.
	return swapPolicies(ctx, c, have.managedPolicies, want.managedPolicies)
}

// swapPolicies attaches before it detaches, as far as IAM's limit allows, so that a right which moves is never lost.
func swapPolicies(ctx context.Context, c call, have, want []string) error {
	unwanted := without(have, want)
	for lacking := without(want, have); len(lacking) > 0; {
		_, err := c.iam.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &c.ID, PolicyArn: &lacking[0]})
		if awsconfig.Code(err) == "LimitExceeded" && len(unwanted) > 0 {
			err, unwanted = detachPolicies(ctx, c, unwanted[:1]), unwanted[1:]
		} else {
			lacking = lacking[1:]
		}
		if err != nil {
			return err
		}
	}
	return detachPolicies(ctx, c, unwanted)
}

func detachPolicies(ctx context.Context, c call, arns []string) error {
	for _, arn := range arns {
		if _, err := c.iam.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: &c.ID, PolicyArn: &arn}); unless(missing, err) != nil {
			return err
		}
	}
	return nil
}

func retagRole(ctx context.Context, c call, set tags, remove []string) error {
	_, err := c.iam.TagRole(ctx, &iam.TagRoleInput{RoleName: &c.ID, Tags: set.forIAM()})
	if err == nil && len(remove) > 0 {
		_, err = c.iam.UntagRole(ctx, &iam.UntagRoleInput{RoleName: &c.ID, TagKeys: remove})
	}
	return err
}

func deleteRole(ctx context.Context, c call, have role) error {
	if err := detachPolicies(ctx, c, have.managedPolicies); err != nil {
		return err
	}
	_, err := c.iam.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: &c.ID})
	return err
}
