#!/usr/bin/env bash
# Runs a command with SEQUELA_TEST_BROKERS naming a broker that lives only as long as the command.
# If that variable is already set, its broker is used. See kafka.sh for the other variables.
#
#   with-kafka.sh COMMAND [ARGUMENT...]
set -euo pipefail

if [[ -n ${SEQUELA_TEST_BROKERS:-} ]]; then exec "$@"; fi

read -r port controller_port < <(python3 -c '
import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(server.getsockname()[1] for server in held))')

folder=$(mktemp -d)
touch "$folder/log"
"$(dirname "$0")/kafka.sh" "$folder" "$port" "$controller_port" >>"$folder/log" 2>&1 &
broker=$!
trap '{ kill -9 $broker && wait $broker; } 2>/dev/null || true; rm -rf "$folder"' EXIT

until grep -q 'Kafka Server started' "$folder/log"; do
  if ! kill -0 $broker 2>/dev/null; then
    echo "The broker did not start:" >&2
    tail -n 30 "$folder/log" >&2
    exit 1
  fi
  sleep 0.2
done

SEQUELA_TEST_BROKERS=127.0.0.1:$port SEQUELA_TEST_BROKER_PID=$broker "$@"
