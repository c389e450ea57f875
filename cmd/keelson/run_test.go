package main

import (
	"bytes"
	"context"
	"strings"
	"testing"
)

func TestRunRefusesBadSettingsAndShowsNoSecret(t *testing.T) {
	const secret = "s3cret"
	t.Setenv("KEELSON_REPO", "https://localhost/config")
	t.Setenv("KEELSON_STATE", "file://"+t.TempDir())
	t.Setenv("KEELSON_LISTEN", "127.0.0.1:0")
	t.Setenv("KEELSON_GIT_TOKEN", secret)
	t.Setenv("KEELSON_SLACK_WEBHOOK_URL", "https://localhost/"+secret)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	// A daemon that starts by mistake stops before it contacts anything.
	stopped, stop := context.WithCancel(t.Context())
	stop()

	for arguments, want := range map[string]string{
		"--help":                    "--slack-webhook-url",
		"--repo=":                   "no repository",
		"--state=":                  "no state store",
		"--interval=0":              "--interval",
		"--concurrency=0":           "--concurrency",
		"--branch=a --tag=b":        "not both",
		"--phase=storage":           "not a phase",
		"--drift-schedule=TZ=UTC":   "--drift-schedule",
		"--drift-time-zone=Nowhere": "Nowhere",
		"--log-level=loud":          "not a level",
		"--log-format=xml":          "not a format",
		"--name=Prod":               "not a name",
		"--digest-schedule=daily":   "--digest-schedule",
		"--forge=github --tag=v1":   "can't go with --tag",
		"--lease-duration=1m":       "need --lease-namespace",
		"--lease-namespace=ops":     "every replica reaches",
		"--lease-namespace=ops --state=s3://ops/state":                           "or --lease-kubeconfig",
		"--lease-namespace=ops --state=s3://ops/state --lease-kubeconfig=absent": "reading --lease-kubeconfig",
		"--listen=8080":                 "--listen",
		"--slack-webhook-url=" + secret: "webhook URL is malformed",
	} {
		var output bytes.Buffer
		root := newRootCommand()
		root.SetArgs(strings.Fields("run " + arguments))
		root.SetOut(&output)
		root.SetErr(&output)
		if err := root.ExecuteContext(stopped); err != nil {
			output.WriteString(err.Error())
		}
		if got := output.String(); !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("%s: got %q, want %q and no secret", arguments, got, want)
		}
	}
}
