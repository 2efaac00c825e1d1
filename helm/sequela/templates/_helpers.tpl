{{- define "sequela.name" -}}
{{- $name := ternary .Release.Name (printf "%s-sequela" .Release.Name) (contains "sequela" .Release.Name) -}}
{{- /* Leaves room for the suffixes of the ConfigMaps. */ -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "sequela.selector" -}}
app.kubernetes.io/name: sequela
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sequela.labels" -}}
{{ include "sequela.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- /* Takes (list $ NAME_SUFFIX EXTRA_LABELS). */}}
{{- define "sequela.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ include "sequela.name" $root }}{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- merge (include "sequela.labels" $root | fromYaml) (index . 2) | toYaml | nindent 4 }}
{{- end }}

{{- /* The label matchers of this release's series, as its ServiceMonitor labels them. */}}
{{- define "sequela.series" -}}
job="{{ include "sequela.name" . }}", namespace="{{ .Release.Namespace }}"
{{- end }}

{{- /* A Kubernetes quantity as a number of bytes. */}}
{{- define "sequela.bytes" -}}
{{- $text := toString (last .) -}}
{{- $unit := regexFind "[a-zA-Z]*$" $text -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $bytes := mulf (trimSuffix $unit $text | float64) (get $units $unit | default 0) | int64 -}}
{{- if lt $bytes 134217728 -}}
{{- fail (printf "%s is %s; it must be a size of at least 128Mi" (first .) $text) -}}
{{- end -}}
{{- $bytes -}}
{{- end }}

{{- /* The settings file. Its paths are relative to /etc/sequela/settings. */}}
{{- define "sequela.settings" -}}
{{- $settings := deepCopy .Values.settings -}}
{{- $_ := required "set settings.kafka.bootstrap_servers" (dig "kafka" "bootstrap_servers" "" $settings) -}}
{{- if or (hasKey $settings "patterns") (dig "http" "listen" "" $settings) -}}
{{- fail "the chart sets settings.patterns and settings.http.listen; use patterns and service.port" -}}
{{- end -}}
{{- $added := dict "application_id" .Release.Name "patterns" "../patterns" "http" (dict "listen" "[::]:9464") -}}

{{- if not (dig "limits" "memory" "" $settings) -}}
{{- $limit := dig "limits" "memory" "" (.Values.resources | default dict) -}}
{{- $limit = required "set resources.limits.memory, or else settings.limits.memory" $limit -}}
{{- $budget := div (mul (include "sequela.bytes" (list "resources.limits.memory" $limit)) .Values.memoryBudgetPercent) 104857600 -}}
{{- $_ := set $added "limits" (dict "memory" (printf "%dMiB" $budget)) -}}
{{- end -}}

{{- $disk := div (mul (include "sequela.bytes" (list "stateVolume.size" .Values.stateVolume.size)) 80) 104857600 -}}
{{- $_ := merge $added (dict "state_dir" "/var/lib/sequela" "limits" (dict "disk" (printf "%dMiB" $disk))) -}}

{{- range $section := list "kafka" "schemaRegistry" -}}
{{- $secret := get $.Values.secrets $section -}}
{{- if ne (empty $secret.name) (empty $secret.keys) -}}
{{- fail (printf "secrets.%s needs both name and keys" $section) -}}
{{- end -}}
{{- $files := dict -}}
{{- range $setting, $key := $secret.keys -}}
{{- $_ := set $files (printf "%s_file" $setting) (printf "../secrets/%s/%s" (kebabcase $section) $key) -}}
{{- end -}}
{{- if $files -}}
{{- $_ := set $added (snakecase $section) (ternary (dict "properties" $files) $files (eq $section "kafka")) -}}
{{- end -}}
{{- end -}}
{{- if .Values.secrets.api.name -}}
{{- $_ := set $added.http "token_file" (printf "../secrets/api/%s" .Values.secrets.api.key) -}}
{{- end -}}

{{- merge $settings $added | toYaml -}}
{{- end }}
