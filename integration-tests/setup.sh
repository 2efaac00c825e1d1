#!/usr/bin/env bash
# Installs what the linters and tests need, and a bare Debian or Ubuntu with Rust lacks. Elsewhere
# it names what is missing. With nothing missing it changes nothing, and needs no root.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${SEQUELA_TEST_CACHE:-$root/.cache}
PATH=$cache/node/bin:$PATH:/usr/sbin
NODE_RELEASE=v20.20.2

has_node() { node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' && command -v npm; }
has_chromium() {
  [[ -n ${SEQUELA_TEST_CHROMIUM:-} ]] || command -v chromium || command -v chromium-browser ||
    command -v google-chrome
}
# Ubuntu packages Chromium only as a snap, which doesn't run in a container.
is_ubuntu() { grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; }
quietly() { "$@" >/dev/null 2>&1; }

missing=()
need() { quietly "${@:2}" || missing+=("$1"); }
need build-essential sh -c 'command -v make && command -v c++'
need pkg-config command -v pkg-config
need libssl-dev pkg-config --exists openssl
need libsasl2-dev pkg-config --exists libsasl2
need libsasl2-modules-gssapi-mit sh -c 'find /usr/lib* -maxdepth 3 -name libgssapiv2.so | grep .'
need krb5-user command -v kinit
need krb5-kdc command -v krb5kdc
need krb5-admin-server command -v kadmin.local
need openssl command -v openssl
need openjdk-17-jdk-headless sh -c 'javac -version 2>&1 | grep -E "^javac (1[7-9]|[2-9][0-9])"'
need maven command -v mvn
need python3-venv python3 -c 'import ensurepip'
quietly has_node || { need curl command -v curl; need ca-certificates test -s /etc/ssl/certs/ca-certificates.crt; }
is_ubuntu || need chromium has_chromium

as_root=()
((EUID == 0)) || as_root=(sudo)
if quietly command -v apt-get; then
  # The tests unpack Prometheus from its package, which needs the lists too.
  if ((${#missing[@]})) || ! { quietly command -v promtool || apt-cache show prometheus 2>/dev/null | grep . >/dev/null; }; then
    "${as_root[@]}" apt-get update -qq
  fi
  # From Debian 13 on, the default JDK is newer than 17, and the only one.
  quietly apt-cache show openjdk-17-jdk-headless || missing=("${missing[@]/openjdk-17/default}")
  if ((${#missing[@]})); then
    echo "Installing ${missing[*]}"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
  fi
elif ((${#missing[@]})); then
  echo "The tests need what Debian calls: ${missing[*]}" >&2
  exit 1
fi

quietly cargo clippy --version || rustup component add clippy
quietly cargo fmt --version || rustup component add rustfmt

# Debian 12 and Ubuntu 24.04 have Node 18, which Playwright has left behind.
if ! quietly has_node; then
  machine=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
  name=node-$NODE_RELEASE-$(uname -s | tr '[:upper:]' '[:lower:]')-$machine
  echo "Installing $name in $cache/node"
  mkdir -p "$cache/node"
  (
    cd "$cache/node"
    curl --fail --silent --show-error --location --remote-name-all \
      "https://nodejs.org/dist/$NODE_RELEASE/"{"$name.tar.gz",SHASUMS256.txt}
    sha256sum --check --ignore-missing --quiet SHASUMS256.txt
    tar -xzf "$name.tar.gz" --strip-components 1
    rm "$name.tar.gz"
  )
fi

if ! quietly has_chromium && [[ ! -e $cache/playwright/complete ]]; then
  make --silent --directory "$root" console-tools
  (cd "$root/integration-tests/console" &&
    PLAYWRIGHT_BROWSERS_PATH=$cache/playwright npx playwright-core install --with-deps --no-shell chromium)
  touch "$cache/playwright/complete"
fi
