# Values that turn on every option of the chart that needs no custom resource.
settings:
  kafka: {bootstrap_servers: "kafka:9093", properties: {security.protocol: sasl_ssl}}
  schema_registry: {url: "https://registry", username: sequela}
patterns:
  text.yaml: "patterns:\n  - PATTERN a := A FROM input AS A INTO output\n"
  mapping.yaml: {patterns: ["PATTERN b := B FROM input AS B INTO output"]}
secrets:
  kafka: {name: kafka-user, keys: {sasl.password: password}}
  schemaRegistry: {name: registry-user, keys: {password: password}}
  api: {name: api}
image: {repository: example.com/sequela, tag: "1"}
imagePullSecrets: [{name: pull}]
service: {type: NodePort, port: 80, ipFamilyPolicy: PreferDualStack, annotations: {team: fraud}}
ingress: {enabled: true, host: sequela.example.com, className: nginx, tlsSecret: tls, annotations: {a: b}}
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  egress: [{ports: [{port: 9093}]}]
dashboard: {enabled: true}
podDisruptionBudget: {maxUnavailable: 25%}
probes: {startup: {failureThreshold: 10}}
serviceAccountName: default
priorityClassName: high
podAnnotations: {a: "true"}
podLabels: {team: fraud}
nodeSelector: {kubernetes.io/os: linux}
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname}]
tolerations: [{key: dedicated, operator: Exists}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
extraEnv: [{name: SEQUELA__LOG__LEVEL, value: debug}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /tmp}]
