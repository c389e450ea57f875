# Each case has a healthy series beside the unhealthy one, and looks before and after the alert is due. Time starts at 0.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: no daemon is scraped at all
    interval: 1m
    promql_expr_test:
      - expr: &firing 'count by (alertname, instance, cluster) (ALERTS{alertstate="firing"})'
        eval_time: 4m
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="KeelsonDown"}', value: 1}

  - name: one daemon is down, and another is stuck
    interval: 1m
    input_series:
      - {series: 'up{job="keelson", instance="well"}', values: 1+0x30}
      - {series: 'up{job="keelson", instance="down"}', values: 0+0x30}
      - {series: 'keelson_heartbeat_timestamp_seconds{instance="well"}', values: 0+60x30}
      - {series: 'keelson_heartbeat_timestamp_seconds{instance="stuck"}', values: 0+0x30}
      - {series: 'keelson_git_last_success_timestamp_seconds{instance="well"}', values: 0+60x30}
      - {series: 'keelson_git_last_success_timestamp_seconds{instance="stuck"}', values: 0+0x30}
      - {series: 'keelson_commit_evaluated{instance="well"}', values: 0 0 1+0x28}
      - {series: 'keelson_commit_evaluated{instance="stuck"}', values: 0+0x30}
      - {series: 'keelson_slack_queued_reports{instance="well"}', values: 5+0x10 0 5+0x18}
      - {series: 'keelson_slack_queued_reports{instance="stuck"}', values: 1+1x30}
      - {series: 'keelson_slack_lost_reports_total{instance="well"}', values: 3+0x30}
      - {series: 'keelson_slack_lost_reports_total{instance="stuck"}', values: 0+0x10 1+0x19}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="KeelsonDown", instance="down"}', value: 1}
          - {labels: '{alertname="KeelsonHeartbeatStopped", instance="stuck"}', value: 1}
          - {labels: '{alertname="KeelsonGitUnread", instance="stuck"}', value: 1}
          - {labels: '{alertname="KeelsonCommitUnusable", instance="stuck"}', value: 1}
          - {labels: '{alertname="KeelsonSlackBacklog", instance="stuck"}', value: 1}
          - {labels: '{alertname="KeelsonSlackReportsLost", instance="stuck"}', value: 1}

  - name: each cluster has one trouble, but for the one that is well
    interval: 1m
    input_series:
      - {series: 'up{job="keelson"}', values: 1+0x300}
      - {series: 'keelson_cluster_state{cluster="well", state="synced"}', values: 1+0x300}
      - {series: 'keelson_cluster_state{cluster="failing", state="failed"}', values: 1+0x19 stale}
      - {series: 'keelson_cluster_state{cluster="failing", state="locked"}', values: _x20 1+0x280}
      - {series: 'keelson_cluster_state{cluster="broken", state="invalid"}', values: 1+0x300}
      - {series: 'keelson_cluster_state{cluster="waiting", state="held"}', values: 1+0x300}
      - {series: 'keelson_rollouts{state="stopped"}', values: 1+0x300}
      - {series: 'keelson_roll_state{cluster="well", state="rolling"}', values: 1+0x300}
      - {series: 'keelson_roll_state{cluster="draining", state="stalled"}', values: 1+0x300}
      - {series: 'keelson_certificate_expiry_timestamp_seconds{cluster="well", certificate="ca"}', values: 2000000+0x300}
      - {series: 'keelson_certificate_expiry_timestamp_seconds{cluster="old", certificate="ca"}', values: 2000000+0x300}
      - {series: 'keelson_certificate_expiry_timestamp_seconds{cluster="old", certificate="apiserver"}', values: 1700000+0x300}
      - {series: 'keelson_etcd_last_backup_timestamp_seconds{cluster="well"}', values: 0+60x300}
      - {series: 'keelson_etcd_last_backup_timestamp_seconds{cluster="unsaved"}', values: 0+0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - &failed {labels: '{alertname="KeelsonClusterFailed", cluster="failing"}', value: 1}
          - &stuck {labels: '{alertname="KeelsonRollStuck", cluster="draining"}', value: 1}
      - expr: *firing
        eval_time: 250m
        exp_samples:
          - *failed
          - *stuck
          - {labels: '{alertname="KeelsonClusterNotApplied", cluster="broken"}', value: 1}
          - {labels: '{alertname="KeelsonHeldTooLong", cluster="waiting"}', value: 1}
          - {labels: '{alertname="KeelsonRolloutStopped"}', value: 1}
          - {labels: '{alertname="KeelsonCertificateExpiring", cluster="old"}', value: 1}
          - {labels: '{alertname="KeelsonBackupOverdue", cluster="unsaved"}', value: 1}
    alert_rule_test:
      - alertname: KeelsonHeldTooLong
        eval_time: 250m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: waiting, state: held}
            exp_annotations:
              summary: "Destructive changes wait. Revert them, or see them with: keelson approve waiting"
