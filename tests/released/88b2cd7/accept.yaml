accept:
- namespace: shop
  workload: Deployment/payments
  reasons: [BudgetNeverOpens, NoReadyReplica]
  until: 2999-01-01
  why: Payments are moved by hand.
- namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}
  reasons: [VolumeNodeAffinity, NoReadyReplica]
  why: The shop is closed during maintenance.
