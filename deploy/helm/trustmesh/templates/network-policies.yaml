{{- if .Values.networkPolicy.enabled }}
{{- $peers := .Values.networkPolicy }}
{{- if not $peers.postgres }}
{{- fail "set `networkPolicy.postgres` to where Postgres is, such as [{ipBlock: {cidr: 10.0.0.5/32}}]" }}
{{- end }}
{{- $mesh := include "trustmesh.shape" . | fromYaml }}
{{- range $name, $shape := $mesh }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{ include "trustmesh.selector" $name }}
spec:
  podSelector:
    matchLabels: {{ include "trustmesh.selector" $name }}
  policyTypes: [Ingress, Egress]
  # A rule with no peers lets everyone through, so none is written for an empty list.
  ingress:
    - ports: [{ port: 7443 }]
      {{- if ne $name "gateway" }}
      from:
        {{- range $caller, $its := $mesh }}
        {{- if has $name $its.calls }}
        - podSelector:
            matchLabels: {{ include "trustmesh.selector" $caller }}
        {{- end }}
        {{- end }}
      {{- end }}
    {{- with $peers.scrapers }}
    - ports: [{ port: 9464 }]
      from: {{ toJson . }}
    {{- end }}
  egress:
    {{- if $shape.outbound }}
    - {}
    {{- else }}
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
      to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
    {{- range $shape.calls }}
    - ports: [{ port: 7443 }]
      to:
        - podSelector:
            matchLabels: {{ include "trustmesh.selector" . }}
    {{- end }}
    {{- if $shape.database }}
    - ports: [{ port: {{ $.Values.postgres.port }} }]
      to: {{ toJson $peers.postgres }}
    {{- end }}
    {{- with $peers.collectors }}
    - ports: [{ port: 4317 }, { port: 4318 }]
      to: {{ toJson . }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
