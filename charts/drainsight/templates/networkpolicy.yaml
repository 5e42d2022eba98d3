{{- $options := .Values.networkPolicy }}
{{- if $options.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "drainsight.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "drainsight.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "drainsight.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: {{ .Values.adminPort }}
      {{- with $options.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range $options.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
      {{- with $options.apiServerCIDRs }}
      to:
        {{- range . }}
        - ipBlock:
            cidr: {{ . | quote }}
        {{- end }}
      {{- end }}
    # Some providers give pods the API server's name, not its address.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
{{- end }}
