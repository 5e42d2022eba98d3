# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: drainnotices.drainsight.io
spec:
  group: drainsight.io
  names:
    kind: DrainNotice
    plural: drainnotices
    singular: drainnotice
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.asOf
      name: Changed
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          What kubectl is told when it cordons a node or evicts a pod. The operator keeps
          one, named cluster.
        properties:
          spec:
            description: The nodes and the pods to warn of. What is accepted or disposable is left out.
            properties:
              asOf:
                description: >-
                  When the operator last changed the notice. It is not written while nothing
                  changes.
                format: date-time
                nullable: true
                type: string
              nodes:
                additionalProperties:
                  type: string
                default: {}
                description: |-
                  For each node that is not safe to drain, by name: its verdict and its worst problem, on one
                  line.
                type: object
                x-kubernetes-map-type: atomic
              omittedNodes:
                description: >-
                  How many nodes, the mildest, were left out to keep the notice small enough to
                  store.
                format: int32
                nullable: true
                type: integer
              omittedPods:
                description: How many pods were left out to keep the notice small enough to store.
                format: int32
                nullable: true
                type: integer
              pods:
                additionalProperties:
                  type: string
                default: {}
                description: "For each pod that its eviction would lose, by namespace/name: the reason."
                type: object
                x-kubernetes-map-type: atomic
            type: object
        required:
        - spec
        title: DrainNotice
        type: object
    served: true
    storage: true
