sigma:
  - rules: fitted
    from: logs
    into: findings
    logsource: {product: windows}
    pipelines: [fitted/pipeline.yml]
    min_level: medium
tests:
  - name: an alert has the rule and the event, and a filter holds one back
    given:
      - logs: {kind: process_creation, process: {executable: 'C:\cmd.exe'}}
      - logs: {kind: process_creation, process: {executable: 'C:\cmd.exe'}, user: {target: backup2}}
      - logs: {kind: file_event, process: {executable: 'C:\cmd.exe'}}
      - logs: {kind: process_creation, Image: 'C:\cmd.exe'}
    expect:
      findings:
        - rule: {id: 11111111-0000-4000-8000-000000000001, title: Shell, level: high, author: 'Team A, Team B', tags: [attack.execution]}
          event: {kind: process_creation, process: {executable: 'C:\cmd.exe'}}
  - name: placeholders are filled, and a correlation's fields are mapped too
    compare: listed_fields
    given:
      - logs: {user: {name: root}, host: {name: dc1}, winlog: {Share: /mnt/c/data}}
      - logs: {user: {name: ann}, host: {name: dc1}, winlog: {Share: /mnt/c/data}}
      - logs: {user: {name: root}, host: {name: ws1}, winlog: {Share: /mnt/c/data}}
      - logs: {user: {target: adm_bob}, host: {name: dc1}, winlog: {Share: /mnt/c/data}}
    expect:
      findings:
        - {rule: {title: Administrator}, event: {user: {name: root}}}
        - {rule: {title: Administrator}, event: {user: {target: adm_bob}}}
        - {rule: {title: Two of the administrator}, group: {Host: dc1}, count: 2}
