# Keeps each category of rules to the Sysmon events that it is about.
name: Sysmon
transformations:
  - type: add_condition
    conditions: {EventID: 1}
    rule_conditions: [{type: logsource, product: windows, category: process_creation}]
  - type: add_condition
    conditions: {EventID: 2}
    rule_conditions: [{type: logsource, product: windows, category: file_change}]
  - type: add_condition
    conditions: {EventID: 3}
    rule_conditions: [{type: logsource, product: windows, category: network_connection}]
  - type: add_condition
    conditions: {EventID: [4, 16]}
    rule_conditions: [{type: logsource, product: windows, category: sysmon_status}]
  - type: add_condition
    conditions: {EventID: 5}
    rule_conditions: [{type: logsource, product: windows, category: process_termination}]
  - type: add_condition
    conditions: {EventID: 6}
    rule_conditions: [{type: logsource, product: windows, category: driver_load}]
  - type: add_condition
    conditions: {EventID: 7}
    rule_conditions: [{type: logsource, product: windows, category: image_load}]
  - type: add_condition
    conditions: {EventID: 8}
    rule_conditions: [{type: logsource, product: windows, category: create_remote_thread}]
  - type: add_condition
    conditions: {EventID: 9}
    rule_conditions: [{type: logsource, product: windows, category: raw_access_thread}]
  - type: add_condition
    conditions: {EventID: 10}
    rule_conditions: [{type: logsource, product: windows, category: process_access}]
  - type: add_condition
    conditions: {EventID: 11}
    rule_conditions: [{type: logsource, product: windows, category: file_event}]
  - type: add_condition
    conditions: {EventID: [12, 13, 14]}
    rule_conditions: [{type: logsource, product: windows, category: registry_event}]
  - type: add_condition
    conditions: {EventID: 12}
    rule_conditions: [{type: logsource, product: windows, category: registry_add}]
  - type: add_condition
    conditions: {EventID: 12}
    rule_conditions: [{type: logsource, product: windows, category: registry_delete}]
  - type: add_condition
    conditions: {EventID: 13}
    rule_conditions: [{type: logsource, product: windows, category: registry_set}]
  - type: add_condition
    conditions: {EventID: 14}
    rule_conditions: [{type: logsource, product: windows, category: registry_rename}]
  - type: add_condition
    conditions: {EventID: 15}
    rule_conditions: [{type: logsource, product: windows, category: create_stream_hash}]
  - type: add_condition
    conditions: {EventID: [17, 18]}
    rule_conditions: [{type: logsource, product: windows, category: pipe_created}]
  - type: add_condition
    conditions: {EventID: [19, 20, 21]}
    rule_conditions: [{type: logsource, product: windows, category: wmi_event}]
  - type: add_condition
    conditions: {EventID: 22}
    rule_conditions: [{type: logsource, product: windows, category: dns_query}]
  - type: add_condition
    conditions: {EventID: [23, 26]}
    rule_conditions: [{type: logsource, product: windows, category: file_delete}]
  - type: add_condition
    conditions: {EventID: 24}
    rule_conditions: [{type: logsource, product: windows, category: clipboard_capture}]
  - type: add_condition
    conditions: {EventID: 25}
    rule_conditions: [{type: logsource, product: windows, category: process_tampering}]
  - type: add_condition
    conditions: {EventID: 29}
    rule_conditions: [{type: logsource, product: windows, category: file_executable_detected}]
  - type: add_condition
    conditions: {EventID: 255}
    rule_conditions: [{type: logsource, product: windows, category: sysmon_error}]
