apiVersion: v1
kind: Service
metadata:
  name: {{ include "drainsight.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "drainsight.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Headless: each replica is scraped by itself, since only the leader has the cluster's series.
  clusterIP: None
  selector:
    {{- include "drainsight.selectorLabels" . | nindent 4 }}
  ports:
    - name: admin
      port: {{ .Values.adminPort }}
      targetPort: admin
