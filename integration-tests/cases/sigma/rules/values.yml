title: plain
logsource: {product: test}
detection:
  s: {user: Admin}
  condition: s
---
title: beyond_ascii
logsource: {product: test}
detection:
  s: {city: Überlingen}
  condition: s
---
title: number
logsource: {product: test}
detection:
  s: {code: [4625, '17', 0x20]}
  condition: s
---
title: boolean
logsource: {product: test}
detection:
  s: {signed: false}
  condition: s
---
title: wildcards
logsource: {product: test}
detection:
  s: {file: 'pro?.*.tmp'}
  condition: s
---
title: escapes
logsource: {product: test}
detection:
  s: {path: ['a\*b', 'c\\*', 'd\e\\f', '50%_']}
  condition: s
---
title: quotes
logsource: {product: test}
detection:
  s: {"odd` name": "x') OR TRUE -- $v1"}
  condition: s
---
title: ends
logsource: {product: test}
detection:
  s: {a|startswith: 'ab', b|endswith: '\z', c|contains: 'mid'}
  condition: s
---
title: all_values
logsource: {product: test}
detection:
  s: {line|contains|all: [one, two]}
  condition: s
---
title: cased
logsource: {product: test}
detection:
  s: {word|cased|contains: Abc}
  condition: s
---
title: not_equal
logsource: {product: test}
detection:
  s: {kind: door, state|neq: [open, ajar]}
  condition: s
---
title: exists
logsource: {product: test}
detection:
  s: {here|exists: true, gone|exists: false}
  condition: s
---
title: null_and_empty
logsource: {product: test}
detection:
  s: {nothing: null, blank: ''}
  condition: s
---
title: windash
logsource: {product: test}
detection:
  s: {args|windash|contains: ' -a-b -c'}
  condition: s
---
title: regex
logsource: {product: test}
detection:
  s: {text|re: '^ab[\w-]{2}\d+x{y}$'}
  condition: s
---
title: regex_flags
logsource: {product: test}
detection:
  s: {body|re|i|m|s: '^begin.end$'}
  condition: s
---
title: base64
logsource: {product: test}
detection:
  s: {blob|base64: secret}
  condition: s
---
title: base64_offset
logsource: {product: test}
detection:
  s: {data|base64offset|contains: /bin/sh}
  condition: s
---
title: wide
logsource: {product: test}
detection:
  s: {encoded|wide|base64offset|contains: echo}
  condition: s
---
title: utf16
logsource: {product: test}
detection:
  le: {le|utf16le|base64: ab}
  be: {be|utf16be|base64: ab}
  marked: {marked|utf16|base64: ab}
  condition: 1 of them
---
title: numeric
logsource: {product: test}
detection:
  s: {size|gt: 10, size|lte: 20.5, rank|gte: 1, rank|lt: 3}
  condition: s
---
title: time_parts
logsource: {product: test}
detection:
  s: {at|year: 2025, at|month: 3, at|day: 9, at|hour: 23, at|minute: 59}
  w: {on|week: 11}
  condition: s or w
---
title: cidr
logsource: {product: test}
detection:
  s: {ip|cidr: [10.1.0.0/17, '2001:db8::/32']}
  condition: s
---
title: field_reference
logsource: {product: test}
detection:
  s: {actor|fieldref: target}
  n: {child|fieldref|startswith: parent, child|fieldref|neq: parent}
  condition: s or n
---
title: keywords
logsource: {product: test}
detection:
  s: ['evil\tool', 'k?y*word']
  condition: s
---
title: all_keywords
logsource: {product: test}
detection:
  s: {'|all': [alpha, 7007]}
  condition: s
---
title: nested
logsource: {product: test}
detection:
  s: {process.parent.name: init}
  condition: s
---
title: list_of_maps
logsource: {product: test}
detection:
  s: [{m: 1, n: 2}, {o: 3}]
  condition: s
---
title: negation
logsource: {product: test}
detection:
  s: {job: run}
  f: {owner|startswith: svc}
  condition: s and not f
---
title: precedence
logsource: {product: test}
detection:
  a: {pa: 1}
  b: {pb: 1}
  c: {pc: 1}
  condition: a or b and not c
---
title: quantifiers
logsource: {product: test}
detection:
  sel_1: {q1: 1}
  sel_2: {q2: 1}
  a_not_x: {q3: 1}
  b_not_y: {q4: 1}
  condition: all of sel_* and not (1 of *_not_*)
---
title: them
logsource: {product: test}
detection:
  a: {ta: 1}
  _b: {tb: 1}
  condition: all of them
---
title: conditions
logsource: {product: test}
detection:
  a: {ca: 1}
  b: {cb: 1}
  condition: [a, b]
