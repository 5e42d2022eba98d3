{"about": "A random cluster with slow starts.", "event": "Roll", "nodes": ["a", "b", "c"], "timed": {"nodeSeconds": 10, "awaitsReplacements": true}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "c"}}
---
{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "w0"}, "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "w0"}}, "template": {"metadata": {"labels": {"app": "w0"}, "annotations": {"test.drainsight.io/start-seconds": "18-21.599999999999998", "test.drainsight.io/stop-seconds": "8"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}, "podManagementPolicy": "Parallel"}}
---
{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "w1"}, "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "w1"}}, "template": {"metadata": {"labels": {"app": "w1"}, "annotations": {"test.drainsight.io/start-seconds": "12-14.399999999999999", "test.drainsight.io/stop-seconds": "1"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}, "podManagementPolicy": "Parallel"}}