{{- /*
The guard: two admission policies that read the DrainNotice. docs/guides/operator.md describes them.

Both are skipped when anything goes wrong, in either mode. Under failurePolicy Fail, a missing CRD
would refuse every update of a Node, and under parameterNotFoundAction Deny so would a missing notice.
A cordon is never refused, because kubectl drain would print the error and evict all the same.
*/}}
{{- $mode := include "drainsight.guardMode" . }}
{{- if ne $mode "Off" }}
{{- $name := include "drainsight.fullname" . }}
{{- range $request, $action := dict "cordon" "Warn" "eviction" $mode }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-{{ $request }}
  labels:
    {{- include "drainsight.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: drainsight.io/v1alpha1
    kind: DrainNotice
  variables:
    - name: asOf
      expression: "has(params.spec.asOf) ? ' (as of ' + string(params.spec.asOf) + ')' : ''"
  {{- if eq $request "cordon" }}
    - name: isListed
      expression: has(params.spec.nodes) && request.name in params.spec.nodes
    - name: more
      expression: "' See more with: kubectl drainsight forecast ' + request.name"
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: is-cordon
      expression: >-
        has(object.spec.unschedulable) && object.spec.unschedulable &&
        !(has(oldObject.spec.unschedulable) && oldObject.spec.unschedulable)
  validations:
    - expression: "!variables.isListed"
      messageExpression: >-
        string('Draining ' + request.name + variables.asOf + ': ' + params.spec.nodes[request.name] + variables.more)
      # The API server falls back on this where a line is too long, or holds a line break.
      message: "This node is not safe to drain. See why with: kubectl drainsight forecast NODE"
    # Silence means that a node is safe, which a notice that is full cannot tell.
    - expression: variables.isListed || !has(params.spec.omittedNodes) || params.spec.omittedNodes <= 0
      messageExpression: >-
        string('Draining ' + request.name + variables.asOf + ' may not be safe: the DrainNotice is full, and leaves out ' +
        string(params.spec.omittedNodes) + ' of the nodes that are not safe.' + variables.more)
  {{- else }}
    - name: pod
      expression: request.namespace + '/' + request.name
    - name: arguments
      expression: "' pod -n ' + request.namespace + ' ' + request.name"
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  validations:
    - expression: "!has(params.spec.pods) || !(variables.pod in params.spec.pods)"
      reason: Forbidden
      messageExpression: >-
        string('Evicting pod ' + variables.pod + ' loses it for good' + variables.asOf + ': ' + params.spec.pods[variables.pod] + '.' +
        {{- if eq $action "Deny" }}
        ' To release it, run "kubectl annotate' + variables.arguments + ' --overwrite drainsight.io/disposable=true",' +
        ' and evict it again in a few seconds. If the operator is not running, run "kubectl delete' + variables.arguments + '".')
      message: Evicting this pod loses it for good. To release it, annotate it drainsight.io/disposable=true, or delete it.
        {{- else }}
        ' See more with: kubectl drainsight explain ' + params.spec.pods[variables.pod])
      message: Evicting this pod loses it for good.
        {{- end }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ $request }}
  labels:
    {{- include "drainsight.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ $request }}
  paramRef:
    name: cluster
    parameterNotFoundAction: Allow
  validationActions: [{{ $action }}]
{{- end }}
{{- end }}
