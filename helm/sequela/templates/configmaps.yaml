apiVersion: v1
kind: ConfigMap
{{ include "sequela.metadata" (list . "-settings" dict) }}
data:
  sequela.yaml: |
    {{- include "sequela.settings" . | nindent 4 }}
{{- if not .Values.existingPatternsConfigMap }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sequela.metadata" (list . "-patterns" dict) }}
{{- $files := dict }}
{{- range $name, $file := .Values.patterns }}
{{- $_ := set $files $name (ternary $file (toYaml $file) (kindIs "string" $file)) }}
{{- end }}
data:
  {{- toYaml $files | nindent 2 }}
{{- else if .Values.patterns }}
{{- fail "give patterns or existingPatternsConfigMap, not both" }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sequela.metadata" (list . "-dashboard" .Values.dashboard.labels) }}
data:
  sequela.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
