#!/usr/bin/env bash
# Builds docker/Dockerfile with podman, as localhost/sequela. It pulls no image: both bases are
# made here, which needs root. PROFILE=dev builds faster.
set -euo pipefail

cd "$(dirname "$0")/../.."
for tool in podman runc debootstrap; do
  command -v $tool >/dev/null || { echo "This needs $tool (Debian: $tool)." >&2; exit 1; }
done

folder=$(mktemp -d)
podman() { command podman --runtime runc "$@"; }
trap 'rm -rf "$folder"' EXIT
flags=(--network=host --ulimit nofile=4096:4096 --ulimit nproc=4096:4096)

if ! podman image exists localhost/sequela-base; then
  debootstrap --variant=minbase --include=ca-certificates,libssl3 bookworm "$folder/root" >/dev/null
  tar -C "$folder/root" -c . | podman import - localhost/sequela-base
fi
if ! podman image exists localhost/sequela-builder; then
  # This machine's certificates, so that cargo trusts what it trusts out here.
  mkdir "$folder/builder"
  cp /etc/ssl/certs/ca-certificates.crt "$folder/builder"
  podman build "${flags[@]}" --pull=never --tag localhost/sequela-builder --file - "$folder/builder" <<'END'
FROM localhost/sequela-base
RUN apt-get update -qq && apt-get install -qq --no-install-recommends g++ make pkg-config libssl-dev
COPY ca-certificates.crt /etc/ssl/certs/
ENV PATH=/rust/bin:/usr/sbin:/usr/bin:/sbin:/bin
END
fi
podman build "${flags[@]}" --pull=never --layers=false --volume "$(rustc --print sysroot):/rust:ro" \
  --build-arg BUILDER=localhost/sequela-builder --build-arg BASE=localhost/sequela-base \
  --build-arg "PROFILE=${PROFILE:-release}" --file docker/Dockerfile --tag localhost/sequela .
