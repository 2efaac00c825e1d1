#!/usr/bin/env bash
# Builds a release from git into the test cache, unless it is there, and prints its binary's path.
#
#   build.sh COMMIT
set -euo pipefail

cd "$(dirname "$0")/../.."
commit=$1
folder=${SEQUELA_TEST_CACHE:-$PWD/.cache}/release-$commit

mkdir -p "$folder"
exec 9>"$folder/lock"
if command -v flock >/dev/null; then flock 9; fi
if [[ ! -x $folder/sequela ]]; then
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "This clone lacks the release's commit $commit. Run \`git fetch --unshallow\`." >&2
    exit 1
  fi
  mkdir -p "$folder/source"
  git archive "$commit" | tar -x -C "$folder/source"
  cargo build --locked --release --package sequela \
    --manifest-path "$folder/source/Cargo.toml" --target-dir "$folder/target" >&2 9>&-
  # Only a whole build gets the name.
  ln "$folder/target/release/sequela" "$folder/sequela"
fi
echo "$folder/sequela"
