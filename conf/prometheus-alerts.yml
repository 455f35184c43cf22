# Alert rules for Prometheus. They take each job whose name starts with `ozonide` for one cluster.
groups:
  - name: ozonide
    rules:
      - alert: OzonideNodeNotScraped
        expr: up{job=~"ozonide.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. It is down, or the token has expired."

      - alert: OzonideNoQuorum
        expr: max by (job) (o3_cluster_reachable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node reaches a leader, so nothing can be read or written."

      - alert: OzonideDataUnreadable
        expr: max by (job) (o3_unreadable_containers) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Some objects cannot be read. Bring back the nodes or disks that are down. `o3 admin fsck` tells what is only away from what is lost."

      - alert: OzonideNodeDown
        expr: max by (job, node, address) (o3_node_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} at {{ $labels.address }} is down."

      - alert: OzonideDiskLost
        expr: max by (job, node, path, condition) (o3_disk_condition{condition=~"missing|failed"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk {{ $labels.path }} of node {{ $labels.node }} is {{ $labels.condition }}."

      - alert: OzonideRepairIsSlow
        expr: max by (job) (o3_weak_containers) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Data has been short of copies or shards for an hour."

      - alert: OzonideUnhealthy
        expr: max by (job) (o3_cluster_healthy) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cluster is not healthy. `o3 admin status` says why."

      - alert: OzonideDiskNearlyFull
        expr: min by (job, node, path) (o3_disk_free_bytes / o3_disk_size_bytes) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk {{ $labels.path }} of node {{ $labels.node }} has under 10% free."

      - alert: OzonideFullWithinADay
        expr: min by (job) (predict_linear(o3_cluster_free_bytes[6h], 86400)) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At the rate of the last six hours, the cluster is full within a day."

      - alert: OzonideBucketNearItsQuota
        expr: max by (job, volume, bucket) (o3_bucket_used_bytes / o3_bucket_quota_bytes) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The bucket /{{ $labels.volume }}/{{ $labels.bucket }} has used over 90% of its quota."

      - alert: OzonideServerErrors
        expr: >-
          sum by (job, instance) (rate(o3_request_errors_total{face=~"s3|webhdfs", status=~"500|503|507"}[5m]))
          / sum by (job, instance) (rate(o3_requests_total{face=~"s3|webhdfs"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 1% of its requests."

      - alert: OzonideSlowReads
        expr: >-
          histogram_quantile(0.99, sum by (job, instance, le)
          (rate(o3_request_duration_seconds_bucket{operation=~"GetObject|HeadObject|OPEN"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, one read in a hundred takes over a second to start."

      - alert: OzonideOverloaded
        expr: increase(o3_connections_turned_away_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has turned clients away. Raise max_connections, or add a node."

      - alert: OzonideAuditLogFailing
        expr: o3_audit_failing == 1 or increase(o3_audit_lost_lines_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log, or has dropped lines of it."

      - alert: OzonideCertificateNotReloaded
        expr: o3_tls_reload_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its certificate's files, and would not start again."
