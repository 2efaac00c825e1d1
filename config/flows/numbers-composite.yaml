# yaml-language-server: $schema=../schemas/patterns.schema.json
# The flow of numbers.yaml, with its middle as a composite from another file.
import: composites.yaml
streams:
  red_numbers: {time: ts}
  blue_numbers: {time: ts}
flow:
  - source: red_numbers
  - source: blue_numbers
  - composite:
      use: odd_and_even_sums
      with: {within: 10s}
      from: [red_numbers, blue_numbers]
      into: [odd_totals, even_totals]
  - sink: odd_totals
  - sink: even_totals
tests:
  - name: pairs follow time order across both streams
    given:
      - red_numbers: {ts: 1000, value: 1}
      - red_numbers: {ts: 4000, value: 30}
      - blue_numbers: {ts: 2000, value: 2}
      - blue_numbers: {ts: 3000, value: 40}
    expect:
      odd_totals: [{value: 3}]
      even_totals: [{value: 70}]
  - name: a number waits for its partner only as long as the parameter says
    given:
      - red_numbers: {ts: 1000, value: 1}
      - blue_numbers: {ts: 12000, value: 2}
      - blue_numbers: {ts: 13000, value: 4}
    expect:
      odd_totals: []
      even_totals: [{value: 6}]
