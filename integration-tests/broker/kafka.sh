#!/usr/bin/env bash
# Runs one Apache Kafka broker on loopback, in the foreground. It needs Java 17 and Maven.
#
#   kafka.sh FOLDER PORT CONTROLLER_PORT
#
# FOLDER keeps the data, so running it again is a restart. FOLDER/extra.properties overrides the
# settings below, and FOLDER/format.arguments, one a line, goes to the storage tool. The settings
# may name the classes in plugins/.
# SEQUELA_TEST_KAFKA chooses another release, such as 3.9.2.
# KAFKA_JAVA_OPTIONS replaces the JVM's options, which favour a quick start over speed.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
folder=$1 port=$2 controller_port=$3
release=${SEQUELA_TEST_KAFKA:-4.4.0}
jars=${SEQUELA_TEST_CACHE:-$here/../../.cache}/kafka-$release

need() {
  command -v "$1" >/dev/null || { echo "A test broker needs $1 (Debian: $2)." >&2; exit 1; }
}

need java default-jdk-headless
if [[ ! -d $jars ]]; then
  need mvn maven
  # Several tests may get here at once. Only a whole download gets the name.
  mkdir -p "$(dirname "$jars")"
  exec 9>"$jars.lock"
  if command -v flock >/dev/null; then flock 9; fi
  if [[ ! -d $jars ]]; then
    mvn -q -B -f "$here/pom.xml" dependency:copy-dependencies -Dkafka.release="$release" \
      -DoutputDirectory="$jars.$$"
    mv "$jars.$$" "$jars"
  fi
  exec 9>&-
fi

mkdir -p "$folder"
touch "$folder/extra.properties" "$folder/format.arguments"
cat - "$folder/extra.properties" >"$folder/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
log.dirs=$folder/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
auto.create.topics.enable=false
# So that tests don't wait.
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=16777216
broker.heartbeat.interval.ms=500
# So that a starved broker doesn't lose its own partitions.
broker.session.timeout.ms=120000
# Test events carry old timestamps.
log.retention.ms=-1
END

classes="$jars/*"
if grep -q '=plugins\.' "$folder/extra.properties"; then
  javac -Xlint:all,-classfile,-path -Werror -proc:none -cp "$classes" -d "$folder/classes" "$here"/plugins/*.java
  classes+=":$folder/classes"
fi

quick="-Xmx768m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
if [[ ! -d $folder/data ]]; then
  arguments=()
  while read -r argument; do arguments+=("$argument"); done <"$folder/format.arguments"
  # shellcheck disable=SC2086 # The options are separate words.
  java $quick -cp "$classes" kafka.tools.StorageTool format -t 5L6g3nShT-eMCtK--X86sw \
    -c "$folder/server.properties" ${arguments[@]+"${arguments[@]}"}
fi
# shellcheck disable=SC2086 # The options are separate words.
exec java ${KAFKA_JAVA_OPTIONS:-$quick} -Djava.security.krb5.conf="$folder/krb5.conf" \
  -cp "$classes" kafka.Kafka "$folder/server.properties"
