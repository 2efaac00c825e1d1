name: An ECS-like source
priority: 10
vars:
  admins: [root, 'adm_*']
transformations:
  - id: starts
    type: add_condition
    template: true
    conditions: {kind: $category}
    rule_conditions: [{type: logsource, category: process_creation}]
  - type: drop_detection_item
    field_name_conditions: [{type: include_fields, fields: [Hashes]}]
  - {type: value_placeholders, include: [admins]}
  - {type: wildcard_placeholders}
  - type: replace_string
    regex: '^(\w):\\'
    replacement: '/mnt/\1/'
    field_name_conditions: [{type: include_fields, fields: [Share]}]
  - type: field_name_mapping
    mapping: {Image: process.executable, User: [user.name, user.target], Host: host.name}
  - type: field_name_prefix
    prefix: winlog.
    field_name_conditions: [{type: exclude_fields, mode: re, fields: ['.*\.', kind]}]
    rule_conditions: [{type: processing_item_applied, processing_item_id: starts}]
    rule_cond_not: true
