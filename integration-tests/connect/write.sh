#!/usr/bin/env bash
# Usage: write.sh BROKERS PREFIX
# Runs WriteChanges.java, after the compiler's lints. It needs Java 17 and Maven.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
jars=${SEQUELA_TEST_CACHE:-$here/../../.cache}/connect-$(cksum <"$here/pom.xml" | cut -d' ' -f1)
if [[ ! -d $jars ]]; then
  # Only a whole download gets the name.
  mvn -q -B -f "$here/pom.xml" dependency:copy-dependencies -DoutputDirectory="$jars.$$"
  mv "$jars.$$" "$jars"
fi

classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT
quick=-XX:TieredStopAtLevel=1
javac -J$quick -Xlint:all,-classfile -Werror -cp "$jars/*" -d "$classes" "$here/WriteChanges.java"
java $quick -cp "$jars/*:$classes" WriteChanges "$@"
