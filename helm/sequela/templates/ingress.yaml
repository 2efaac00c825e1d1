{{- with .Values.ingress }}
{{- if .enabled }}
{{- $_ := required "an Ingress needs a token: set secrets.api.name" $.Values.secrets.api.name }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "sequela.metadata" (list $ "" dict) }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ required "set ingress.host" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "sequela.name" $ }}
                port: {name: http}
{{- end }}
{{- end }}
