# An MPI for the tests of launchers. scripts/test creates it.
name: gpu-testd-openmpi
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openmpi
