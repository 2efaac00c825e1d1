#!/usr/bin/env bash
# Usage: install.sh registry|client
# Installs Apicurio's schema registry, or the Python client, into the tests' cache unless it is
# there. Prints the path of the registry's jar, or of the client's interpreter.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${SEQUELA_TEST_CACHE:-$here/../../.cache}
version=2.3.1.Final

need() {
  command -v "$1" >/dev/null || { echo "The registry tests need $1 (Debian: $2)." >&2; exit 1; }
}

install_registry() {
  need mvn maven
  mvn -q -B dependency:copy -DoutputDirectory=. \
    -Dartifact="io.apicurio:apicurio-registry-app:$version:tar.gz:all"
  tar xzf ./*.tar.gz
  rm ./*.tar.gz
}

install_client() {
  need python3 python3-venv
  python3 -m venv .
  bin/pip install --quiet 'confluent-kafka[avro,protobuf,json]==2.16.*' types-protobuf
}

case $1 in
  registry) folder=$cache/apicurio-$version result=apicurio-registry-app-$version-runner.jar ;;
  client) folder=$cache/python-client result=bin/python ;;
  *) echo "Usage: install.sh registry|client" >&2; exit 2 ;;
esac

mkdir -p "$folder"
cd "$folder"
exec 9>lock
if command -v flock >/dev/null; then flock 9; fi
if [[ ! -f installed ]]; then
  "install_$1" >&2
  touch installed
fi
echo "$PWD/$result"
