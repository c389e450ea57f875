package aws

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/clouds"
	"keelson/internal/sandbox/awsemu"
)

func TestWhatNothingUsesIsTrimmed(t *testing.T) {
	inMoto(t, map[string]func(*fleet){"template versions": versionsAreTrimmed, "agents": agentsAreTrimmed})
}

func versionsAreTrimmed(f *fleet) {
	f.start(0, 0, 1)
	for version := 2; version <= 10; version++ {
		f.did(redefine(f.Context(), f, launchTemplateKind(), func(t *found[launchTemplate]) {
			t.spec.profile, t.spec.root = existing(kindInstanceProfile, new("")), launchVolume{device: "/dev/sda1", disk: disk{volumeType: "gp3", size: int32(20 + version)}}
			t.spec.volumeTags = tags{nameTag: fleetGroup}
		}))
		if version == 3 {
			f.autoscale(1)
		}
	}
	var left []int64
	for _, version := range must(f.byHand.ec2.DescribeLaunchTemplateVersions(f.Context(), &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: f.template}))(f).LaunchTemplateVersions {
		left = append(left, *version.VersionNumber)
	}
	f.want("the default, the one in use and the recent ones", left, "[1 3 6 7 8 9 10]")
}

func agentsAreTrimmed(f *fleet) {
	ctx, bucket := f.Context(), new(f.ours.bucketName())
	put := func(key string) {
		f.did(f.byHand.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: &key, Body: strings.NewReader("")}))
	}
	name := func(letter string) string { return shortDigest(strings.Repeat(letter, 64)) }
	f.did(f.byHand.s3.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket}))
	for _, letter := range strings.Split("abcdefghi", "") {
		put(agentPrefix + strings.Repeat(letter, 64))
	}
	// Moto's times are whole seconds, so a to e are made older here.
	f.Inject(awsemu.Rewrite(awsemu.On(awsemu.S3, "ListObjectsV2"), func(_ awsemu.Call, body []byte) []byte {
		entries := strings.Split(string(body), "<Contents>")
		for i, entry := range entries {
			if slices.ContainsFunc(strings.Split("abcde", ""), func(letter string) bool { return strings.Contains(entry, agentPrefix+name(letter)) }) {
				entries[i] = strings.Replace(entry, "<LastModified>2", "<LastModified>1", 1)
			}
		}
		return []byte(strings.Join(entries, "<Contents>"))
	}))
	f.addTemplate("elsewhere", tags{agentTag: name("a")})
	f.runInstance(tags{ownerTag: "keelson", clusterTag: "other", agentTag: name("b")})
	put(clusterPrefix("third") + agentNotes + name("c"))
	left := func() (letters string) {
		for _, object := range must(f.byHand.listObjects(ctx, agentPrefix))(f) {
			if digest := strings.TrimPrefix(*object.Key, agentPrefix); strings.HasPrefix(digest, name(digest[:1])) {
				letters += digest[:1]
			}
		}
		return letters
	}
	path := filepath.Join(f.TempDir(), "agent")
	f.check(os.WriteFile(path, nil, 0o600))
	upload := func() error {
		_, err := uploadAgent(ctx, call{location: f.ours}, agent{existing(kindBucket, bucket), clouds.Agent{SHA256: fmt.Sprintf("%x", sha256.Sum256(nil)), File: func() string { return path }}})
		return err
	}

	remove := f.Inject(awsemu.Fail(awsemu.On(awsemu.EC2, "DescribeInstances"), awsemu.Error{Code: "UnauthorizedOperation"}))
	f.want("the failure of an upload that can't tell what is in use", upload() != nil, true)
	f.want("the agents after that", left(), "abcdefghi")
	remove()

	f.check(upload())
	f.want("the agents in use and the recent ones", left(), "abcfghi")
	f.check(upload())
	f.want("the agents once a fifth is young", left(), "abcfghi")
}

func TestOnlyConfigurationsThatNoMachineCanNeedAreTrimmed(t *testing.T) {
	path := func(group, digest string) string { return nodeName + configFolder + group + "-" + digest + ".json" }
	machine := func(digest string) []clouds.Machine {
		return []clouds.Machine{{Recipe: clouds.Recipe(configFact + "=" + digest)}}
	}
	old := []string{path("workers", "running"), path("workers", "warm"), path("workers", "template"), path("workers", "unused"), path("removed", "unused")}
	for _, c := range []struct {
		name      string
		layers    layers
		desired   int
		published bool
		want      []string
	}{
		{name: "with a new one", desired: 1, want: old[3:]},
		{name: "with no new one", desired: 1, published: true},
		{name: "while a machine may be launching", desired: 2, want: old[4:]},
		{name: "under Karpenter", desired: 1, layers: layers{cluster: withKarpenter, workers: underKarpenter}},
	} {
		d := designGroups(t, c.layers.load(t))
		if c.published {
			d.Observed = append(d.Observed, d.resources...)
		}
		d.Blueprint.Groups = []clouds.Group{{Name: "workers", Desired: c.desired, Machines: machine("running"), Warm: machine("warm")}}
		d.Observed = append(d.Observed, launchTemplateKind().resource(d.location,
			found[launchTemplate]{name: "workers", spec: launchTemplate{launchData: launchData{instanceTags: tags{configTag: "template"}}}}))
		for _, name := range old {
			d.Observed = append(d.Observed, nodeConfigKind().resource(d.location, found[nodeFile]{name: name}))
		}
		d.keepConfigs()
		var trimmed []string
		for _, resource := range d.leaving(kindNodeConfig) {
			trimmed = append(trimmed, resource.Name)
		}
		if !slices.Equal(trimmed, c.want) {
			t.Errorf("%s, these are trimmed: %v", c.name, trimmed)
		}
	}
}

func TestKarpentersAgentsAreNotedForAsLongAsItIsOn(t *testing.T) {
	for l, want := range map[layers]string{
		{}: "",
		{cluster: withKarpenter, workers: underKarpenter}: strings.Repeat("a", 16) + " older ",
	} {
		d := designGroups(t, l.load(t))
		d.Observed = append(d.Observed, nodeFileKind().resource(d.location, found[nodeFile]{name: agentNotes + "older"}))
		d.keepAgentNotes()
		var got string
		for _, resource := range d.resources {
			if name, isNote := strings.CutPrefix(resource.Name, agentNotes); isNote {
				got += name + " "
			}
		}
		if got != want {
			t.Errorf("%+v notes %q", l, got)
		}
	}
}
