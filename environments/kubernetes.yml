# A control plane for the tests of `run --kubernetes`. scripts/test creates it.
name: gpu-testd-kubernetes
channels:
  - conda-forge
  - nodefaults
dependencies:
  - etcd
  - kubernetes-client
  - kubernetes-server
