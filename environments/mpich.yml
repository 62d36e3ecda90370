# An MPI for the tests of launchers. scripts/test creates it.
name: gpu-testd-mpich
channels:
  - conda-forge
  - nodefaults
dependencies:
  - mpich
