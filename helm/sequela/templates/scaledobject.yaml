{{- with .Values.autoscaling }}
{{- if .enabled }}
{{- $settings := $.Values.settings }}
{{- $useful := div (add $settings.tasks $settings.threads -1) $settings.threads }}
{{- if or (gt (int .maxReplicas) $useful) (gt (int .minReplicas) (int .maxReplicas)) }}
{{- fail (printf "autoscaling.maxReplicas must be from minReplicas to %d: more would have no task" $useful) }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "sequela.metadata" (list $ "" dict) }}
spec:
  scaleTargetRef:
    name: {{ include "sequela.name" $ }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ .scaleDownAfterSeconds }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "set autoscaling.prometheusUrl" .prometheusUrl | quote }}
        query: {{ printf "sum(sequela_consumer_lag_records{%s})" (include "sequela.series" $) | quote }}
        threshold: {{ .lagPerReplica | int64 | quote }}
{{- end }}
{{- end }}
