package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"keelson/clouds"
	"keelson/internal/backup"
	"keelson/schema"
)

const (
	latestSnapshot = "latest"
	// rebirthPeriod is how long after a deletion a cluster of the same name may be waiting for its data.
	rebirthPeriod = 7 * 24 * time.Hour
	// leastBump is what etcd's makers suggest.
	leastBump = 1_000_000_000
)

// begin checks all that it can, and only then stores the order, or takes up the one that is there.
func (r *restoration) begin(ctx context.Context) (err error) {
	if r.order, err = backup.OrderFile.Read(ctx, r.bucket); err != nil {
		return err
	}
	plan, name := RestorePlan{Resumed: r.order.ID != "" && r.order.Finished.IsZero() && !r.options.StartOver}, r.options.Snapshot
	if plan.Resumed && name != latestSnapshot && name != r.order.Snapshot {
		return fmt.Errorf("the restore of %s has not finished: name that snapshot to go on with it, or pass --start-over", r.order.Snapshot)
	} else if plan.Resumed {
		name = r.order.Snapshot
	}
	snapshots, err := r.snapshots(ctx)
	if err != nil {
		return err
	}
	if plan.Snapshot, err = chooseSnapshot(snapshots, name, r.order.Began, r.Engine.options.Now()); err != nil {
		return fmt.Errorf("%s: %w", r.location.BackupsURL(r.cluster), err)
	}
	header, err := r.verify(ctx, plan.Snapshot.Name)
	if err == nil {
		plan.Warning, err = checkSnapshotVersion(header.KubernetesVersion, r.launchVersion())
	}
	if err != nil {
		return fmt.Errorf("the snapshot %s can't be restored, and nothing was changed: %w", plan.Snapshot.Name, err)
	}
	_, machines, err := r.survey(ctx)
	if err != nil {
		return err
	}
	plan.KubernetesVersion = header.KubernetesVersion
	plan.Machines = slices.DeleteFunc(machines, func(id string) bool { return plan.Resumed && !slices.Contains(r.order.Former, id) })
	if r.options.Confirm != nil && !r.options.Confirm(plan) {
		return ErrDeclined
	}
	if plan.Resumed {
		return nil
	}
	r.farewell(ctx)
	// The answer and the snapshot may have taken long.
	seed, machines, err := r.survey(ctx)
	if err != nil {
		return err
	}
	now := r.Engine.options.Now().UTC()
	r.order = backup.Order{
		ID: now.Format("20060102T150405Z-") + strings.ToLower(rand.Text()[:4]), Snapshot: plan.Snapshot.Name, Began: now, Seed: seed, Former: machines,
		// With the clock as its revision, it is ahead of all that a client has seen, even after other restores.
		Bump: max(now.UnixMicro()-header.Revision, leastBump),
	}
	return r.save(ctx)
}

// chooseSnapshot takes snapshots with the oldest first, and the time of the cluster's last restore.
func chooseSnapshot(snapshots []Snapshot, name string, restored, now time.Time) (Snapshot, error) {
	if name != latestSnapshot {
		if i := slices.IndexFunc(snapshots, func(s Snapshot) bool { return s.Name == strings.TrimSuffix(name, backup.Suffix) }); i >= 0 {
			return snapshots[i], nil
		}
		return Snapshot{}, fmt.Errorf("there is no snapshot %q: `keelson etcd list` names them", name)
	}
	snapshots = slices.DeleteFunc(slices.Clone(snapshots), func(s Snapshot) bool { return s.Reason == backup.BeforeRestore })
	if len(snapshots) == 0 {
		return Snapshot{}, fmt.Errorf("there is no snapshot to take as the %s", name)
	}
	newest := snapshots[len(snapshots)-1]
	for _, s := range slices.Backward(snapshots) {
		if s.Reason == backup.Deletion && newest.Reason != backup.Deletion && s.Taken.After(restored) && now.Sub(s.Taken) < rebirthPeriod {
			return Snapshot{}, fmt.Errorf("the cluster was deleted and made again, so name the snapshot: %s is the last of the old cluster, and %s the latest of the new", s.Name, newest.Name)
		}
	}
	return newest, nil
}

