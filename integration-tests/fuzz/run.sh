#!/usr/bin/env bash
# Usage: run.sh TARGET SECONDS [libFuzzer option]...
# Builds a fuzz target on the stable toolchain and runs it; 0 seconds only builds it.
# Seeds are the lines of seeds/TARGET.txt or the files of seeds/TARGET/.
# An input that fails is saved in artifacts/. Needs a C++ compiler, for libFuzzer.
set -euo pipefail
cd "$(dirname "$0")"
target=$1
seconds=$2
shift 2

# Naming the host as the target keeps these flags away from build scripts and macros.
host=$(rustc --print host-tuple)
export RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
-Cllvm-args=-sanitizer-coverage-trace-compares"
cargo build --release --target "$host" --bin "$target"
((seconds > 0)) || exit 0

mkdir -p "corpus/$target" artifacts
arguments=(-max_total_time="$seconds" -timeout=20 -artifact_prefix="artifacts/$target-" -print_final_stats=1)
[[ ! -f dictionaries/$target.dict ]] || arguments+=(-dict="dictionaries/$target.dict")
arguments+=("$@" "corpus/$target")
[[ ! -d seeds/$target ]] || arguments+=("seeds/$target")
[[ ! -f seeds/$target.txt ]] || split -l 1 -a 3 "seeds/$target.txt" "corpus/$target/seed-"
exec "${CARGO_TARGET_DIR:-target}/$host/release/$target" "${arguments[@]}"
