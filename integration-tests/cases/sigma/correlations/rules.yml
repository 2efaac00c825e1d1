title: tick
name: tick
logsource: {product: app}
detection: {s: {is: tick}, condition: s}
---
title: fail
name: fail
logsource: {product: app}
detection: {s: {is: fail}, condition: s}
---
title: ok
name: ok
logsource: {product: app}
detection: {s: {is: ok}, condition: s}
---
title: probe
name: probe
logsource: {product: app}
detection: {s: {is: probe}, condition: s}
---
title: a
name: a
logsource: {product: app}
detection: {s: {is: a}, condition: s}
---
title: b
name: b
logsource: {product: app}
detection: {s: {is: b}, condition: s}
---
title: c
name: c
logsource: {product: app}
detection: {s: {is: c}, condition: s}
---
title: x
name: x
logsource: {product: app}
detection: {s: {is: x}, condition: s}
---
title: y
name: y
logsource: {product: app}
detection: {s: {is: y}, condition: s}
---
title: z
name: z
logsource: {product: app}
detection: {s: {is: z}, condition: s}
---
title: sent
name: sent
logsource: {product: app}
detection: {s: {is: sent}, condition: s}
---
title: took
name: took
logsource: {product: app}
detection: {s: {is: took}, condition: s}
---
title: rare
name: rare
logsource: {product: app}
detection: {s: {is: rare}, condition: s}
---
title: connect
name: connect
logsource: {product: network}
detection: {s: {is: connect}, condition: s}
---
title: error
name: error
logsource: {product: app}
detection: {s: {is: error}, condition: s}
---
title: ticks
name: ticks
correlation:
  type: event_count
  rules: [tick]
  group-by: [user]
  timespan: 10s
  condition: {gte: 3}
---
title: dozen
name: dozen
correlation:
  type: event_count
  rules: [rare]
  timespan: 1m
  condition: {gt: 11, lte: 12}
---
title: scan
name: scan
correlation:
  type: value_count
  rules: [probe]
  group-by: [user]
  timespan: 10s
  condition: {field: [host, port], gt: 2}
---
title: any_order
name: any_order
correlation:
  type: temporal
  rules: [a, b, c]
  group-by: [user]
  timespan: 10s
---
title: in_order
name: in_order
correlation:
  type: temporal_ordered
  rules: [x, y, z]
  group-by: [user]
  timespan: 10s
---
title: two_in_order
name: two_in_order
correlation:
  type: temporal_ordered
  rules: [x, y, z]
  group-by: [team]
  timespan: 10s
  condition: {gte: 2}
---
title: volume
name: volume
correlation:
  type: value_sum
  rules: [sent]
  group-by: [user]
  timespan: 10s
  condition: {field: bytes, gt: 100}
---
title: mean
name: mean
correlation:
  type: value_avg
  rules: [took]
  group-by: [user]
  timespan: 10s
  condition: {field: ms, gte: 50}
---
title: tail
name: tail
correlation:
  type: value_percentile
  rules: [took]
  group-by: [team]
  timespan: 10s
  condition: {field: ms, percentile: 75, gte: 50}
---
title: fails
name: fails
correlation:
  type: event_count
  rules: [fail]
  group-by: [host]
  timespan: 10s
  condition: {gte: 2}
---
title: break_in
name: break_in
correlation:
  type: temporal_ordered
  rules: [fails, ok]
  group-by: [user, host]
  timespan: 10s
---
title: call_back
name: call_back
correlation:
  type: temporal
  rules: [error, connect]
  group-by: [inside]
  timespan: 10s
  aliases: {inside: {error: destination.ip, connect: source.ip}}