// verify reads the whole snapshot, and checks that this cluster could use it.
func (r *restoration) verify(ctx context.Context, name string) (header backup.Header, err error) {
	if err := r.key.read(ctx, r.store, r.cluster); err != nil {
		return header, err
	}
	if !r.key.stored {
		return header, fmt.Errorf("its key is not at %s: check --state, or restore that file", r.key.object.URL())
	}
	r.say("checking %s", name)
	sealed, err := r.location.OpenBackup(ctx, r.cluster, name+backup.Suffix)
	if err != nil {
		return header, err
	}
	defer func() { _ = sealed.Close() }()
	if header, err = backup.Open(io.Discard, sealed, r.key.identity); err != nil {
		return header, err
	}
	if header.SecretsKey != "" && !slices.Contains(r.secretsKeys(), header.SecretsKey) {
		return header, fmt.Errorf("its Secrets are encrypted with a key that %s does not have: put back the file that the cluster had then, and apply", r.known.keys.object.URL())
	}
	return header, nil
}

// launchVersion is the version of Kubernetes that new members get. The definition may name one whose upgrade is held.
func (r *restoration) launchVersion() string {
	versions := r.known.record.Versions
	return cmp.Or(versions.Upgrade.To.Kubernetes, versions.Running.Kubernetes, r.known.definition.Spec.KubernetesVersion)
}

// checkSnapshotVersion only warns of a snapshot that is too old, since it may be all that is left.
func checkSnapshotVersion(taken, launched string) (warning string, err error) {
	then, thenErr := semver.NewVersion(taken)
	now, nowErr := semver.NewVersion(launched)
	switch {
	case thenErr != nil || nowErr != nil:
		warning = fmt.Sprintf("Whether Kubernetes %q can read what %q stored is unknown.", launched, taken)
	case then.Minor() > now.Minor():
		err = fmt.Errorf("it is from Kubernetes %s, which %s can't read: upgrade the cluster first", taken, launched)
	case then.Minor()+1 < now.Minor():
		warning = fmt.Sprintf("The members run %s, and neither Kubernetes nor etcd supports skipping a minor version. Prefer a newer snapshot.", launched)
	}
	return warning, err
}

func (r *restoration) secretsKeys() (digests []string) {
	for _, key := range r.known.keys.keys.EncryptionKeys() {
		digests = append(digests, backup.KeyDigest(key.Secret))
	}
	return digests
}

// survey picks the member that restores, preferring one whose zone has a machine, and lists the control plane's machines.
func (r *restoration) survey(ctx context.Context) (seed string, machines []string, err error) {
	observation, err := observeCluster(ctx, r.location, r.cluster)
	if err != nil {
		return "", nil, err
	}
	members := r.memberGroups()
	for _, member := range members {
		hasVolume := slices.ContainsFunc(observation.Resources, func(r clouds.Resource) bool { return r.Stateful && r.Name == member })
		if !hasVolume || !slices.ContainsFunc(observation.Groups, func(g clouds.Group) bool { return g.Name == member }) {
			return "", nil, fmt.Errorf("%s has no etcd volume or no group, and nothing was changed: "+
				"first make what is missing with `keelson apply --phase network,security,compute --allow-destroy`", member)
		}
	}
	seed, machines = members[0], []string{}
	for _, group := range slices.Backward(observation.Groups) {
		if group.Role != schema.RoleControlPlane {
			continue
		}
		if machines = append(group.IDs(), machines...); len(group.Machines) > 0 && slices.Contains(members, group.Name) {
			seed = group.Name
		}
	}
	return seed, machines, nil
}

// farewell makes the restore easy to undo. The old data stays on the volumes in any case.
func (r *restoration) farewell(ctx context.Context) {
	r.say("asking for a snapshot of what etcd holds now")
	if name, err := r.snapshot(ctx, r.etcdLink, backup.BeforeRestore, min(farewellLimit, r.Engine.options.WaitTimeout), nil); err != nil {
		r.say("going on without one: %v", err)
	} else {
		r.say("to undo this restore, restore %s", name)
	}
}
