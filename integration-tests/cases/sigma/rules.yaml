sigma:
  - {rules: rules, from: events, into: alerts}
tests:
  - name: plain
    compare: listed_fields
    given:
      - events: {case: 1, user: 'ADMIN'}
      - events: {case: 2, user: ['x', 'admin']}
      - events: {case: 3, user: 'admins'}
      - events: {case: 4, user: []}
      - events: {case: 5}
    expect:
      alerts:
        - {rule: {title: plain}, event: {case: 1}}
        - {rule: {title: plain}, event: {case: 2}}
  - name: beyond ascii
    compare: listed_fields
    given:
      - events: {case: 1, city: 'üBERLINGEN'}
      - events: {case: 2, city: 'Uberlingen'}
    expect:
      alerts:
        - {rule: {title: beyond_ascii}, event: {case: 1}}
  - name: number
    compare: listed_fields
    given:
      - events: {case: 1, code: 4625}
      - events: {case: 2, code: '4625'}
      - events: {case: 3, code: 4625.0}
      - events: {case: 4, code: 17}
      - events: {case: 5, code: 32}
      - events: {case: 6, code: '0x20'}
      - events: {case: 7, code: 46250}
    expect:
      alerts:
        - {rule: {title: number}, event: {case: 1}}
        - {rule: {title: number}, event: {case: 2}}
        - {rule: {title: number}, event: {case: 3}}
        - {rule: {title: number}, event: {case: 4}}
        - {rule: {title: number}, event: {case: 5}}
        - {rule: {title: number}, event: {case: 6}}
  - name: boolean
    compare: listed_fields
    given:
      - events: {case: 1, signed: false}
      - events: {case: 2, signed: 'False'}
      - events: {case: 3, signed: true}
    expect:
      alerts:
        - {rule: {title: boolean}, event: {case: 1}}
        - {rule: {title: boolean}, event: {case: 2}}
  - name: wildcards
    compare: listed_fields
    given:
      - events: {case: 1, file: 'prog.a.b.TMP'}
      - events: {case: 2, file: 'proé..tmp'}
      - events: {case: 3, file: 'pro.a.tmp'}
      - events: {case: 4, file: 'prog.tmp'}
    expect:
      alerts:
        - {rule: {title: wildcards}, event: {case: 1}}
        - {rule: {title: wildcards}, event: {case: 2}}
  - name: escapes
    compare: listed_fields
    given:
      - events: {case: 1, path: 'a*b'}
      - events: {case: 2, path: 'c\x'}
      - events: {case: 3, path: 'd\e\f'}
      - events: {case: 4, path: '50%_'}
      - events: {case: 5, path: 'axb'}
      - events: {case: 6, path: 'cx'}
      - events: {case: 7, path: '500x'}
    expect:
      alerts:
        - {rule: {title: escapes}, event: {case: 1}}
        - {rule: {title: escapes}, event: {case: 2}}
        - {rule: {title: escapes}, event: {case: 3}}
        - {rule: {title: escapes}, event: {case: 4}}
  - name: quotes
    compare: listed_fields
    given:
      - events: {case: 1, 'odd` name': "x') or true -- $v1"}
      - events: {case: 2, 'odd` name': 'x'}
    expect:
      alerts:
        - {rule: {title: quotes}, event: {case: 1}}
  - name: ends
    compare: listed_fields
    given:
      - events: {case: 1, a: 'abc', b: 'y\z', c: 'amidst'}
      - events: {case: 2, a: 'cab', b: 'y\z', c: 'mid'}
      - events: {case: 3, a: 'ab', b: '\zy', c: 'mid'}
    expect:
      alerts:
        - {rule: {title: ends}, event: {case: 1}}
  - name: all values
    compare: listed_fields
    given:
      - events: {case: 1, line: 'two, one'}
      - events: {case: 2, line: ['one', 'two']}
      - events: {case: 3, line: 'one'}
    expect:
      alerts:
        - {rule: {title: all_values}, event: {case: 1}}
        - {rule: {title: all_values}, event: {case: 2}}
  - name: cased
    compare: listed_fields
    given:
      - events: {case: 1, word: 'xAbc'}
      - events: {case: 2, word: 'xabc'}
    expect:
      alerts:
        - {rule: {title: cased}, event: {case: 1}}
  - name: not equal
    compare: listed_fields
    given:
      - events: {case: 1, kind: 'door', state: 'shut'}
      - events: {case: 2, kind: 'door'}
      - events: {case: 3, kind: 'door', state: 'AJAR'}
    expect:
      alerts:
        - {rule: {title: not_equal}, event: {case: 1}}
        - {rule: {title: not_equal}, event: {case: 2}}
  - name: exists
    compare: listed_fields
    given:
      - events: {case: 1, here: ''}
      - events: {case: 2, here: null}
      - events: {case: 3, here: 1, gone: null}
      - events: {case: 4, here: 1, gone: 1}
    expect:
      alerts:
        - {rule: {title: exists}, event: {case: 1}}
        - {rule: {title: exists}, event: {case: 2}}
  - name: null and empty
    compare: listed_fields
    given:
      - events: {case: 1, blank: ''}
      - events: {case: 2, blank: '', nothing: null}
      - events: {case: 3, blank: ' '}
      - events: {case: 4, blank: '', nothing: ''}
    expect:
      alerts:
        - {rule: {title: null_and_empty}, event: {case: 1}}
        - {rule: {title: null_and_empty}, event: {case: 2}}
  - name: windash
    compare: listed_fields
    given:
      - events: {case: 1, args: 'x /a-b –c'}
      - events: {case: 2, args: 'x ―a-b —c'}
      - events: {case: 3, args: 'x -a/b -c'}
    expect:
      alerts:
        - {rule: {title: windash}, event: {case: 1}}
        - {rule: {title: windash}, event: {case: 2}}
  - name: regex
    compare: listed_fields
    given:
      - events: {case: 1, text: 'abc-12x{y}'}
      - events: {case: 2, text: 'ABc-12x{y}'}
    expect:
      alerts:
        - {rule: {title: regex}, event: {case: 1}}
  - name: regex flags
    compare: listed_fields
    given:
      - events: {case: 1, body: "x\nBEGIN\nend\ny"}
      - events: {case: 2, body: 'x begin end'}
    expect:
      alerts:
        - {rule: {title: regex_flags}, event: {case: 1}}
  - name: base64
    compare: listed_fields
    given:
      - events: {case: 1, blob: 'c2VjcmV0'}
      - events: {case: 2, blob: 'secret'}
    expect:
      alerts:
        - {rule: {title: base64}, event: {case: 1}}
  - name: base64 offset
    compare: listed_fields
    given:
      - events: {case: 1, data: 'L2Jpbi9zaA=='}
      - events: {case: 2, data: 'eC9iaW4vc2g='}
      - events: {case: 3, data: 'eHkvYmluL3NoIQ=='}
      - events: {case: 4, data: 'L2Jpbi9jaA=='}
    expect:
      alerts:
        - {rule: {title: base64_offset}, event: {case: 1}}
        - {rule: {title: base64_offset}, event: {case: 2}}
        - {rule: {title: base64_offset}, event: {case: 3}}
  - name: wide
    compare: listed_fields
    given:
      - events: {case: 1, encoded: 'IABlAGMAaABvACAA'}
      - events: {case: 2, encoded: 'ZWNobw=='}
    expect:
      alerts:
        - {rule: {title: wide}, event: {case: 1}}
  - name: utf16
    compare: listed_fields
    given:
      - events: {case: 1, le: 'YQBiAA=='}
      - events: {case: 2, be: 'AGEAYg=='}
      - events: {case: 3, marked: '//5hAGIA'}
      - events: {case: 4, le: 'AGEAYg=='}
    expect:
      alerts:
        - {rule: {title: utf16}, event: {case: 1}}
        - {rule: {title: utf16}, event: {case: 2}}
        - {rule: {title: utf16}, event: {case: 3}}
  - name: numeric
    compare: listed_fields
    given:
      - events: {case: 1, size: 20.5, rank: 1}
      - events: {case: 2, size: '11', rank: '2'}
      - events: {case: 3, size: 10, rank: 1}
      - events: {case: 4, size: 11, rank: 3}
    expect:
      alerts:
        - {rule: {title: numeric}, event: {case: 1}}
        - {rule: {title: numeric}, event: {case: 2}}
  - name: time parts
    compare: listed_fields
    given:
      - events: {case: 1, at: '2025-03-09T23:59:30Z'}
      - events: {case: 2, 'on': '2025-03-10T00:00:00Z'}
      - events: {case: 3, at: '2025-03-09T23:58:30Z'}
      - events: {case: 4, 'on': '2025-03-09T23:00:00Z'}
    expect:
      alerts:
        - {rule: {title: time_parts}, event: {case: 1}}
        - {rule: {title: time_parts}, event: {case: 2}}
  - name: cidr
    compare: listed_fields
    given:
      - events: {case: 1, ip: '10.1.127.9'}
      - events: {case: 2, ip: ['8.8.8.8', '2001:DB8::1']}
      - events: {case: 3, ip: '10.1.128.0'}
      - events: {case: 4, ip: '-'}
    expect:
      alerts:
        - {rule: {title: cidr}, event: {case: 1}}
        - {rule: {title: cidr}, event: {case: 2}}
  - name: field reference
    compare: listed_fields
    given:
      - events: {case: 1, actor: 'Ann', target: 'ann'}
      - events: {case: 2, child: 'a/b', parent: 'A'}
      - events: {case: 3, actor: 'ann'}
      - events: {case: 4, actor: 'ann', target: 'bob'}
      - events: {case: 5, child: 'a', parent: 'a'}
    expect:
      alerts:
        - {rule: {title: field_reference}, event: {case: 1}}
        - {rule: {title: field_reference}, event: {case: 2}}
  - name: keywords
    compare: listed_fields
    given:
      - events: {case: 1, deep: {list: ['an EVIL\tool here']}}
      - events: {case: 2, any: 'the key and word'}
      - events: {case: 3, 'evil\tool': 'x'}
      - events: {case: 4, one: 'key', two: 'word'}
    expect:
      alerts:
        - {rule: {title: keywords}, event: {case: 1}}
        - {rule: {title: keywords}, event: {case: 2}}
  - name: all keywords
    compare: listed_fields
    given:
      - events: {case: 1, p: 'alphabet', q: 170071}
      - events: {case: 2, p: 'alphabet'}
    expect:
      alerts:
        - {rule: {title: all_keywords}, event: {case: 1}}
  - name: nested
    compare: listed_fields
    given:
      - events: {case: 1, process: {parent: {name: 'init'}}}
      - events: {case: 2, process.parent.name: 'init'}
      - events: {case: 3, process: {name: 'init'}}
    expect:
      alerts:
        - {rule: {title: nested}, event: {case: 1}}
        - {rule: {title: nested}, event: {case: 2}}
  - name: list of maps
    compare: listed_fields
    given:
      - events: {case: 1, m: 1, n: 2}
      - events: {case: 2, o: 3}
      - events: {case: 3, m: 1}
    expect:
      alerts:
        - {rule: {title: list_of_maps}, event: {case: 1}}
        - {rule: {title: list_of_maps}, event: {case: 2}}
  - name: negation
    compare: listed_fields
    given:
      - events: {case: 1, job: 'run'}
      - events: {case: 2, job: 'run', owner: 'ann'}
      - events: {case: 3, job: 'run', owner: ['ann', 'svc1']}
    expect:
      alerts:
        - {rule: {title: negation}, event: {case: 1}}
        - {rule: {title: negation}, event: {case: 2}}
  - name: precedence
    compare: listed_fields
    given:
      - events: {case: 1, pa: 1, pc: 1}
      - events: {case: 2, pb: 1}
      - events: {case: 3, pb: 1, pc: 1}
    expect:
      alerts:
        - {rule: {title: precedence}, event: {case: 1}}
        - {rule: {title: precedence}, event: {case: 2}}
  - name: quantifiers
    compare: listed_fields
    given:
      - events: {case: 1, q1: 1, q2: 1}
      - events: {case: 2, q1: 1}
      - events: {case: 3, q1: 1, q2: 1, q4: 1}
    expect:
      alerts:
        - {rule: {title: quantifiers}, event: {case: 1}}
  - name: them
    compare: listed_fields
    given:
      - events: {case: 1, ta: 1}
      - events: {case: 2, tb: 1}
    expect:
      alerts:
        - {rule: {title: them}, event: {case: 1}}
  - name: conditions
    compare: listed_fields
    given:
      - events: {case: 1, ca: 1}
      - events: {case: 2, ca: 1, cb: 1}
      - events: {case: 3, cb: 2}
    expect:
      alerts:
        - {rule: {title: conditions}, event: {case: 1}}
        - {rule: {title: conditions}, event: {case: 2}}
