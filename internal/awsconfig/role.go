package awsconfig

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const (
	// sessionName is how CloudTrail shows Keelson's calls.
	sessionName = "keelson"
	// sessionLength is the most that STS gives when one role assumes another.
	sessionLength = time.Hour
	renewBefore   = 5 * time.Minute
)

// RoleError says that a role could not be assumed.
type RoleError struct {
	ARN string
	Err error
}

func (e *RoleError) Error() string {
	text := "assuming the role " + e.ARN + ": " + Brief(e.Err).Error()
	if Code(e.Err) == "AccessDenied" {
		text += "; check that the role exists, that it trusts Keelson's own credentials, and its external id"
	}
	return text
}

func (e *RoleError) Unwrap() error { return e.Err }

// RetryableError stops the SDK from retrying a call on top of STS's own retries.
func (e *RoleError) RetryableError() bool { return false }

// AssumeRole returns a role's credentials, which are kept until shortly before they expire.
func AssumeRole(own aws.Config, arn, externalID string) aws.CredentialsProvider {
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(own), arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = sessionName, sessionLength
		if externalID != "" {
			o.ExternalID = &externalID
		}
	})
	return makeRenewable(aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		credentials, err := role.Retrieve(ctx)
		if err != nil {
			return credentials, &RoleError{ARN: arn, Err: err}
		}
		return credentials, nil
	}), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore }))
}
