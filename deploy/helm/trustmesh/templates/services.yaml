{{- range $name, $_ := include "trustmesh.shape" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ include "trustmesh.selector" $name }}
spec:
  # Headless: the name resolves to every ready replica, and the caller chooses among them.
  clusterIP: None
  selector: {{ include "trustmesh.selector" $name }}
  ports:
    - { name: grpc, port: 7443, appProtocol: tls }
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway-public
  labels: {{ include "trustmesh.selector" "gateway" }}
  annotations: {{ toJson .Values.public.annotations }}
spec:
  type: {{ .Values.public.type }}
  {{- if ne .Values.public.type "ClusterIP" }}
  # Calls before login are limited by the caller's address, which this keeps.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{ include "trustmesh.selector" "gateway" }}
  ports:
    - { name: grpc, port: {{ .Values.public.port }}, targetPort: grpc, appProtocol: tls }
