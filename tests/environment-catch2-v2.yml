# Catch2 v2, for the tests of its adapter. It cannot share an environment with v3.
name: gpu-testd-catch2-v2
channels:
  - conda-forge
  - nodefaults
dependencies:
  - catch2<3
