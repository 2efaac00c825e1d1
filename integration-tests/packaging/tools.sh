#!/usr/bin/env bash
# Prints the path of a tool that the deployment tests run. One that isn't on the PATH is unpacked
# into the cache: Prometheus from Debian, because conda-forge's lacks promtool, and the rest from
# conda-forge.
#
#   tools.sh helm | kubectl | kube-apiserver | etcd | prometheus | promtool | docker-compose | actionlint
#   tools.sh --lacking TOOL...     prints those of conda-forge's that can't be had
set -euo pipefail

tools=${SEQUELA_TEST_CACHE:-$(cd "$(dirname "$0")/../.." && pwd)/.cache}/deploy-tools
if [[ $1 == --lacking ]]; then
  for tool in "${@:2}"; do
    command -v "$tool" >/dev/null || command -v micromamba >/dev/null || [[ -x $tools/bin/$tool ]] || echo "$tool"
  done
  exit
fi
if command -v "$1"; then exit; fi

mkdir -p "$(dirname "$tools")"
exec 9>"$tools.lock"
if command -v flock >/dev/null; then flock 9; fi
if [[ $1 == prom* ]]; then
  if [[ ! -x $tools-prometheus/usr/bin/$1 ]]; then
    mkdir -p "$tools-prometheus"
    cd "$tools-prometheus"
    # From Debian 13 on, promtool is a package of its own.
    apt-get download promtool >/dev/null 2>&1 || true
    apt-get download prometheus >&2 || { echo "The tests need $1 (Debian: prometheus)." >&2; exit 1; }
    for package in ./*.deb; do dpkg --extract "$package" .; done
  fi
  echo "$tools-prometheus/usr/bin/$1"
  exit
fi

if [[ ! -f $tools/complete || ! -x $tools/bin/$1 ]]; then
  command -v micromamba >/dev/null || { echo "The tests need $1, or micromamba to install it." >&2; exit 1; }
  rm -rf "$tools"
  micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
    kubernetes-helm kubernetes-client kubernetes-server etcd docker-compose actionlint >&2
  touch "$tools/complete"
fi
echo "$tools/bin/$1"
