{{- range $name, $shape := include "trustmesh.shape" . | fromYaml }}
{{- $values := mergeOverwrite (deepCopy $.Values.defaults) (index $.Values.services $name | default dict) }}
{{- $labels := include "trustmesh.selector" $name }}
{{- $postgresCa := and $shape.database $.Values.postgres.caSecret }}
{{- $ownCertificate := and (eq $name "gateway") $.Values.public.tlsSecret }}
---
apiVersion: apps/v1
kind: {{ if $shape.state }}StatefulSet{{ else }}Deployment{{ end }}
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{ $labels }}
  # Callers learn of a new replica from DNS, and must know it before the next old one stops.
  minReadySeconds: 35
  {{- if $shape.state }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $.Values.state.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote $.Values.state.size }} }
  {{- else }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  {{- end }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: {{ $name }}
          image: {{ required "set `image` to the image that you built from deploy/Dockerfile" $.Values.image | quote }}
          args: [serve, {{ $name }}, --dir, /mesh/{{ $name }}]
          env:
            - { name: TRUSTMESH_MONITOR, value: "0.0.0.0:9464" }
            {{- if $postgresCa }}
            - { name: PGSSLROOTCERT, value: /postgres/ca.crt }
            {{- end }}
            {{- range $variable, $value := $values.env }}
            - { name: {{ quote $variable }}, value: {{ quote $value }} }
            {{- end }}
          ports:
            - { name: grpc, containerPort: 7443 }
            - { name: monitor, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /ready, port: monitor }
            periodSeconds: 2
            timeoutSeconds: 2
          # Not /ready: a restart does not help a service that waits for Postgres, or reads a long log.
          livenessProbe:
            httpGet: { path: /metrics, port: monitor }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # It goes on serving while the load balancer learns that it is going.
            preStop:
              sleep: { seconds: 5 }
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: folder, mountPath: /mesh/{{ $name }}, readOnly: true }
            {{- if $shape.state }}
            - { name: state, mountPath: /mesh/{{ $name }}/state }
            {{- end }}
            {{- if $postgresCa }}
            - { name: postgres, mountPath: /postgres, readOnly: true }
            {{- end }}
            {{- if $ownCertificate }}
            - { name: tls, mountPath: /tls, readOnly: true }
            {{- end }}
      volumes:
        # 288 is the mode 0440.
        - name: folder
          secret: { secretName: {{ printf "%s-%s" $.Values.secretPrefix $name | quote }}, defaultMode: 288 }
        {{- with $postgresCa }}
        - name: postgres
          secret:
            secretName: {{ quote . }}
            items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
        {{- with $ownCertificate }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 288 }
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $labels }}
{{- end }}
