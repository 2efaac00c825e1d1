#!/usr/bin/env bash
# Installs sequela from its packaged crate and from a git URL, removes the sources that it was built
# from, and runs COMMAND once for each, with SEQUELA_BIN naming the binary. PROFILE=dev builds faster.
#
#   install.sh COMMAND [ARGUMENT...]
set -euo pipefail

cd "$(dirname "$0")/../.."
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
# The usual target folder, so that the dependencies are built once.
flags=(--locked --profile "${PROFILE:-release}" --target-dir "${CARGO_TARGET_DIR:-$PWD/target}")

cargo package --package sequela --locked --no-verify --allow-dirty --target-dir "$folder/packaged"
tar -xzmf "$folder"/packaged/package/sequela-*.crate -C "$folder"
cargo install "${flags[@]}" --root "$folder/from-crate" --path "$folder"/sequela-*/
cargo install "${flags[@]}" --root "$folder/from-git" --git "file://$PWD" --rev "$(git rev-parse HEAD)" sequela
rm -rf "$folder"/sequela-*/

for root in from-crate from-git; do
  SEQUELA_BIN=$folder/$root/bin/sequela "$@"
done
