streams:
  sysmon: {time: UtcTime}
sigma:
  - rules: rules
    from: sysmon
    into: alerts
    logsource: {product: windows}
    pipelines: [sysmon.yml]
    min_level: medium
tests:
  - name: an encoded command is reported at once, and discovery at its third tool
    compare: listed_fields
    given:
      - sysmon: {UtcTime: '2025-01-15 08:00:00.000', EventID: 1, Computer: ws1, Image: 'C:\Windows\System32\whoami.exe'}
      - sysmon: {UtcTime: '2025-01-15 08:00:05.000', EventID: 1, Computer: ws1, Image: 'C:\Windows\System32\nltest.exe'}
      - sysmon: {UtcTime: '2025-01-15 08:00:07.000', EventID: 5, Computer: ws1, Image: 'C:\Windows\System32\quser.exe'}
      - sysmon: {UtcTime: '2025-01-15 08:00:09.000', EventID: 1, Computer: ws1, Image: 'C:\Windows\System32\ipconfig.exe'}
      - sysmon: {UtcTime: '2025-01-15 08:01:00.000', EventID: 1, Computer: ws2, Image: 'C:\Tools\pwsh.exe', CommandLine: pwsh /Enc ZQBjAGgAbwA=}
    expect:
      alerts:
        - {rule: {title: Several discovery tools on one computer}, group: {Computer: ws1}, count: 3, end: '2025-01-15T08:00:09.000Z'}
        - {rule: {title: PowerShell with an encoded command, level: high}, event: {Computer: ws2}}
