{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: trustmesh
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: trustmesh }
  podMetricsEndpoints:
    - port: monitor
      # The two labels that the alert rules and the dashboard rely on.
      relabelings:
        - { targetLabel: job, replacement: trustmesh }
        - { targetLabel: service, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component] }
{{- end }}
