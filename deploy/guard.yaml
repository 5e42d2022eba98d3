# Generated from charts/drainsight by `make generate`.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drainsight-cordon
  labels:
    app.kubernetes.io/instance: drainsight
    app.kubernetes.io/name: drainsight
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: drainsight.io/v1alpha1
    kind: DrainNotice
  variables:
    - name: asOf
      expression: "has(params.spec.asOf) ? ' (as of ' + string(params.spec.asOf) + ')' : ''"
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drainsight-eviction
  labels:
    app.kubernetes.io/instance: drainsight
    app.kubernetes.io/name: drainsight
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: drainsight.io/v1alpha1
    kind: DrainNotice
  variables:
    - name: asOf
      expression: "has(params.spec.asOf) ? ' (as of ' + string(params.spec.asOf) + ')' : ''"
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
        ' See more with: kubectl drainsight explain ' + params.spec.pods[variables.pod])
      message: Evicting this pod loses it for good.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drainsight-cordon
  labels:
    app.kubernetes.io/instance: drainsight
    app.kubernetes.io/name: drainsight
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: drainsight-cordon
  paramRef:
    name: cluster
    parameterNotFoundAction: Allow
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drainsight-eviction
  labels:
    app.kubernetes.io/instance: drainsight
    app.kubernetes.io/name: drainsight
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: drainsight-eviction
  paramRef:
    name: cluster
    parameterNotFoundAction: Allow
  validationActions: [Warn]
