# yaml-language-server: $schema=../schemas/patterns.schema.json
# Two streams of numbers are mixed, summed in pairs, and split into odd and even sums.
streams:
  left_numbers: {time: ts}
  right_numbers: {time: ts}
flow:
  - source: {from: left_numbers, into: left}
  - source: {from: right_numbers, into: right}
  - mixer: {from: [left, right], into: numbers}
  - pattern: |
      PATTERN sum_pairs := N[2] FROM numbers AS N
      WITHIN 1 MINUTE CONSUMING ALL
      SELECT SUM(N.value) AS value INTO sums
  - splitter:
      from: sums
      into: {odd: value % 2 != 0, even: value % 2 = 0}
  - sink: {from: odd, into: odd_sums}
  - sink: {from: even, into: even_sums}
tests:
  - name: pairs follow time order across both streams
    given:
      - left_numbers: {ts: 1000, value: 1}
      - left_numbers: {ts: 4000, value: 30}
      - left_numbers: {ts: 5000, value: 500}
      - right_numbers: {ts: 2000, value: 2}
      - right_numbers: {ts: 3000, value: 40}
      - right_numbers: {ts: 6000, value: 601}
      - right_numbers: {ts: 7000, value: 7}
    expect:
      odd_sums: [{value: 3}, {value: 1101}]
      even_sums: [{value: 70}]
