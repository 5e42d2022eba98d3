{"about": "A random cluster with slow starts.", "event": "RollWithSurge", "nodes": ["a", "b", "c"], "timed": {"nodeSeconds": 10, "awaitsReplacements": false}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "c"}}
---
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "w0"}, "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "w0"}}, "template": {"metadata": {"labels": {"app": "w0"}, "annotations": {"test.drainsight.io/start-seconds": "6-7.199999999999999", "test.drainsight.io/stop-seconds": "0"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}
---
{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "w0"}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "w0"}}}}
---
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "w1"}, "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "w1"}}, "template": {"metadata": {"labels": {"app": "w1"}, "annotations": {"test.drainsight.io/start-seconds": "6-6", "test.drainsight.io/stop-seconds": "3"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}
---
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "w2"}, "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "w2"}}, "template": {"metadata": {"labels": {"app": "w2"}, "annotations": {"test.drainsight.io/start-seconds": "25-25", "test.drainsight.io/stop-seconds": "3"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}
---
{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "w2"}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "w2"}}}}
---
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "w3"}, "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "w3"}}, "template": {"metadata": {"labels": {"app": "w3"}, "annotations": {"test.drainsight.io/start-seconds": "12-18.0", "test.drainsight.io/stop-seconds": "0"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}
---
{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "w3"}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "w3"}}}}