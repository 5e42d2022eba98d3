# What is known of the clouds' instance types, which the cluster's objects do not list.
# From kubernetes-sigs/karpenter (pkg/apis/v1/labels.go, kwok/apis), aws/karpenter-provider-aws and
# Azure/karpenter-provider-azure (their well-known labels), and EKS Auto Mode's list of labels.

# A label whose key starts with one of these comes from the cloud provider or the kubelet. Any other
# comes from the NodePool's template, or was put on the Node by hand.
providerLabels:
  - kubernetes.io/arch
  - kubernetes.io/hostname
  - kubernetes.io/os
  - beta.kubernetes.io/
  - node.kubernetes.io/instance-type
  - node.kubernetes.io/windows-build
  - topology.kubernetes.io/
  - topology.k8s.aws/
  - topology.ebs.csi.
  - topology.disk.csi.azure.com/
  - topology.gke.io/
  - failure-domain.beta.kubernetes.io/
  - karpenter.sh/
  - karpenter.k8s.aws/
  - karpenter.azure.com/
  - karpenter.kwok.sh/
  - kubernetes.azure.com/
  - eks.amazonaws.com/compute-type
  - eks.amazonaws.com/instance-

# Programs label each node under these domains, by the hardware that they find. From
# NVIDIA/k8s-device-plugin (GPU feature discovery), ROCm/k8s-device-plugin (the node labeller),
# intel/intel-device-plugins-for-kubernetes, kubevirt/kubevirt (the node labeller), and EKS.
hardwareDomains: [nvidia.com, amd.com, intel.com, kubevirt.io, amazonaws.com, aws.amazon.com]

# The ends of the keys whose value is a number in proportion to the instance's size.
sizeNumbers: [/instance-cpu, /instance-memory, /sku-cpu, /sku-memory]

# The ends of the keys whose value names a type or a size, such as m7g.2xlarge.
sizeNames: [/instance-type, /instance-size, /sku-name]

# The sizes that such a name may hold, each relative to the others. A number before one multiplies it.
sizeWords: {nano: 1, micro: 2, small: 4, medium: 8, large: 16, xlarge: 32}

# Few types are smaller than this, and a node's own pods leave little of one.
leastCpus: 2
