{{- $name := include "sequela.name" . -}}
apiVersion: apps/v1
kind: Deployment
{{ include "sequela.metadata" (list . "" dict) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "sequela.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sequela.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The patterns have no checksum, because they reload in place. */}}
        checksum/settings: {{ include "sequela.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "serviceAccountName" "priorityClassName" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sequela.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: sequela
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/sequela/settings/sequela.yaml]
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 9464}
          {{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
          {{ $probe }}Probe:
            {{- merge (dict "httpGet" (dict "path" $path "port" "http")) (get $.Values.probes $probe | default dict) | toYaml | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/sequela/settings, readOnly: true}
            - {name: patterns, mountPath: /etc/sequela/patterns, readOnly: true}
            - {name: spilled-state, mountPath: /var/lib/sequela}
            {{- range $section, $secret := .Values.secrets }}
            {{- if $secret.name }}
            - name: secret-{{ kebabcase $section }}
              mountPath: /etc/sequela/secrets/{{ kebabcase $section }}
              readOnly: true
            {{- end }}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          configMap:
            name: {{ $name }}-settings
        - name: patterns
          configMap:
            name: {{ .Values.existingPatternsConfigMap | default (printf "%s-patterns" $name) | quote }}
        - name: spilled-state
          {{- $size := ternary .Values.stateVolume.size (.Values.stateVolume.size | int64 | toString) (kindIs "string" .Values.stateVolume.size) }}
          {{- with .Values.stateVolume.storageClassName }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: {{ quote . }}
                resources: {requests: {storage: {{ quote $size }}}}
          {{- else }}
          emptyDir: {sizeLimit: {{ quote $size }}}
          {{- end }}
        {{- range $section, $secret := .Values.secrets }}
        {{- if $secret.name }}
        - name: secret-{{ kebabcase $section }}
          secret:
            secretName: {{ $secret.name | quote }}
        {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
