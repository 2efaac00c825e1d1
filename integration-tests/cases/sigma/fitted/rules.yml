title: Shell
id: 11111111-0000-4000-8000-000000000001
author: [Team A, Team B]
tags: [attack.execution]
level: high
logsource: {product: windows, category: process_creation}
detection:
  s: {Image|endswith: '\cmd.exe', Hashes|contains: 'MD5='}
  condition: s
---
title: Administrator
name: administrator
level: medium
logsource: {product: windows, service: security}
detection:
  s: {User|expand: '%admins%', Host|expand: 'dc%any%', Share: 'C:\Data'}
  condition: s
---
title: Too slight
level: low
logsource: {product: windows, category: process_creation}
detection:
  s: {Image|endswith: '.exe'}
  condition: s
---
title: Another product
level: high
logsource: {product: linux}
detection:
  s: {Image|endswith: '.exe'}
  condition: s
---
title: Not the backup account
logsource: {product: windows}
filter:
  rules: [11111111-0000-4000-8000-000000000001]
  backup: {User|startswith: backup}
  condition: not backup
---
title: Two of the administrator
level: high
generate: true
correlation: {type: event_count, rules: [administrator], group-by: [Host], timespan: 1m, condition: {gte: 2}}
