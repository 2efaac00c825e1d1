# From the repository's root: docker build -f docker/Dockerfile -t sequela .

# Debian, with Rust, make, a C compiler, pkg-config and OpenSSL's headers.
ARG BUILDER=docker.io/library/rust:1.95-bookworm
# Needs the builder's glibc or a newer one, libgcc, OpenSSL 3 and CA certificates. No shell.
ARG BASE=gcr.io/distroless/cc-debian12

FROM ${BUILDER} AS build
# Kerberos's libraries, which the base lacks. Their control files are kept for scanners.
WORKDIR /packages
RUN apt-get update -qq \
    && apt-get install -qq --no-install-recommends libsasl2-dev \
    && apt-get download -qq libsasl2-2 libsasl2-modules-gssapi-mit libgssapi-krb5-2 libkrb5-3 \
         libk5crypto3 libkrb5support0 libcom-err2 libkeyutils1 \
    && mkdir -p /kerberos/usr /kerberos/var/lib/dpkg/status.d \
    && ln -s usr/lib /kerberos/lib && mkdir /kerberos/usr/lib \
    && for package in *.deb; do \
         dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C /kerberos \
         && dpkg-deb --field "$package" >"/kerberos/var/lib/dpkg/status.d/${package%%_*}" || exit; \
       done \
    && rm /kerberos/lib
ARG PROFILE=release
ENV CARGO_HOME=/cargo
WORKDIR /source
COPY . .
RUN --mount=type=cache,id=sequela-cargo,target=/cargo \
    --mount=type=cache,id=sequela-target,target=/target \
    cargo install --locked --path . --all-features --profile "${PROFILE}" --target-dir /target --root /out \
    && strip /out/bin/sequela

FROM ${BASE}
LABEL org.opencontainers.image.title="sequela" \
      org.opencontainers.image.description="Complex event processing for Kafka" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /kerberos /
COPY --from=build /out/bin/sequela /usr/local/bin/sequela
COPY LICENSE /usr/share/doc/sequela/LICENSE
# A number, so that Kubernetes can check that it isn't root.
USER 65532:65532
# Loopback, the default, can't be reached from outside a container.
ENV SEQUELA__HTTP__LISTEN=[::]:9464
# Kerberos tickets are kept in memory, since no file may be written.
ENV KRB5CCNAME=MEMORY:sequela
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/sequela"]
CMD ["run", "--config", "/etc/sequela/sequela.yaml"]
