# Alert rules for `keelson run`. They expect a scrape job named "keelson".
# Check your changes with: promtool test rules alerts_test.yaml
groups:
  - name: keelson-daemon
    rules:
      - alert: KeelsonDown
        expr: up{job="keelson"} == 0 or absent(up{job="keelson"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Keelson can't be scraped. Clusters keep running, but nothing is applied or reported.

      # The heartbeat comes at least once an --interval.
      - alert: KeelsonHeartbeatStopped
        expr: time() - keelson_heartbeat_timestamp_seconds > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon answers, but its scheduler has stopped. Save its log and restart it.

      - alert: KeelsonGitUnread
        expr: time() - keelson_git_last_success_timestamp_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Git can't be read, so new commits are not seen. The daemon's first page has the cause.

      - alert: KeelsonCommitUnusable
        expr: keelson_commit_evaluated == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The newest commit can't be used, so no cluster is reconciled. Fix or revert it.

      - alert: KeelsonSlackBacklog
        expr: keelson_slack_queued_reports > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reports are waiting for Slack. Until they arrive, watch the daemon's pages.

      - alert: KeelsonSlackReportsLost
        expr: increase(keelson_slack_lost_reports_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Some reports never reached Slack. See `keelson history` for what happened.

  - name: keelson-clusters
    rules:
      # Without the state, a cluster that goes from one of these to another keeps its alert.
      - alert: KeelsonClusterFailed
        expr: max without (state) (keelson_cluster_state{state=~"failed|locked"}) == 1
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "Applies keep failing. For the cause: keelson status {{ $labels.cluster }}"

      - alert: KeelsonClusterNotApplied
        expr: max without (state) (keelson_cluster_state{state=~"invalid|refused"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The definition has errors, so drift is not repaired either: keelson status {{ $labels.cluster }}"

      - alert: KeelsonHeldTooLong
        expr: keelson_cluster_state{state="held"} == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Destructive changes wait. Revert them, or see them with: keelson approve {{ $labels.cluster }}"

      - alert: KeelsonRolloutStopped
        expr: max without (state) (keelson_rollouts{state=~"stopped|unhealthy|held"}) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "A commit goes no further through the fleet. For why: keelson promote"

      - alert: KeelsonRollStuck
        expr: max without (state) (keelson_roll_state{state=~"stalled|halted"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "A roll has stalled or halted. For the pod or the machine: keelson status {{ $labels.cluster }}"

      - alert: KeelsonCertificateExpiring
        expr: min without (certificate) (keelson_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: "A certificate ends within three weeks. For which: keelson status {{ $labels.cluster }}"

      # This suits the default of a snapshot an hour.
      - alert: KeelsonBackupOverdue
        expr: time() - keelson_etcd_last_backup_timestamp_seconds > 3 * 3600
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The newest snapshot of etcd is over three hours old. To take one: keelson etcd backup {{ $labels.cluster }}"
