# What is known of the webhooks that mutate pods.

# The names of webhooks that see most pods of a cluster, and add no container.
nonInjectors:
  # Environment variables and a token's volume. From aws/amazon-eks-pod-identity-webhook
  # (deploy/mutatingwebhook.yaml). The first is its name on EKS.
  - iam-for-pods.amazonaws.com
  - pod-identity-webhook.amazonaws.com
  # A request for a network interface. From aws/amazon-vpc-resource-controller-k8s (PodResourceInjector).
  - mpod.vpc.k8s.aws
  # Readiness gates. From kubernetes-sigs/aws-load-balancer-controller (podReadinessGateMutator).
  - mpod.elbv2.k8s.aws
  # Requests and limits. From kubernetes/autoscaler (vertical-pod-autoscaler, admission-controller).
  - vpa.k8s.io

# In the name of a container or of a webhook, these tell of no product.
commonWords:
  [admission, agent, cloud, config, container, init, inject, injection, injector, kube, kubernetes,
   namespace, object, pods, proxy, secret, secrets, service, sidecar, webhook]

# The images of containers that an injector fills in, probes and all.
placeholderImages:
  # From istio/istio (manifests/charts/gateway/templates/deployment.yaml).
  - auto
