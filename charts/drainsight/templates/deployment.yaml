{{- $name := include "drainsight.fullname" . }}
{{- /* The operator's own pods must not raise a warning, shut a gate or keep a node from being scaled down. */}}
{{- $harmless := dict "drainsight.io/disposable" "true" "cluster-autoscaler.kubernetes.io/safe-to-evict" "true" }}
{{- $annotations := mergeOverwrite $harmless (.Values.podAnnotations | default dict) }}
{{- $files := dict }}
{{- range $key, $file := dict "rules" "rules" "drainers" "rules" "accept" "accept" }}
{{- with get $.Values $key }}
{{- $_ := set $files $file (set (get $files $file | default dict) $key .) }}
{{- end }}
{{- end }}
{{- range $file, $content := $files }}
{{- /* These are read at start, so a change must roll the pods. */}}
{{- $_ := set $annotations (print "checksum/" $file) (toYaml $content | sha256sum) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "drainsight.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  # The old leader keeps recording until its successor's cache is warm.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "drainsight.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "drainsight.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "drainsight.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      # A Service named drainsight would otherwise set DRAINSIGHT_* variables.
      enableServiceLinks: false
      containers:
        - name: drainsight
          image: {{ include "drainsight.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --admin-addr=:{{ .Values.adminPort }}
            - --lease-name={{ $name }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            - --retention-age={{ .Values.retention.age }}
            - --retention-count={{ .Values.retention.count | int }}
            {{- if kindIs "slice" .Values.drainTaints }}
            - {{ printf "--drain-taints=%s" (join "," .Values.drainTaints) | quote }}
            {{- end }}
            {{- range $file, $_ := $files }}
            - --{{ $file }}=/etc/drainsight/{{ $file }}.yaml
            {{- end }}
            {{- if .Values.rescue.enabled }}
            - --rescue
            {{- end }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: admin
              containerPort: {{ .Values.adminPort }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- if $files }}
          volumeMounts:
            - name: rules
              mountPath: /etc/drainsight
              readOnly: true
      volumes:
        - name: rules
          configMap:
            name: {{ $name }}-rules
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "drainsight.selectorLabels" . | nindent 20 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- if $files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-rules
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "drainsight.labels" . | nindent 4 }}
data:
  {{- range $file, $content := $files }}
  {{ $file }}.yaml: |
    {{- $content | toYaml | nindent 4 }}
  {{- end }}
{{- end }}
