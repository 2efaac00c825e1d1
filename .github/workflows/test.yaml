# Every linter and test. Redpanda is the shared broker; tests that restart a broker start Apache Kafka.
# actionlint checks this file. It has never run.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            .cache
          key: tools-${{ hashFiles('Cargo.lock', 'integration-tests/**/*.sh') }}
      - run: .ci/run
        env:
          SEQUELA_TEST_REDPANDA: "1"
