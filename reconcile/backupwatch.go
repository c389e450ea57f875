package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keelson/clouds"
	"keelson/internal/backup"
	"keelson/schema"
)

// backupGrace is how late a scheduled snapshot may be, besides one interval, before it is overdue.
const backupGrace = 15 * time.Minute

// Backups says how a cluster's snapshots of etcd are going.
type Backups struct {
	// Newest is when the last one was taken. It is zero if there is none, or that is unknown.
	Newest time.Time `json:"newest,omitzero"`
	// Problems are worded so that they don't change while they last.
	Problems []string `json:"problems,omitempty"`
}

// watchBackups only reads.
func (e *Engine) watchBackups(ctx context.Context, plan *Plan, reader clouds.Location) {
	if plan.record.HasAddons {
		plan.Backups = e.readBackups(ctx, linkTo(reader, plan.Cluster), plan.definition)
		plan.Notes = append(plan.Notes, plan.Backups.Problems...)
	}
}

// backupProblems is the same for a cluster's health.
func (e *Engine) backupProblems(ctx context.Context, k known) []string {
	link, err := e.link(ctx, k)
	if err != nil {
		return []string{err.Error()}
	}
	return e.readBackups(ctx, link, k.definition).Problems
}

func (e *Engine) readBackups(ctx context.Context, link etcdLink, definition *schema.Cluster) (b Backups) {
	problem := func(format string, args ...any) { b.Problems = append(b.Problems, fmt.Sprintf(format, args...)) }
	order, orderErr := backup.OrderFile.Read(ctx, link.bucket)
	if order.ID != "" && order.Finished.IsZero() {
		problem("a restore of etcd has not finished: if it is not running, run `keelson etcd restore %s --snapshot %s` again", link.cluster, order.Snapshot)
	}
	status, statusErr := backup.StatusFile.Read(ctx, link.bucket)
	if status.Error != "" {
		problem("the last backup of etcd failed: %s", status.Error)
	}
	snapshots, err := link.snapshots(ctx)
	newest := "there is no snapshot"
	if len(snapshots) > 0 {
		last := snapshots[len(snapshots)-1]
		b.Newest, newest = last.Taken, "the newest snapshot is "+last.Name
	}
	interval := definition.Spec.Reconcile.Schedule.Every()
	if limit := e.options.Now().Add(-interval - backupGrace); err == nil && interval > 0 && b.Newest.Before(limit) {
		var formed bool
		var since time.Time
		if formed, since, err = link.formed(ctx); formed && since.Before(limit) {
			problem("the backup of etcd is overdue: %s; see `journalctl -u keelson` on the members", newest)
		}
	}
	if err := errors.Join(orderErr, statusErr, err); err != nil {
		problem("whether etcd is backed up is unknown: %v", err)
	}
	return b
}
