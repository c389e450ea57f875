package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"keelson/clouds"
)

const (
	kindRolePolicy = "RolePolicy"
	ownPolicy      = "keelson"
)

// rolePolicy is an inline policy, and is ours when its role is.
type rolePolicy struct {
	role       clouds.Ref
	name       string
	statements statements
}

func rolePolicyName(role, policy string) string { return role + ": " + policy }

func rolePolicyKind() kind[rolePolicy] {
	return kind[rolePolicy]{
		name: kindRolePolicy, phase: clouds.Security, apart: true, traits: clouds.Traits{Grant: true},
		fields: func(p rolePolicy) []clouds.Field {
			return []clouds.Field{
				{Path: "role", Value: p.role, Mode: clouds.ByReplacement, Occupies: true},
				{Path: "name", Value: p.name, Mode: clouds.ByReplacement},
				{Path: "statements", Value: []string(p.statements)},
			}
		},
		list: listRolePolicies, create: putRolePolicy, update: overwrite(putRolePolicy), delete: deleteRolePolicy,
	}
}

// rolePolicies observes Keelson's own policy as no grant. That one is deleted
// only with its role, and must stay while the deletion of the role's machines is held.
type rolePolicies struct{ kind[rolePolicy] }

func (k rolePolicies) observe(ctx context.Context, s *survey) (map[string][]clouds.Resource, error) {
	byCluster, err := k.kind.observe(ctx, s)
	for _, policies := range byCluster {
		for i, policy := range policies {
			policies[i].Grant = !strings.HasSuffix(policy.Name, rolePolicyName("", ownPolicy))
		}
	}
	return byCluster, err
}

func listRolePolicies(ctx context.Context, s *survey) (all []found[rolePolicy], err error) {
	roles, err := ourRoles(ctx, s)
	for _, role := range roles {
		for _, policy := range role.spec.RolePolicyList {
			name := aws.ToString(policy.PolicyName)
			parsed, err := s.parseDocument(aws.ToString(policy.PolicyDocument))
			if err != nil {
				s.fail(role.cluster, err)
			}
			all = append(all, found[rolePolicy]{
				cluster: role.cluster, name: rolePolicyName(role.name, name), id: rolePolicyName(role.id, name),
				spec: rolePolicy{role: existing(kindRole, &role.id), name: name, statements: parsed},
			})
		}
	}
	return all, err
}

func putRolePolicy(ctx context.Context, c call, want rolePolicy) (clouds.Created, error) {
	role := c.id(want.role)
	_, err := c.iam.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: role, PolicyName: &want.name, PolicyDocument: new(want.statements.Document())})
	return clouds.Created{ID: rolePolicyName(*role, want.name)}, err
}

func deleteRolePolicy(ctx context.Context, c call, have rolePolicy) error {
	_, err := c.iam.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: c.id(have.role), PolicyName: &have.name})
	return err
}
