{{- define "drainsight.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{/* The name of the release's objects: "drainsight" for release "drainsight". */}}
{{- define "drainsight.fullname" -}}
{{- $name := include "drainsight.name" . -}}
{{- if .Values.fullnameOverride -}}
{{ .Values.fullnameOverride }}
{{- else if contains $name .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-%s" .Release.Name $name | trunc 53 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{- define "drainsight.selectorLabels" -}}
app.kubernetes.io/name: {{ include "drainsight.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels of every object. "labelsWith" takes (list . moreLabels). */}}
{{- define "drainsight.labels" -}}
{{ include "drainsight.labelsWith" (list . dict) }}
{{- end }}

{{- define "drainsight.labelsWith" -}}
{{- $root := first . -}}
{{- $ours := include "drainsight.selectorLabels" $root | fromYaml -}}
{{- $_ := set $ours "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $ours "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{ merge $ours (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "drainsight.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "drainsight.fullname" .) }}
{{- else -}}
{{ required "serviceAccount.create is false, so set serviceAccount.name to an account that exists" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{- define "drainsight.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* The guard's mode on this cluster: Warn, Deny or Off. */}}
{{- define "drainsight.guardMode" -}}
{{- /* YAML reads a bare Off as false. */ -}}
{{- $mode := .Values.guard.mode | default "Off" -}}
{{- $apis := .Capabilities.APIVersions -}}
{{- $isServed := $apis.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" -}}
{{- /* Without a cluster Helm knows no kinds, so the version decides. */ -}}
{{- if not ($apis.Has "apps/v1/Deployment") -}}
{{- $isServed = semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version -}}
{{- end -}}
{{- if and (eq $mode "Deny") (not $isServed) -}}
{{- fail (printf "guard.mode=Deny needs ValidatingAdmissionPolicies, which came with Kubernetes 1.30, and this cluster (%s) does not serve them. Set guard.mode to Warn or Off to install without the guard." .Capabilities.KubeVersion.Version) -}}
{{- end -}}
{{ ternary $mode "Off" $isServed }}
{{- end }}
