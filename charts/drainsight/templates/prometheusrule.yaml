{{- if .Values.prometheusRule.enabled }}
{{- $options := .Values.prometheusRule }}
{{- $groups := list }}
{{- $known := list }}
{{- range $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range $rule := $group.rules }}
    {{- $known = append $known $rule.alert }}
    {{- $_ := mergeOverwrite $rule.labels ($options.alertLabels | default dict) }}
    {{- $own := get ($options.alerts | default dict) $rule.alert | default dict }}
    {{- with $own.severity }}
      {{- $_ := set $rule.labels "severity" . }}
    {{- end }}
    {{- with $own.for }}
      {{- $_ := set $rule "for" . }}
    {{- end }}
    {{- with $options.runbookUrl }}
      {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
    {{- end }}
    {{- if not (has $rule.alert $options.disabled) }}
      {{- $rules = append $rules $rule }}
    {{- end }}
  {{- end }}
  {{- if $rules }}
    {{- $groups = append $groups (set $group "rules" $rules) }}
  {{- end }}
{{- end }}
{{- range $options.disabled }}
  {{- if not (has . $known) }}
    {{- fail (printf "prometheusRule.disabled names %s, but the alerts are %s" . (join ", " $known)) }}
  {{- end }}
{{- end }}
{{- range keys ($options.alerts | default dict) }}
  {{- if not (has . $known) }}
    {{- fail (printf "prometheusRule.alerts names %s, but the alerts are %s" . (join ", " $known)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "drainsight.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "drainsight.labelsWith" (list . $options.labels) | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
