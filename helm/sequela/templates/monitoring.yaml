{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sequela.metadata" (list . "" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "sequela.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "sequela.metadata" (list . "" .Values.prometheusRule.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "job=\"sequela\"" (include "sequela.series" .) | fromYaml | toYaml | nindent 2 }}
{{- end }}
