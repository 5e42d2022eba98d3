rules:
  - group: example.com
    kind: Widget
    afterEviction: Recreated
    opensBudget: WithReadyPeer
    confidence: Certain
    note: The widget operator recreates the pod.
    remedy: Ask the widget team.
