package aws

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"keelson/schema"
)

//go:embed imageowners.cue
var imageOwnersSource string

var (
	imageID = regexp.MustCompile(`^ami-[0-9a-f]+$`)
	// literalOwner matches the owners that need no table.
	literalOwner = regexp.MustCompile(`^([0-9]{12}|self)$`)
)

// resolveImage returns the zero Image if a group's text leads to none.
func (in *inspector) resolveImage(ctx context.Context, group schema.InstanceGroup, architecture string) (schema.Image, error) {
	text := group.Spec.Image
	refuse := func(message, fix string) (schema.Image, error) {
		in.refuse(group.Source, "spec.image", "image-missing", group.Name+": "+message, fix)
		return schema.Image{}, nil
	}
	if name, isParameter := strings.CutPrefix(text, "ssm:"); isParameter {
		out, err := in.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
		if meaningOf(err) == missing {
			return refuse(in.region+" has no SSM parameter "+name, "check its name; a parameter belongs to one region")
		}
		if err != nil {
			return schema.Image{}, err
		}
		// Any other value is not repeated, since it may be a secret.
		if text = aws.ToString(out.Parameter.Value); !imageID.MatchString(text) {
			return refuse("the SSM parameter "+name+" does not hold an image's id", "name a parameter of type String whose whole value is an id")
		}
	}
	query := &ec2.DescribeImagesInput{ImageIds: []string{text}}
	if owner, name, byName := strings.Cut(text, "/"); byName {
		if owner == "ubuntu" && strings.HasPrefix(name, "images") {
			name = text // Canonical's own names begin so.
		}
		account := in.imageAccount(owner)
		if account == "" {
			return refuse("the account behind "+owner+" is not known in the partition "+in.partition,
				"write the owner's 12-digit account in its place, or name the image by its id or an SSM parameter")
		}
		// An owner is always named, since anyone can publish an image of any name.
		query = &ec2.DescribeImagesInput{Owners: []string{account}, Filters: []types.Filter{filter("name", name)}}
	}
	images, err := in.availableImages(ctx, query)
	if len(images) == 0 {
		return schema.Image{}, unless(missing, err)
	}
	// The newest of the wanted architecture wins. One of another is still returned, for the rules to explain.
	rank := func(image types.Image) string {
		return fmt.Sprint(string(image.Architecture) == architecture, aws.ToString(image.CreationDate), aws.ToString(image.ImageId))
	}
	return imageFacts(slices.MaxFunc(images, func(a, b types.Image) int { return cmp.Compare(rank(a), rank(b)) })), nil
}

func (l *location) availableImages(ctx context.Context, query *ec2.DescribeImagesInput) ([]types.Image, error) {
	query.IncludeDeprecated = new(true)
	images, err := pages(ctx, ec2.NewDescribeImagesPaginator(l.ec2, query), func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	return slices.DeleteFunc(images, func(image types.Image) bool { return image.State != types.ImageStateAvailable }), err
}

// imageAccount is empty for an alias that the table lacks.
func (l *location) imageAccount(owner string) string {
	if literalOwner.MatchString(owner) {
		return owner
	}
	path := cue.MakePath(cue.Str("imageOwners"), cue.Str(l.partition), cue.Str(owner))
	account, _ := cuecontext.New().CompileString(imageOwnersSource).LookupPath(path).String()
	return account
}

func imageFacts(image types.Image) schema.Image {
	facts := schema.Image{
		ID: aws.ToString(image.ImageId), Name: aws.ToString(image.Name), Architecture: string(image.Architecture),
		BootMode: string(image.BootMode), ENA: aws.ToBool(image.EnaSupport), RootDevice: aws.ToString(image.RootDeviceName),
	}
	// An image that states no boot mode has its architecture's default.
	if facts.BootMode == "" {
		facts.BootMode = string(types.BootModeValuesLegacyBios)
		if image.Architecture == types.ArchitectureValuesArm64 {
			facts.BootMode = string(types.BootModeValuesUefi)
		}
	}
	for _, mapping := range image.BlockDeviceMappings {
		if aws.ToString(mapping.DeviceName) == facts.RootDevice && mapping.Ebs != nil {
			facts.RootSize = aws.ToInt32(mapping.Ebs.VolumeSize)
		}
	}
	return facts
}
