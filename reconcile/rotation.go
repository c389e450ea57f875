package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keelson/internal/pki"
	"keelson/internal/state"
)

// RotateOptions steer a rotation. With none set, one is started unless it is under way.
type RotateOptions struct {
	// PauseBefore names a stage that is not entered until Resume.
	PauseBefore string
	// NoWait drops the old service-account key although its tokens may be in use.
	NoWait bool
	// Resume, Cancel and Status never start a rotation.
	Resume, Cancel, Status bool
}

// Rotate starts or steers the rotation of "ca", "service-account-key", "encryption-key" or "all", which
// applies then carry out. It touches only the state store, and says in sentences where things stand.
func (e *Engine) Rotate(ctx context.Context, cluster, what string, options RotateOptions) (said []string, err error) {
	subject := pki.Subject(what)
	if err := options.check(subject); err != nil {
		return nil, err
	}
	if !options.Status {
		if err := e.checkWritable(ctx, cluster); err != nil {
			return nil, err
		}
	}
	k, err := e.know(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if !k.keys.stored {
		return nil, fmt.Errorf("%s has no keys at %s: apply its security phase first", cluster, k.keys.object.URL())
	}
	// Steering takes no lock, since it is most needed while an apply holds that for a roll.
	starts := k.keys.keys.Rotation == nil && !options.Resume && !options.Cancel && !options.Status
	if starts {
		var lock *state.Lock
		if ctx, lock, err = e.lock(ctx, cluster); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, unlock(ctx, lock)) }()
	}
	k.keys.keys, err = editKeys(ctx, k.keys.object, func(keys pki.Keys) (_ pki.Keys, err error) {
		if starts && keys.Rotation == nil {
			if keys, err = keys.Begin(subject, e.options.Now()); err != nil {
				return keys, err
			}
		}
		return options.steer(keys, subject)
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", cluster, err)
	case options.Cancel:
		return []string{"the rotation of " + subjectName(subject) + " is called off; the next apply replaces the machines that have taken its first stage"}, nil
	case k.keys.keys.Rotation == nil:
		return []string{"no rotation is under way"}, nil
	}
	said = []string{k.keys.describe(cluster)}
	if starts {
		said = append(said, "it has just been started; the daemon or `keelson apply` takes it through the stages "+stageNames(subject.Stages()))
	}
	if starts && subject.Covers(pki.SecretsKey) && k.definition.Spec.EncryptionConfig {
		said = append(said, "the keys in your own encryptionconfig are not rotated; if it covers Secrets, they are rewritten with its first provider")
	}
	return said, nil
}

func (o RotateOptions) check(subject pki.Subject) error {
	stages, steers := subject.Stages(), o.PauseBefore != "" || o.NoWait || o.Resume
	switch {
	case len(stages) == 0:
		return fmt.Errorf("%q can't be rotated: use %s, %s, %s or %s", subject, pki.Authorities, pki.ServiceAccountKey, pki.SecretsKey, pki.Everything)
	case o.PauseBefore != "" && !slices.Contains(stages[1:], pki.Stage(o.PauseBefore)):
		return fmt.Errorf("a rotation of %s can't pause before %q: use one of %s", subjectName(subject), o.PauseBefore, stageNames(stages[1:]))
	case o.NoWait && !subject.Covers(pki.ServiceAccountKey):
		return fmt.Errorf("a rotation of %s waits for no tokens, so there is no wait to skip", subjectName(subject))
	case o.Cancel && (steers || o.Status) || o.Status && steers:
		return errors.New("calling a rotation off, or only showing it, goes with no other option")
	}
	return nil
}

func (o RotateOptions) steer(keys pki.Keys, subject pki.Subject) (pki.Keys, error) {
	if o.Status {
		return keys, nil
	}
	if keys.Rotation == nil {
		return keys, errors.New("no rotation is under way")
	}
	rotation := *keys.Rotation
	if rotation.Subject != subject {
		return keys, fmt.Errorf("a rotation of %s is at the stage %s, and only one runs at a time: let it end first, or steer it with `keelson rotate %s`",
			subjectName(rotation.Subject), rotation.Stage, rotation.Subject)
	}
	if o.Cancel {
		return keys.Cancel()
	}
	if o.Resume {
		rotation.PauseBefore = ""
	}
	if stage := pki.Stage(o.PauseBefore); stage != "" {
		if !slices.Contains(rotation.Ahead(), stage) {
			return keys, fmt.Errorf("it is too late to pause before %s, since the rotation is at the stage %s; `keelson abort` stops its roll", stage, rotation.Stage)
		}
		rotation.PauseBefore = stage
	}
	rotation.NoWait = rotation.NoWait || o.NoWait
	keys.Rotation = &rotation
	return keys, nil
}

// describe is empty unless a rotation is under way, or this apply has ended one.
func (k *clusterKeys) describe(cluster string) string {
	rotation := k.keys.Rotation
	if rotation == nil {
		return ""
	}
	text := "the rotation of " + subjectName(rotation.Subject)
	if k.reached != nil {
		if rotation = k.reached.Rotation; rotation == nil && k.reached.Generation == k.keys.Generation {
			return text + " has ended"
		} else if rotation == nil {
			return text + " was called off"
		}
	}
	stages := rotation.Subject.Stages()
	text += fmt.Sprintf(" is at the stage %s (%d of %d), in which %s", rotation.Stage, len(stages)-len(rotation.Ahead()), len(stages), stageWork(*rotation))
	if k.waits != "" {
		text += "; it waits for " + k.waits
	}
	if rotation.PauseBefore != "" {
		text += fmt.Sprintf("; it pauses before %s until `keelson rotate %s %s --resume`", rotation.PauseBefore, rotation.Subject, cluster)
	}
	return text
}

func stageWork(rotation pki.Rotation) string {
	if members, workers := rotation.Replaces(); members && workers {
		return "members and workers are replaced, to accept the new keys beside the old"
	}
	return map[pki.Stage]string{
		pki.Trust:   "members are replaced, to accept the new key beside the old",
		pki.Switch:  "members are replaced, to use the new keys",
		pki.Reissue: "workers are replaced, to get certificates from the new authority",
		pki.Rewrite: "every Secret is stored again",
		pki.Refresh: "tokens of the old key go out of use",
		pki.Drop:    "members are replaced, to refuse what the old keys signed",
	}[rotation.Stage]
}

func subjectName(subject pki.Subject) string {
	return map[pki.Subject]string{
		pki.Authorities: "the certificate authorities", pki.ServiceAccountKey: "the service-account key",
		pki.SecretsKey: "the encryption key", pki.Everything: "all keys",
	}[subject]
}

func stageNames(stages []pki.Stage) string {
	names := make([]string, len(stages))
	for i, stage := range stages {
		names[i] = string(stage)
	}
	return strings.Join(names, ", ")
}
