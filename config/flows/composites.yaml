# yaml-language-server: $schema=../schemas/patterns.schema.json
# Composites for other files to import.
composites:
  sum_pairs:
    parameters:
      within: duration
    inputs: [numbers]
    outputs: [sums]
    flow:
      - pattern: |
          PATTERN pairs := N[2] FROM numbers AS N
          WITHIN $within CONSUMING ALL
          SELECT SUM(N.value) AS value INTO sums

  odd_and_even_sums:
    parameters:
      within: {type: duration, default: 1m}
    inputs: [left, right]
    outputs: [odd, even]
    flow:
      - mixer: {from: [left, right], into: numbers}
      - composite: {use: sum_pairs, with: {within: $within}}
      - splitter:
          from: sums
          into: {odd: value % 2 != 0, even: value % 2 = 0}
