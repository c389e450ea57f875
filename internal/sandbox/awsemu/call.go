package awsemu

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// The services, by the names that sign their requests.
const (
	EC2         = "ec2"
	AutoScaling = "autoscaling"
	ELB         = "elasticloadbalancing"
	Events      = "events"
	IAM         = "iam"
	Route53     = "route53"
	S3          = "s3"
	SQS         = "sqs"
	SSM         = "ssm"
	STS         = "sts"
)

// Call is one request to AWS.
type Call struct {
	Service, Region, Action string
	Method                  string
	Path                    string     // for S3, /BUCKET/KEY; for Route 53, it holds the zone's id
	Params                  url.Values // the form, or the query string of S3 or Route 53
	Header                  http.Header
	Body                    []byte // what was uploaded to S3, or sent as XML or JSON
	Write                   bool
	Status                  int // of the reply; 0 until there is one
}

func (c Call) String() string {
	if c.Service == S3 {
		return fmt.Sprintf("s3:%s %s (%d)", c.Action, c.Path, c.Status)
	}
	return fmt.Sprintf("%s:%s (%d)", c.Service, c.Action, c.Status)
}

var (
	credentialScope = regexp.MustCompile(`Credential=[^/]*/[^/]*/([^/]*)/([^/]*)/`)
	readAction      = regexp.MustCompile(`^(Describe|Get|List|Head|AssumeRole|Simulate|Decrypt)`)
)

func parseCall(r *http.Request) (Call, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Call{}, fmt.Errorf("reading the request: %w", err)
	}
	call := Call{Service: S3, Method: r.Method, Path: r.URL.Path, Params: r.URL.Query(), Header: r.Header, Body: body}
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		call.Region, call.Service = scope[1], scope[2]
	}
	switch target := r.Header.Get("X-Amz-Target"); {
	case call.Service == S3:
		call.Action = s3Action(call)
	case call.Service == Route53:
		call.Action = route53Action(call)
	case call.isForm():
		if call.Params, err = url.ParseQuery(string(body)); err != nil {
			return Call{}, fmt.Errorf("reading the form: %w", err)
		}
		call.Action, call.Body = call.Params.Get("Action"), nil
	case target != "":
		call.Action = target[strings.LastIndex(target, ".")+1:]
	default:
		call.Action = verb(call.Method)
	}
	call.Write = !readAction.MatchString(call.Action)
	return call, nil
}

func (c Call) isForm() bool {
	return c.Service != S3 && c.Service != Route53 && strings.HasPrefix(c.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
}

func (c Call) isJSON() bool { return c.Header.Get("X-Amz-Target") != "" }

func verb(method string) string { return method[:1] + strings.ToLower(method[1:]) }

// s3Action works out the operation, which S3 spells as a method, a path and a query.
func s3Action(c Call) string {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(c.Path, "/"), "/")
	noun := "Bucket"
	if key != "" {
		noun = "Object"
	}
	for _, part := range []string{"tagging", "policy", "encryption", "versioning", "location", "acl", "ownershipControls", "lifecycle"} {
		if c.Params.Has(part) {
			return verb(c.Method) + noun + strings.ToUpper(part[:1]) + part[1:]
		}
	}
	for part, action := range map[string]string{
		"publicAccessBlock": verb(c.Method) + "PublicAccessBlock",
		"list-type":         "ListObjectsV2",
		"versions":          "ListObjectVersions",
		"delete":            "DeleteObjects",
	} {
		if c.Params.Has(part) {
			return action
		}
	}
	switch {
	case bucket == "":
		return "ListBuckets"
	case key == "" && c.Method == http.MethodPut:
		return "CreateBucket"
	case key == "" && c.Method == http.MethodGet:
		return "ListObjects"
	}
	return verb(c.Method) + noun
}
