# promtool test rules alerts.test.yml
# Each alert is quiet at first, and then fires for its trouble and not for the harmless series beside it.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="trustmesh", service="ledger", instance="a"}'
        values: 1x5 stale
      - series: 'trustmesh_ready{job="trustmesh", service="ledger", instance="a"}'
        values: 1x5 stale
      - series: 'up{job="trustmesh", service="gateway", instance="a"}'
        values: 1x30
      - series: 'trustmesh_ready{job="trustmesh", service="gateway", instance="a"}'
        values: 1x30
      - series: 'up{job="trustmesh", service="gateway", instance="b"}'
        values: 0x30
    alert_rule_test:
      - {alertname: TrustmeshServiceDown, eval_time: 5m}
      - alertname: TrustmeshServiceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, service: ledger}
            exp_annotations: {summary: "No replica of ledger is ready."}

  - interval: 1m
    input_series:
      - series: 'up{job="trustmesh", service="ledger", instance="a"}'
        values: 1x10 stale
    alert_rule_test:
      - {alertname: TrustmeshNotScraped, eval_time: 5m}
      - alertname: TrustmeshNotScraped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: trustmesh}
            exp_annotations: {summary: "Prometheus finds no service of the mesh."}

  - interval: 1m
    input_series:
      - series: 'up{job="trustmesh", service="gateway", instance="a"}'
        values: 1x30
      - series: 'trustmesh_ready{job="trustmesh", service="gateway", instance="a"}'
        values: 1x5 0x25
      - series: 'up{job="trustmesh", service="gateway", instance="b"}'
        values: 1x30
      - series: 'trustmesh_ready{job="trustmesh", service="gateway", instance="b"}'
        values: 1x17 0 0 1x10
    alert_rule_test:
      - {alertname: TrustmeshReplicaDown, eval_time: 5m}
      - alertname: TrustmeshReplicaDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: trustmesh, service: gateway, instance: a}
            exp_annotations: {summary: "gateway at a is not ready."}

  - interval: 1m
    input_series:
      - series: 'process_start_time_seconds{job="trustmesh", service="ledger", instance="a"}'
        values: 0x10 600+60x20
      - series: 'process_start_time_seconds{job="trustmesh", service="gateway", instance="b"}'
        values: 0x10 600x20
    alert_rule_test:
      - {alertname: TrustmeshReplicaRestarting, eval_time: 5m}
      - alertname: TrustmeshReplicaRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: trustmesh, service: ledger, instance: a}
            exp_annotations: {summary: "ledger at a keeps restarting."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_feed_lag_seconds{job="trustmesh", service="ledger", instance="a"}'
        values: 0.2x10 60+60x20
      - series: 'trustmesh_feed_lag_seconds{job="trustmesh", service="admission", instance="b"}'
        values: 0.2x10 60+60x20
    alert_rule_test:
      - {alertname: TrustmeshDatabaseUnreachable, eval_time: 5m}
      - alertname: TrustmeshDatabaseUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: trustmesh, service: ledger, instance: a}
            exp_annotations: {summary: "The ledger at a cannot use Postgres."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_feed_lag_seconds{job="trustmesh", service="ledger", instance="b"}'
        values: 60x10 0.2x20
      - series: 'trustmesh_feed_lag_seconds{job="trustmesh", service="admission", instance="a"}'
        values: 60+60x30
      - series: 'trustmesh_feed_lag_seconds{job="trustmesh", service="registry", instance="c"}'
        values: 60x10 0.2x20
    alert_rule_test:
      - {alertname: TrustmeshFeedBehind, eval_time: 5m}
      - alertname: TrustmeshFeedBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: trustmesh, service: admission, instance: a}
            exp_annotations: {summary: "admission at a is behind the log and answers nothing."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_calls_total{job="trustmesh", service="admission", instance="a", code="OK"}'
        values: 0+900x30
      - series: 'trustmesh_calls_total{job="trustmesh", service="admission", instance="a", code="UNAVAILABLE", reason="UNAVAILABLE"}'
        values: 0x5 100+100x25
      - series: 'trustmesh_calls_total{job="trustmesh", service="gateway", instance="b", code="UNAVAILABLE", reason="WORLD_OFFLINE"}'
        values: 0+100x30
      - series: 'trustmesh_calls_total{job="trustmesh", service="gateway", instance="b", code="PERMISSION_DENIED", reason="UNPROVEN"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: TrustmeshCallsFailing, eval_time: 5m}
      - alertname: TrustmeshCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, service: admission}
            exp_annotations: {summary: "More than 5% of the calls to admission fail."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_calls_total{job="trustmesh", service="ledger", instance="a", code="OK"}'
        values: 0+900x30
      - series: 'trustmesh_calls_total{job="trustmesh", service="ledger", instance="a", reason="OVERLOADED"}'
        values: 0x5 100+100x25
      - series: 'trustmesh_calls_total{job="trustmesh", service="gateway", instance="b", reason="RATE_LIMITED"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: TrustmeshShedding, eval_time: 5m}
      - alertname: TrustmeshShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, service: ledger}
            exp_annotations: {summary: "ledger has no room for more than 1% of its calls."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_call_duration_seconds_bucket{rpc="trustmesh.admission.v1.GateService/DecideActions", le="0.25"}'
        values: 0+100x5 550+50x25
      - series: 'trustmesh_call_duration_seconds_bucket{rpc="trustmesh.admission.v1.GateService/DecideActions", le="0.5"}'
        values: 0+100x31
      - series: 'trustmesh_call_duration_seconds_bucket{rpc="trustmesh.admission.v1.GateService/DecideActions", le="+Inf"}'
        values: 0+100x31
    alert_rule_test:
      - {alertname: TrustmeshDecisionsSlow, eval_time: 10m}
      - alertname: TrustmeshDecisionsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "More than 1% of the batches of decisions take over 250 ms."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_outbox_age_seconds{job="trustmesh", service="admission", instance="a"}'
        values: 0+60x30
      - series: 'trustmesh_outbox_age_seconds{job="trustmesh", service="admission", instance="b"}'
        values: 0+60x30
      - series: 'trustmesh_outbox_age_seconds{job="trustmesh", service="benchmark-world", instance="c"}'
        values: 1x30
    alert_rule_test:
      - {alertname: TrustmeshOutboxStuck, eval_time: 5m}
      - alertname: TrustmeshOutboxStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, service: admission}
            exp_annotations: {summary: "A message of admission has waited for over five minutes."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_decisions_total{verdict="allow", mode="enforce"}'
        values: 0+100x30
      - series: 'trustmesh_decisions_total{verdict="deny", mode="enforce"}'
        values: 0x5 600+600x25
      - series: 'trustmesh_decisions_total{verdict="deny", mode="shadow"}'
        values: 0+600x30
    alert_rule_test:
      - {alertname: TrustmeshDenialsSurging, eval_time: 10m}
      - alertname: TrustmeshDenialsSurging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Most requests are being denied."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_certificate_expiry_timestamp_seconds{job="trustmesh", service="gateway", instance="a", file="tls.pem"}'
        values: 1209900x30
      - series: 'trustmesh_certificate_expiry_timestamp_seconds{job="trustmesh", service="gateway", instance="a", file="ca.pem"}'
        values: 31536000x30
    alert_rule_test:
      - {alertname: TrustmeshCertificateExpiring, eval_time: 5m}
      - alertname: TrustmeshCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: trustmesh, service: gateway, instance: a, file: tls.pem}
            exp_annotations: {summary: "tls.pem of gateway expires within 14 days."}

  - interval: 1m
    input_series:
      - series: 'process_resident_memory_bytes{job="trustmesh", service="reputation-scoring", instance="a"}'
        values: 1e9x5 1.2e9x25
      - series: 'process_resident_memory_bytes{job="postgres"}'
        values: 4e9x30
    alert_rule_test:
      - {alertname: TrustmeshMemoryHigh, eval_time: 5m}
      - alertname: TrustmeshMemoryHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: trustmesh, service: reputation-scoring, instance: a}
            exp_annotations: {summary: "reputation-scoring at a holds more than 1 GiB."}

  - interval: 1m
    input_series:
      - series: 'process_open_fds{job="trustmesh", service="gateway", instance="a"}'
        values: 800x5 900x25
      - series: 'process_max_fds{job="trustmesh", service="gateway", instance="a"}'
        values: 1024x30
    alert_rule_test:
      - {alertname: TrustmeshFilesRunningOut, eval_time: 5m}
      - alertname: TrustmeshFilesRunningOut
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: trustmesh, service: gateway, instance: a}
            exp_annotations: {summary: "gateway at a has used 80% of its file descriptors."}

  - interval: 1m
    input_series:
      - series: 'trustmesh_spans_total{result="failed"}'
        values: 7x5 8+1x25
      - series: 'trustmesh_spans_total{result="exported"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: TrustmeshSpansLost, eval_time: 10m}
      - alertname: TrustmeshSpansLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The collector is not taking spans."}
