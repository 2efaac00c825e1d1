# From the repository's root: docker build -f docker/Dockerfile -t sequela .

# Needs Rust, make, a C compiler, pkg-config and OpenSSL's headers.
ARG BUILDER=docker.io/library/rust:1.95-bookworm
# Needs the builder's glibc or a newer one, libgcc, OpenSSL 3 and CA certificates. No shell.
ARG BASE=gcr.io/distroless/cc-debian12

FROM ${BUILDER} AS build
ARG PROFILE=release
ENV CARGO_HOME=/cargo
WORKDIR /source
COPY . .
RUN --mount=type=cache,id=sequela-cargo,target=/cargo \
    --mount=type=cache,id=sequela-target,target=/target \
    cargo install --locked --path . --profile "${PROFILE}" --target-dir /target --root /out \
    && strip /out/bin/sequela

FROM ${BASE}
LABEL org.opencontainers.image.title="sequela" \
      org.opencontainers.image.description="Complex event processing for Kafka" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out/bin/sequela /usr/local/bin/sequela
COPY LICENSE /usr/share/doc/sequela/LICENSE
# A number, so that Kubernetes can check that it isn't root.
USER 65532:65532
# Loopback, the default, can't be reached from outside a container.
ENV SEQUELA__HTTP__LISTEN=0.0.0.0:9464
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/sequela"]
CMD ["run", "--config", "/etc/sequela/sequela.yaml"]
