# A whole mesh on one machine: `docker compose up --wait`. docs/deploying.md is the guide.
name: trustmesh

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

x-trustmesh: &trustmesh
  <<: *confined
  image: ${TRUSTMESH_IMAGE:-trustmesh}
  # The step `files` builds it.
  pull_policy: never

x-step: &step
  <<: *trustmesh
  restart: "no"

x-service: &service
  <<: *trustmesh
  environment:
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-http://jaeger:4317}
    OTEL_TRACES_SAMPLER:
    OTEL_TRACES_SAMPLER_ARG:
    RUST_LOG:
  networks: [inner]
  depends_on:
    roles: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, trustmesh, health]
    interval: 5s
    start_period: 2m
  stop_grace_period: 30s

# Together these are the folder that `trustmesh init` makes. Only containers with no network see all of it.
x-every-folder: &every-folder
  - admin:/mesh
  - postgres-password:/mesh/postgres
  - ledger:/mesh/ledger
  - registry:/mesh/registry
  - reputation-scoring:/mesh/reputation-scoring
  - disclosure-verifier:/mesh/disclosure-verifier
  - admission:/mesh/admission
  - gateway:/mesh/gateway
  - benchmark-world:/mesh/benchmark-world

services:
  # Three steps run at every `up`, and do what has not been done.
  files:
    <<: *step
    build: { context: ., dockerfile: deploy/Dockerfile }
    command: >-
      provision files /mesh --hosts --postgres postgres:5432/trustmesh
      --public ${TRUSTMESH_HOST:-127.0.0.1}:${TRUSTMESH_PORT:-7443} ${TRUSTMESH_NAME:+--name} ${TRUSTMESH_NAME:-}
    network_mode: none
    volumes: *every-folder
  roles:
    <<: *step
    command: provision roles /mesh --postgres postgres:5432/trustmesh
    networks: [inner]
    volumes: ["admin:/mesh:ro", "postgres-password:/mesh/postgres:ro"]
    depends_on:
      postgres: { condition: service_healthy }
  approval:
    <<: *step
    command: provision benchmark /mesh
    networks: [inner]
    volumes: ["admin:/mesh:ro", "benchmark-world:/mesh/benchmark-world:ro"]
    depends_on:
      ledger: { condition: service_healthy }
      registry: { condition: service_healthy }
      gateway: { condition: service_healthy }

  ledger:
    <<: *service
    command: serve ledger
    volumes: ["ledger:/mesh/ledger:ro", "ledger-state:/mesh/ledger/state"]
  registry:
    <<: *service
    command: serve registry
    # It asks a chain's RPC node who owns a token.
    networks: [inner, outbound]
    volumes: ["registry:/mesh/registry:ro", "registry-state:/mesh/registry/state"]
  reputation-scoring:
    <<: *service
    command: serve reputation-scoring
    volumes:
      - reputation-scoring:/mesh/reputation-scoring:ro
      - reputation-scoring-state:/mesh/reputation-scoring/state
  disclosure-verifier:
    <<: *service
    command: serve disclosure-verifier
    volumes: ["disclosure-verifier:/mesh/disclosure-verifier:ro"]
  admission:
    <<: *service
    command: serve admission
    volumes: ["admission:/mesh/admission:ro", "admission-state:/mesh/admission/state"]
  gateway:
    <<: *service
    command: serve gateway
    networks: [inner, sandbox, public]
    ports: ["${TRUSTMESH_BIND:-0.0.0.0}:${TRUSTMESH_PORT:-7443}:7443"]
    volumes: ["gateway:/mesh/gateway:ro"]
  benchmark-world:
    <<: *service
    command: serve benchmark-world
    # It runs strangers' code.
    networks: [sandbox]
    volumes: ["benchmark-world:/mesh/benchmark-world:ro"]
    depends_on:
      approval: { condition: service_completed_successfully }

  renew:
    <<: *trustmesh
    command: renew /mesh --watch
    network_mode: none
    volumes: *every-folder
    depends_on:
      files: { condition: service_completed_successfully }

  # Any command, as the first admin: `docker compose run --rm admin world list`.
  admin:
    <<: *step
    profiles: [tools]
    command: --help
    environment:
      TRUSTMESH_GATEWAY: https://gateway:7443
      TRUSTMESH_CA: /mesh/ca.pem
      TRUSTMESH_KEY: /mesh/admin.pem
    networks: [public]
    volumes: ["admin:/mesh:ro"]

  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    # Each replica of the four services that use it holds up to 13 connections.
    command: postgres -c max_connections=200 -c shared_buffers=512MB -c max_wal_size=4GB
    environment:
      POSTGRES_DB: trustmesh
      POSTGRES_PASSWORD_FILE: /secrets/password
      # Small segments, since every commit waits while a new one is filled with zeros.
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums --wal-segsize=2
    networks: [inner, sandbox]
    volumes: ["postgres:/var/lib/postgresql/data", "postgres-password:/secrets:ro"]
    tmpfs: ["/tmp:mode=1777", "/run/postgresql:uid=999,gid=999"]
    shm_size: 256m
    depends_on:
      files: { condition: service_completed_successfully }
    healthcheck:
      # Over TCP: the server that sets up a new volume listens only on its socket, and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 3s
      start_period: 2m
    stop_grace_period: 1m

  # These two have no login, so they take queries only at their address on `monitoring`, out of the sandbox's reach.
  jaeger:
    <<: *confined
    image: jaegertracing/jaeger:2.10.0
    command:
      - --set=extensions.jaeger_query.http.endpoint=jaeger-queries:16686
      - --set=extensions.jaeger_query.grpc.endpoint=jaeger-queries:16685
    networks: { inner: {}, sandbox: {}, monitoring: { aliases: [jaeger-queries] } }
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    tmpfs: ["/tmp:mode=1777"]
    # Its traces are in memory, and must not crowd out the mesh.
    mem_limit: 2g
  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=prometheus-queries:9090
    networks: { inner: {}, sandbox: {}, monitoring: { aliases: [prometheus-queries] } }
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["./deploy/monitoring:/etc/prometheus:ro", "prometheus:/prometheus"]

networks:
  inner: { internal: true }
  sandbox: { internal: true }
  public:
  outbound:
  monitoring:

volumes:
  admin:
  postgres-password:
  ledger:
  registry:
  reputation-scoring:
  disclosure-verifier:
  admission:
  gateway:
  benchmark-world:
  ledger-state:
  registry-state:
  reputation-scoring-state:
  admission-state:
  postgres:
  prometheus:
