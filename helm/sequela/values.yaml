# No image is published: build docker/Dockerfile and push it where your cluster can pull it.
image:
  repository: sequela
  tag: ""                      # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# At most settings.tasks / settings.threads replicas have work; more are spares that hold no state.
replicas: 2

# The settings file (docs/settings.md). A change rolls the pods. The chart fills in `patterns`,
# `http.listen` and, unless given, `application_id` (the release's name), `state_dir`,
# `limits.memory` and `limits.disk`.
settings:
  kafka:
    bootstrap_servers: ""      # required
  tasks: 8                     # changed only by `sequela rescale`
  threads: 2
  log:
    format: json

# Pattern files, and the table and schema files beside them, by file name. A change is picked up
# without a restart. From a file: --set-file 'patterns.logins\.yaml=logins.yaml'
patterns: {}
# A ConfigMap of your own, in place of `patterns`.
existingPatternsConfigMap: ""

# Existing Secrets. `keys` maps a setting to the Secret's key that holds its value.
secrets:
  kafka:
    name: ""
    keys: {}                   # of kafka.properties: {sasl.password: password, ssl.ca.pem: ca.crt}
  schemaRegistry:
    name: ""
    keys: {}                   # of schema_registry: {password: password}
  api:
    name: ""                   # without a token, only health and metrics are served
    key: token

resources:
  requests:
    cpu: "1"
    memory: 2Gi
  limits:
    memory: 2Gi
# The share of the memory limit that becomes limits.memory. Leave 256Mi and the patterns' plans.
memoryBudgetPercent: 50

# Where state past limits.memory goes. It is only a cache, and lives as long as its pod.
stateVolume:
  size: 10Gi                   # limits.disk becomes four fifths of it
  storageClassName: ""         # empty: the node's own disk

# A stop takes at most 15 seconds.
terminationGracePeriodSeconds: 30

probes:
  startup: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 2}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 9464
  ipFamilyPolicy: ""           # such as PreferDualStack; the pods listen on IPv4 and IPv6
  annotations: {}

# Needs secrets.api.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may reach the HTTP port, such as Prometheus. Empty: the pods of this namespace.
  from: []
  # Rules for Kafka and the registry; DNS is added. Empty: egress isn't limited.
  egress: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Scaling on consumer lag. Needs KEDA, and a Prometheus that scrapes through `serviceMonitor`.
autoscaling:
  enabled: false
  prometheusUrl: ""
  minReplicas: 2
  maxReplicas: 4
  lagPerReplica: 500000
  # Every change of size restores tasks, so shrink slowly.
  scaleDownAfterSeconds: 900

fullnameOverride: ""
serviceAccountName: ""
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
tolerations: []
# Default: across nodes, where possible.
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
