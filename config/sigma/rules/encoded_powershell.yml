title: PowerShell with an encoded command
id: 7d0c5f0e-3b1a-4c52-9a57-1f6e0b6c2a11
author: The sequela project
tags: [attack.execution]
logsource:
  product: windows
  category: process_creation
detection:
  selection:
    Image|endswith: ['\powershell.exe', '\pwsh.exe']
    CommandLine|contains|windash: ' -enc'
  filter_agent:
    ParentImage|startswith: 'C:\Program Files\Agent\'
  condition: selection and not filter_agent
level: high
