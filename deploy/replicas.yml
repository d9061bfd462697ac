# Two replicas of every service: COMPOSE_FILE=docker-compose.yml:deploy/replicas.yml
x-two: &two
  deploy: { replicas: 2 }

services:
  ledger: *two
  registry: *two
  reputation-scoring: *two
  disclosure-verifier: *two
  admission: *two
  benchmark-world: *two
  gateway:
    <<: *two
    # Each replica takes one port of the range.
    ports: !override ["${TRUSTMESH_BIND:-0.0.0.0}:${TRUSTMESH_PORTS:-7443-7444}:7443"]
