# Puts the images that .ci/stand-ins makes in the place of those that docker-compose.yml names.
services:
  files:
    build:
      args:
        RUST_IMAGE: ${STAND_IN_RUST}
        BASE_IMAGE: trustmesh-stand-in/debian
  postgres:
    image: trustmesh-stand-in/postgres
  prometheus:
    image: trustmesh-stand-in/prometheus
  # Debian has no Jaeger, so the services run with their collector down.
  jaeger:
    profiles: [absent]
