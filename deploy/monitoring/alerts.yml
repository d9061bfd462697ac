# docs/runbook.md has a section for each alert.
groups:
  - name: trustmesh
    rules:
      # A replica that is gone leaves discovery too, so a service is known by having been there in the last day.
      - alert: TrustmeshServiceDown
        expr: |
          group by (service) (last_over_time(up{job="trustmesh"}[1d]))
          unless on (service) trustmesh_ready == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.service }} is ready."

      - alert: TrustmeshNotScraped
        expr: absent(up{job="trustmesh"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus finds no service of the mesh."

      - alert: TrustmeshReplicaDown
        expr: up{job="trustmesh"} unless on (instance) trustmesh_ready == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} at {{ $labels.instance }} is not ready."

      - alert: TrustmeshReplicaRestarting
        expr: changes(process_start_time_seconds{job="trustmesh"}[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} at {{ $labels.instance }} keeps restarting."

      - alert: TrustmeshDatabaseUnreachable
        expr: trustmesh_feed_lag_seconds{service="ledger"} > 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The ledger at {{ $labels.instance }} cannot use Postgres."

      # Every follower is behind when the ledger is, and then the alert above is the one to act on.
      - alert: TrustmeshFeedBehind
        expr: |
          trustmesh_feed_lag_seconds{service!="ledger"} > 5
          and on () min(trustmesh_feed_lag_seconds{service="ledger"}) <= 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} at {{ $labels.instance }} is behind the log and answers nothing."

      # A world that is offline is its operator's trouble, and a denial is no failure.
      - alert: TrustmeshCallsFailing
        expr: |
          sum by (service) (rate(trustmesh_calls_total{code=~"UNAVAILABLE|INTERNAL", reason!="WORLD_OFFLINE"}[5m]))
          / sum by (service) (rate(trustmesh_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "More than 5% of the calls to {{ $labels.service }} fail."

      - alert: TrustmeshShedding
        expr: |
          sum by (service) (rate(trustmesh_calls_total{reason="OVERLOADED"}[5m]))
          / sum by (service) (rate(trustmesh_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} has no room for more than 1% of its calls."

      - alert: TrustmeshDecisionsSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(trustmesh_call_duration_seconds_bucket{rpc="trustmesh.admission.v1.GateService/DecideActions"}[5m])
          )) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 1% of the batches of decisions take over 250 ms."

      # Replicas share one outbox.
      - alert: TrustmeshOutboxStuck
        expr: max by (service) (trustmesh_outbox_age_seconds) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A message of {{ $labels.service }} has waited for over five minutes."

      - alert: TrustmeshDenialsSurging
        expr: |
          sum(rate(trustmesh_decisions_total{verdict="deny", mode="enforce"}[5m])) > 1
          and sum(rate(trustmesh_decisions_total{verdict="deny", mode="enforce"}[5m]))
          / sum(rate(trustmesh_decisions_total{mode="enforce"}[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Most requests are being denied."

      - alert: TrustmeshCertificateExpiring
        expr: trustmesh_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} of {{ $labels.service }} expires within 14 days."

      - alert: TrustmeshMemoryHigh
        expr: process_resident_memory_bytes{job="trustmesh"} > 2 ^ 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} at {{ $labels.instance }} holds more than 1 GiB."

      - alert: TrustmeshFilesRunningOut
        expr: process_open_fds{job="trustmesh"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} at {{ $labels.instance }} has used 80% of its file descriptors."

      - alert: TrustmeshSpansLost
        expr: sum(rate(trustmesh_spans_total{result="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The collector is not taking spans."
