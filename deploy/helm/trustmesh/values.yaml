# docs/kubernetes.md is the guide. The services find each other by their bare names, so a namespace holds one mesh.

# The image that you built from deploy/Dockerfile, with its tag or digest. There is no default.
image: ""
imagePullSecrets: []

# Each service reads the Secret PREFIX-NAME, which holds the files of its folder from `trustmesh init --hosts`.
secretPrefix: trustmesh

# What every service gets, unless it has the same key under `services`.
defaults:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 2Gi }
  # Variables, such as OTEL_EXPORTER_OTLP_ENDPOINT.
  env: {}
  nodeSelector: {}
  tolerations: []

services:
  ledger: {}
  registry: {}
  reputation-scoring: {}
  disclosure-verifier: {}
  admission: {}
  gateway: {}
  benchmark-world: {}

# The volume of each replica that keeps the last checkpoint or a snapshot.
state:
  size: 5Gi
  storageClassName: ""

# The Service `gateway-public`. It passes TLS through.
public:
  type: LoadBalancer
  port: 7443
  annotations: {}
  # A Secret of type kubernetes.io/tls with your own certificate, mounted in the gateway at /tls.
  tlsSecret: ""

postgres:
  port: 5432
  # A Secret whose `ca.crt` is the authority of the server's certificate.
  caSecret: ""

networkPolicy:
  enabled: true
  # Each of these is a list of NetworkPolicy peers. Where Postgres is; required.
  postgres: []
  # Who may scrape port 9464.
  scrapers: []
  # Where traces go.
  collectors: []

# A PodMonitor, for the Prometheus operator.
podMonitor:
  enabled: false
  labels: {}
