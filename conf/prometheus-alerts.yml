# Alert rules for Prometheus. They take each job whose name starts with `ozonide` for one cluster.
# Each alert's `runbook` is the path of a page in Ozonide's manual, which says what to do.
groups:
  - name: ozonide
    rules:
      - alert: OzonideNodeNotScraped
        expr: up{job=~"ozonide.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. It is down, or the token has expired."
          runbook: docs/operations/runbooks/not-scraped.md

      - alert: OzonideNoQuorum
        expr: max by (job) (o3_cluster_reachable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node reaches a leader, so nothing can be read or written."
          runbook: docs/operations/runbooks/lost-quorum.md

      - alert: OzonideDataUnreadable
        expr: max by (job) (o3_unreadable_containers) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Some objects cannot be read. Bring back the nodes or disks that are down, and delete nothing."
          runbook: docs/operations/runbooks/unreadable-data.md

      - alert: OzonideNodeDown
        expr: max by (job, node, address) (o3_node_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} at {{ $labels.address }} is down."
          runbook: docs/operations/runbooks/node-down.md

      - alert: OzonideDiskLost
        expr: max by (job, node, path, condition) (o3_disk_condition{condition=~"missing|failed"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk {{ $labels.path }} of node {{ $labels.node }} is {{ $labels.condition }}."
          runbook: docs/operations/runbooks/lost-disk.md

      - alert: OzonideRepairIsSlow
        expr: max by (job) (o3_weak_containers) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Data has been short of copies or shards for an hour."
          runbook: docs/operations/runbooks/unhealthy.md

      - alert: OzonideUnhealthy
        expr: max by (job) (o3_cluster_healthy) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cluster is not healthy. `o3 admin status` says why."
          runbook: docs/operations/runbooks/unhealthy.md

      - alert: OzonideJobFailing
        expr: o3_job_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, the job {{ $labels.job_name }} {{ $labels.subject }} keeps failing."
          runbook: docs/operations/runbooks/failing-job.md

      - alert: OzonideDiskNearlyFull
        expr: min by (job, node, path) (o3_disk_free_bytes / o3_disk_size_bytes) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk {{ $labels.path }} of node {{ $labels.node }} has under 10% free."
          runbook: docs/operations/runbooks/full-disk.md

      - alert: OzonideFullWithinADay
        expr: min by (job) (predict_linear(o3_cluster_free_bytes[6h], 86400)) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At the rate of the last six hours, the cluster is full within a day."
          runbook: docs/operations/runbooks/full-disk.md

      - alert: OzonideBucketNearItsQuota
        expr: max by (job, volume, bucket) (o3_bucket_used_bytes / o3_bucket_quota_bytes) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The bucket /{{ $labels.volume }}/{{ $labels.bucket }} has used over 90% of its quota."
          runbook: docs/operations/runbooks/quota.md

      - alert: OzonideServerErrors
        expr: >-
          sum by (job, instance) (rate(o3_request_errors_total{face=~"s3|webhdfs", status=~"500|503|507"}[5m]))
          / sum by (job, instance) (rate(o3_requests_total{face=~"s3|webhdfs"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 1% of its requests."
          runbook: docs/operations/runbooks/server-errors.md

      - alert: OzonideSlowReads
        expr: >-
          histogram_quantile(0.99, sum by (job, instance, le)
          (rate(o3_request_duration_seconds_bucket{operation=~"GetObject|HeadObject|OPEN"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, one read in a hundred takes over a second to start."
          runbook: docs/operations/runbooks/slow-reads.md

      - alert: OzonideOverloaded
        expr: increase(o3_connections_turned_away_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has turned clients away. Raise max_connections, or add a node."
          runbook: docs/operations/runbooks/overload.md

      - alert: OzonideAuditLogFailing
        expr: o3_audit_failing == 1 or increase(o3_audit_lost_lines_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log, or has dropped lines of it."
          runbook: docs/operations/runbooks/audit-log.md

      - alert: OzonideCertificateNotReloaded
        expr: o3_tls_reload_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its certificate's files, and would not start again."
          runbook: docs/operations/runbooks/certificate.md
