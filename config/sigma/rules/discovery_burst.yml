title: Several discovery tools on one computer
id: 2c9b8a44-6e0d-4f7b-8c35-5a4d9e7f1b22
author: The sequela project
tags: [attack.discovery]
correlation:
  type: value_count
  rules: [discovery_tool]
  group-by: [Computer]
  timespan: 5m
  condition: {field: Image, gte: 3}
level: medium
---
title: A discovery tool
name: discovery_tool
logsource:
  product: windows
  category: process_creation
detection:
  selection:
    Image|endswith: ['\whoami.exe', '\nltest.exe', '\ipconfig.exe', '\quser.exe', '\systeminfo.exe']
  condition: selection
level: informational
