apiVersion: v2
name: drainsight
description: Forecasts and records what a Kubernetes node drain does to each pod.
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [drain, eviction, maintenance, upgrade]
annotations:
  artifacthub.io/license: Apache-2.0
