# One image for every service and every command. Build it from the repository's root.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM $RUST_IMAGE AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path cli --root /built

FROM $BASE_IMAGE
# A new volume takes its owner from the folder that it is mounted on, so no container has to start as root.
RUN useradd --uid 65532 --user-group --no-create-home --home-dir /mesh trustmesh \
 && mkdir -p /mesh/postgres && cd /mesh \
 && mkdir -p ledger/state registry/state reputation-scoring/state admission/state \
        disclosure-verifier gateway benchmark-world \
 && chown -R trustmesh: . && chmod 700 .
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/bin/trustmesh /usr/local/bin/
USER 65532:65532
WORKDIR /mesh
ENV TRUSTMESH_MONITOR=0.0.0.0:9464
EXPOSE 7443 9464
ENTRYPOINT ["trustmesh"]
