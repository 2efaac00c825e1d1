# In every test, events arrive out of order.
streams:
  app: {time: t, lateness: 30s}
  network: {time: t, lateness: 30s}
sigma:
  - {rules: correlations, from: app, into: incidents, logsource: {product: app}}
  - {rules: correlations, from: network, into: incidents, logsource: {product: network}}
tests:
  - name: event_count slides, fires once and uses up its events
    given:
      - app: {t: 12000, is: tick, user: Ann}
      - app: {t: 0, is: tick, user: ann}
      - app: {t: 14000, is: tick, user: ann}
      - app: {t: 13000, is: tick, user: ANN}
      - app: {t: 9000, is: tick, user: ann}
      - app: {t: 10000, is: tick, user: bob}
      - app: {t: 11000, is: tick}
      - app: {t: 15000, is: tick, user: ann}
    expect:
      incidents:
        - rule: {id: null, title: ticks, level: null, author: null, tags: []}
          group: {user: ANN}
          count: 3
          start: '1970-01-01T00:00:09.000Z'
          end: '1970-01-01T00:00:13.000Z'
          events: [{t: 9000, is: tick, user: ann}, {t: 12000, is: tick, user: Ann}, {t: 13000, is: tick, user: ANN}]
  - name: an alert holds the newest ten events
    compare: listed_fields
    given:
      - app: [{t: 12, is: rare}, {t: 11, is: rare}, {t: 10, is: rare}, {t: 9, is: rare}, {t: 8, is: rare}, {t: 7, is: rare}]
      - app: [{t: 1, is: rare}, {t: 2, is: rare}, {t: 3, is: rare}, {t: 4, is: rare}, {t: 5, is: rare}, {t: 6, is: rare}]
    expect:
      incidents:
        - rule: {title: dozen}
          group: {}
          count: 12
          start: '1970-01-01T00:00:00.001Z'
          events: [{t: 3}, {t: 4}, {t: 5}, {t: 6}, {t: 7}, {t: 8}, {t: 9}, {t: 10}, {t: 11}, {t: 12}]
  - name: value_count counts what differs, case and spelling aside
    compare: listed_fields
    given:
      - app: {t: 5000, is: probe, user: ann, host: b, port: 22}
      - app: {t: 1000, is: probe, user: ann, host: a, port: 22}
      - app: {t: 2000, is: probe, user: ann, host: A, port: '22'}
      - app: {t: 4000, is: probe, user: ann, host: a, port: 80}
      - app: {t: 3000, is: probe, user: ann, host: c}
    expect:
      incidents: [{rule: {title: scan}, count: 3, end: '1970-01-01T00:00:05.000Z'}]
  - name: temporal needs each rule within the timespan, in any order
    compare: listed_fields
    given:
      - app: {t: 11000, is: a, user: ann}
      - app: {t: 1000, is: c, user: ann}
      - app: {t: 6000, is: b, user: ann}
      - app: {t: 11001, is: a, user: bob}
      - app: {t: 1000, is: c, user: bob}
      - app: {t: 6000, is: b, user: bob}
      - app: {t: 7000, is: b, user: bob}
    expect:
      incidents: [{rule: {title: any_order}, group: {user: ann}, count: 3, events: [{is: c}, {is: b}, {is: a}]}]
  - name: temporal_ordered goes by the events' times, not their arrival
    compare: listed_fields
    given:
      - app: {t: 3000, is: z, user: ann}
      - app: {t: 2000, is: y, user: ann}
      - app: {t: 1000, is: x, user: ann}
      - app: {t: 4000, is: z, user: ann}
      - app: {t: 2000, is: x, user: bob}
      - app: {t: 1000, is: y, user: bob}
      - app: {t: 3000, is: z, user: bob}
    expect:
      incidents:
        - {rule: {title: in_order}, group: {user: ann}, count: 3, start: '1970-01-01T00:00:01.000Z', events: [{is: x}, {is: y}, {is: z}]}
  - name: temporal_ordered with a condition takes some of its rules
    compare: listed_fields
    given:
      - app: {t: 3000, is: z, team: red}
      - app: {t: 1000, is: y, team: red}
      - app: {t: 2000, is: x, team: blue}
      - app: {t: 1000, is: z, team: blue}
    expect:
      incidents:
        - {rule: {title: two_in_order}, group: {team: red}, count: 2, end: '1970-01-01T00:00:03.000Z', events: [{is: y}, {is: z}]}
  - name: value_sum adds what is in the window
    compare: listed_fields
    given:
      - app: {t: 12000, is: sent, user: ann, bytes: '50.5'}
      - app: {t: 0, is: sent, user: ann, bytes: 90}
      - app: {t: 13000, is: sent, user: ann, bytes: 60}
      - app: {t: 11000, is: sent, user: ann, bytes: 50}
    expect:
      incidents: [{rule: {title: volume}, count: 100.5, events: [{t: 11000}, {t: 12000}]}]
  - name: value_avg
    compare: listed_fields
    given:
      - app: {t: 3000, is: took, user: ann, ms: 120}
      - app: {t: 1000, is: took, user: ann, ms: 10}
      - app: {t: 2000, is: took, user: ann, ms: 80}
    expect:
      incidents: [{rule: {title: mean}, count: 70, end: '1970-01-01T00:00:03.000Z'}]
  - name: value_percentile
    compare: listed_fields
    given:
      - app: {t: 3000, is: took, team: red, ms: 90}
      - app: {t: 2000, is: took, team: red, ms: 20}
      - app: {t: 1000, is: took, team: red, ms: 10}
    expect:
      incidents: [{rule: {title: tail}, count: 55, end: '1970-01-01T00:00:03.000Z'}]
  - name: a chain groups by its own fields, and only its end raises an alert
    compare: listed_fields
    given:
      - app: {t: 5000, is: ok, user: ann, host: h1}
      - app: {t: 2000, is: fail, user: ann, host: h1}
      - app: {t: 1000, is: fail, user: ann, host: h1}
      - app: {t: 1000, is: fail, user: bob, host: h2}
      - app: {t: 3000, is: fail, user: bob, host: h2}
      - app: {t: 2000, is: ok, user: bob, host: h2}
    expect:
      incidents:
        - {rule: {title: break_in}, group: {user: ann, host: h1}, events: [{rule: {title: fails}, count: 2}, {is: ok}]}
  - name: aliases tie the fields of two streams
    compare: listed_fields
    given:
      - network: {t: 4000, is: connect, source: {ip: 10.0.0.1}}
      - network: {t: 3000, is: connect, source: {ip: 10.0.0.9}, destination: {ip: 10.0.0.2}}
      - app: {t: 2000, is: error, destination: {ip: 10.0.0.2}}
      - app: {t: 1000, is: error, destination: {ip: 10.0.0.1}}
    expect:
      incidents: [{rule: {title: call_back}, group: {inside: 10.0.0.1}, count: 2, events: [{is: error}, {is: connect}]}]
