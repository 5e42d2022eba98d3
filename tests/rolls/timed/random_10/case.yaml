{"about": "A random cluster with slow starts.", "event": "RollWithSurge", "nodes": ["a", "b", "c"], "timed": {"nodeSeconds": 10, "awaitsReplacements": false}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "c"}}
---
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "w0"}, "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "w0"}}, "template": {"metadata": {"labels": {"app": "w0"}, "annotations": {"test.drainsight.io/start-seconds": "18-18", "test.drainsight.io/stop-seconds": "8"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}
---
{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "w0"}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "w0"}}}}
---
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "w1"}, "spec": {"replicas": 3, "selector": {"matchLabels": {"app": "w1"}}, "template": {"metadata": {"labels": {"app": "w1"}, "annotations": {"test.drainsight.io/start-seconds": "12-18.0", "test.drainsight.io/stop-seconds": "0"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}