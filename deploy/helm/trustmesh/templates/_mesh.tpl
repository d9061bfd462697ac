{{/* What each service is: whom it calls, and what it keeps. `outbound` ones dial worlds or chains, wherever those are. */}}
{{- define "trustmesh.shape" -}}
ledger: { calls: [], database: true, state: true }
registry: { calls: [ledger], state: true, outbound: true }
reputation-scoring: { calls: [ledger], state: true }
disclosure-verifier: { calls: [] }
admission: { calls: [ledger, reputation-scoring, disclosure-verifier], database: true, state: true }
gateway:
  calls: [ledger, registry, reputation-scoring, disclosure-verifier, admission, benchmark-world]
  database: true
  outbound: true
benchmark-world: { calls: [gateway], database: true }
{{- end }}

{{/* The labels that select one service's pods. A namespace holds one mesh, so they need no release. */}}
{{- define "trustmesh.selector" -}}
{ app.kubernetes.io/name: trustmesh, app.kubernetes.io/component: {{ . }} }
{{- end }}
